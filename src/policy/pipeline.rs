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
    /// Only a request, or `--base`, has one.
    pub base: Option<Base>,
    pub against_base: bool,
    pub affected: bool,
    pub sample: bool,
    pub rehearse: bool,
    pub verify: bool,
}

pub struct Pipeline {
    pub schedule: Schedule,
    /// Plan only what differs from this.
    pub affected_since: Option<Base>,
    /// Plan this too, and label the changes by it.
    pub compared_with: Option<Base>,
    /// Those that have playbooks.
    pub hooks: Vec<(Hook, Schedule)>,
    pub verify: bool,
}

impl Pipeline {
    pub fn build(mut schedule: Schedule, options: &Options) -> Result<Self> {
        if options.rehearse {
            schedule.units.iter_mut().for_each(|unit| _ = unit.playbook.rehearse.get_or_insert(true));
        }
        let settings = &schedule.project.settings;
        let plans = schedule.mode == Mode::Plan && schedule.kind != RunKind::Drift;
        let deploys = schedule.mode == Mode::Apply && schedule.kind.deploys();
        // The config speaks of merge requests; a flag holds anywhere.
        let of_request = options.base.is_some() && schedule.kind == RunKind::Converge;
        let base = |flag: bool, by_config: bool| {
            let wanted = plans && (flag || (by_config && of_request));
            wanted.then(|| options.base.clone().unwrap_or_else(|| Base::Reference("origin/HEAD".into())))
        };
        let affected_since = base(options.affected, settings.scope == Some(Scope::Affected));
        let compared_with = base(options.against_base, settings.compare_base == Some(true));
        let mut hooks = Vec::new();
        for hook in Hook::ALL.into_iter().filter(|_| deploys) {
            hooks.extend(Some((hook, schedule.hook(hook)?)).filter(|(_, own)| !own.units.is_empty()));
        }
        (schedule.selection.shard, schedule.selection.sample) = (options.shard, plans && options.sample);
        let verify = deploys && (options.verify || matches!(schedule.kind, RunKind::Try(_)));
        let pipeline = Self { schedule, affected_since, compared_with, hooks, verify };

        if let Some(why) = options.shard.and_then(|_| pipeline.indivisible()) {
            return Err(Error::usage(why));
        }
        // A rollback has yet to find its playbooks, and says itself which others they need.
        let own = Some(&pipeline.schedule).filter(|own| own.kind != RunKind::Rollback);
        own.into_iter().chain(pipeline.hooks.iter().map(|(_, hook)| hook)).try_for_each(has_its_providers)?;
        Ok(pipeline)
    }

    pub fn hook(&self, hook: Hook) -> Option<&Schedule> {
        self.hooks.iter().find(|(own, _)| *own == hook).map(|(_, schedule)| schedule)
    }

    /// Why it cannot run in shards.
    fn indivisible(&self) -> Option<String> {
        let (schedule, rules) = (&self.schedule, &self.schedule.project.gate);
        let judged_whole = gate::restricts_changes(rules) || rules.match_plan == Some(true) || self.verify;
        Some(if matches!(schedule.kind, RunKind::Try(_) | RunKind::Free(_)) {
            "a try is for a whole environment, so it cannot be sharded. Run it in one job.".into()
        } else if schedule.kind == RunKind::Rollback {
            "a rollback must hear from every host, so it cannot be sharded. Run it in one job.".into()
        } else if schedule.mode == Mode::Apply && schedule.kind.deploys() && judged_whole {
            "`gate.max_changed`, `gate.deny`, `gate.match_plan` and `--verify` judge an apply as a whole, so it cannot be sharded. Apply in one job.".into()
        } else if !self.hooks.is_empty() {
            "every shard would run the playbooks of `before_apply`, `after_apply` and `on_failure`. Apply in one job.".into()
        } else {
            let id = &schedule.units.iter().find(|unit| unit.playbook.rolls_out())?.owner;
            format!("`{id}` rolls out in waves, which shards would start all at once. Run it in one job.")
        })
    }
}

/// Each environment has a pipeline of its own, so this comes before any is built.
pub fn check_environments(environments: usize, shard: Option<(usize, usize)>) -> Result<()> {
    match shard.filter(|_| environments > 1) {
        Some(_) => Err(Error::usage(
            "shards divide one environment, and this branch has several. Name one with `--env`.",
        )),
        None => Ok(()),
    }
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
