//! The stages that a run will go through. Whatever cannot work together is refused here, before anything starts.

use super::gate;
use crate::config::Hook;
use crate::config::file::Scope;
use crate::error::{Error, Result};
use crate::model::intent::RunKind;
use crate::model::report::Mode;
use crate::select::{Base, Schedule};

/// What the command line and the forge add to a schedule.
#[derive(Default)]
pub struct Options {
    /// The index, from 1, and the number of shards.
    pub shard: Option<(usize, usize)>,
    /// The base of the request, or the one that `--base` names.
    pub base: Option<Base>,
    pub against_base: bool,
    pub affected: bool,
    pub sample: bool,
    pub rehearse: bool,
    pub verify: bool,
}

/// The hooks that have playbooks.
pub type Hooks = Vec<(Hook, Schedule)>;

pub struct Pipeline {
    pub schedule: Schedule,
    /// For the plan of a request.
    pub base: Option<Base>,
    /// Plan only what differs from this.
    pub affected_since: Option<Base>,
    /// Plan this too, and label the changes by it.
    pub compared_with: Option<Base>,
    pub hooks: Hooks,
    pub verify: bool,
}

impl Pipeline {
    pub fn build(schedule: Schedule, options: &Options) -> Result<Self> {
        Self::with_hooks(hooks(&schedule)?, schedule, options)
    }

    /// For a schedule of another commit's files, which still fires the checkout's hooks.
    pub fn with_hooks(hooks: Hooks, mut schedule: Schedule, options: &Options) -> Result<Self> {
        if options.rehearse {
            schedule.units.iter_mut().for_each(|unit| _ = unit.playbook.rehearse.get_or_insert(true));
        }
        let settings = &schedule.project.settings;
        let plans = schedule.mode == Mode::Plan && schedule.kind != RunKind::Drift;
        // The config speaks of merge requests; a flag holds anywhere.
        let of_request = options.base.is_some() && schedule.kind == RunKind::Converge;
        let base = |flag: bool, by_config: bool| {
            let wanted = plans && (flag || (by_config && of_request));
            wanted.then(|| options.base.clone().unwrap_or_else(|| Base::Reference("origin/HEAD".into())))
        };
        let affected_since = base(options.affected, settings.scope == Some(Scope::Affected));
        let compared_with = base(options.against_base, settings.compare_base == Some(true));
        (schedule.selection.shard, schedule.selection.sample) = (options.shard, plans && options.sample);
        let verify = options.verify && schedule.deploys();
        let base = options.base.clone().filter(|_| plans && of_request);
        let pipeline = Self { schedule, base, affected_since, compared_with, hooks, verify };

        if let Some(why) = options.shard.and_then(|_| pipeline.indivisible()) {
            return Err(Error::usage(why));
        }
        has_its_providers(&pipeline.schedule)?;
        Ok(pipeline)
    }

    pub fn hook(&self, hook: Hook) -> Option<&Schedule> {
        self.hooks.iter().find(|(own, _)| *own == hook).map(|(_, schedule)| schedule)
    }

    /// Why the pipeline cannot run in shards.
    fn indivisible(&self) -> Option<String> {
        let (schedule, rules) = (&self.schedule, &self.schedule.project.gate);
        let judged_whole = gate::restricts_changes(rules) || rules.match_plan == Some(true) || self.verify;
        Some(if schedule.deploys() && judged_whole {
            "`gate.max_changed`, `gate.deny`, `gate.match_plan` and `--verify` judge an apply as a whole, so it cannot be sharded. Apply in one job.".into()
        } else if !self.hooks.is_empty() {
            "every shard would run the playbooks of `before_apply`, `after_apply` and `on_failure`. Apply in one job.".into()
        } else {
            let id = &schedule.units.iter().find(|unit| unit.playbook.rolls_out())?.owner;
            format!("`{id}` rolls out in waves, which shards would start all at once. Run it in one job.")
        })
    }
}

pub fn hooks(schedule: &Schedule) -> Result<Hooks> {
    let mut hooks = Vec::new();
    for hook in Hook::ALL.into_iter().filter(|_| schedule.deploys()) {
        let own = schedule.hook(hook)?;
        has_its_providers(&own)?;
        hooks.extend((!own.units.is_empty()).then_some((hook, own)));
    }
    Ok(hooks)
}

fn has_its_providers(schedule: &Schedule) -> Result<()> {
    let absent = |name: &String| schedule.units.iter().all(|other| other.owner != *name);
    let lacking = schedule
        .units
        .iter()
        .find_map(|unit| Some((&unit.owner, unit.playbook.providers().into_iter().find(absent)?)));
    lacking.map_or(Ok(()), |(id, provider)| {
        Err(Error::usage(format!(
            "`{id}` takes variables from `{provider}`, which is not part of this run. Run both, or read a stored report with `vars_from: {{report: PATH}}`."
        )))
    })
}
