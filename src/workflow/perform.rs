//! Carries out the decision for one environment.

use std::fs::File;

use async_trait::async_trait;

use super::invocation::Invocation;
use super::preconditions::ReviewedPlan;
use super::{event, inputs, preconditions};
use crate::ansible::{InspectMode, Session};
use crate::cli::Request;
use crate::config::file::Scope;
use crate::config::{Config, Project};
use crate::engine::rollback::Rollback;
use crate::engine::{self, Progress, base, hooks, markers, release, stages};
use crate::error::{Error, Result, exit};
use crate::git::Base;
use crate::model::report::{Mode, Report, Review, Status, Violation};
use crate::policy::decision::{self, Action, Asked, Decision, Key};
use crate::policy::gate;
use crate::publish::Publisher;
use crate::redact::MASK;
use crate::secrets;
use crate::select::Schedule;
use crate::text::count;
use crate::text::ranges;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub invocation: &'a Invocation,
    pub request: &'a Request,
    pub config: &'a Config,
    pub project: &'a Project,
    pub publisher: &'a Publisher,
}

/// The caller ends the session, once the report is written.
pub struct Slot {
    pub log: Option<File>,
    pub session: Option<Session>,
}

#[async_trait(?Send)]
impl Progress for Run<'_> {
    async fn tell(&self, session: &Session, mut so_far: Report) {
        session.sign_off(self.project, &mut so_far);
        let _ = self.invocation.post(self.publisher, &so_far, Some(self.project)).await;
    }
}

impl Run<'_> {
    pub async fn perform(self, slot: &mut Slot, report: &mut Report) -> Result<()> {
        let Self { invocation, request, project, .. } = self;
        invocation.filter()?;
        report.run.event.iter().try_for_each(|name| event::check(project, name))?;
        let decision = decision::decide(
            request.asked,
            &request.ids,
            project,
            invocation.ci.as_ref(),
            &invocation.env,
            invocation.flags.local_ssh,
        )?;
        report.mode = decision.action().map(Action::mode);
        report.run.drift = decision.action() == Some(Action::Drift);
        if request.asked == Asked::Ci && report.mode.is_some() {
            report.run.event = invocation.ci.as_ref().and_then(|ci| ci.dispatched()).map(Into::into);
        }
        match decision {
            Decision::Skip { why, .. } => {
                report.conclude(Status::Skipped, 0, why);
                Ok(())
            }
            Decision::Keyless { action, why, fails } => {
                let schedule = self.schedule(action.mode(), report)?;
                match fails {
                    true => report.conclude(
                        Status::Failed,
                        exit::FAILED,
                        format!("{why} `gate.fail_on_skip` makes this a failure."),
                    ),
                    false => report.conclude(Status::Skipped, 0, why),
                }
                let in_request = invocation.ci.as_ref().is_some_and(|ci| ci.request().is_some());
                if in_request { self.preview(slot, &schedule, report).await } else { Ok(()) }
            }
            Decision::Run { action, key, .. } => {
                let mut schedule = self.schedule(action.mode(), report)?;
                schedule.selection.shard = invocation.shard();
                let reviewed = match schedule.mode {
                    Mode::Apply => self.unless_stopped(self.permitted(&schedule, report)).await?,
                    Mode::Plan => Some(None),
                };
                let Some(reviewed) = reviewed else { return Ok(()) };
                let session = self.connect(slot, key.as_ref(), &schedule).await?;
                schedule.release = release::identify(session, report).await?;
                if report.run.rollback {
                    schedule = self.earlier(session, &schedule, report).await?;
                }
                match schedule.mode {
                    Mode::Plan => self.plan(session, schedule, report).await,
                    Mode::Apply if report.run.converges() => {
                        self.apply(session, &schedule, reviewed, report).await
                    }
                    Mode::Apply => engine::run(session, &schedule, report).await,
                }
            }
        }
    }

    fn schedule(&self, mode: Mode, report: &mut Report) -> Result<Schedule> {
        let Self { invocation, request, project, .. } = *self;
        match (request.asked, report.run.event.clone()) {
            (_, Some(name)) => {
                event::schedule(invocation, project, (&name, mode), request.payload.as_deref(), report)
            }
            (Asked::Rollback(_), _) => marked(invocation, project, &request.ids, mode, false),
            (Asked::Runbook(_), _) => {
                let units = inputs::runbook(invocation, project, request)?;
                let given = units.iter().flat_map(|unit| &unit.inputs);
                report.run.inputs = given
                    .map(|input| {
                        (input.name.clone(), if input.secret { MASK.into() } else { input.text.clone() })
                    })
                    .collect();
                Ok(Schedule::new(mode, project, units, invocation.filter()?))
            }
            _ => Schedule::converge(mode, project, &request.ids, invocation.filter()?),
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.invocation.signals()?.unless_stopped(work).await
    }

    fn open<'s>(&self, slot: &'s mut Slot) -> Result<&'s mut Session> {
        let session = slot.session.insert(self.invocation.session(self.config, self.project)?);
        session.log.file = slot.log.take();
        Ok(session)
    }

    async fn connect<'s>(
        &self,
        slot: &'s mut Slot,
        key: Option<&Key>,
        schedule: &Schedule,
    ) -> Result<&'s mut Session> {
        let session = self.open(slot)?;
        schedule.units.iter().for_each(|unit| secrets::learn_by_name(&mut session.log.redactor, &unit.data));
        self.invocation.connect(session, schedule, key).await?;
        Ok(session)
    }

    fn base(&self) -> Option<Base> {
        let named = self.invocation.ci.as_ref().and_then(|ci| ci.request()?.base.clone());
        self.request.plan.base.clone().map(Base::Reference).or(named.map(Base::Commit))
    }

    /// Whatever is missing, be it Ansible or a secret, the skip stands and says less.
    async fn preview(self, slot: &mut Slot, schedule: &Schedule, report: &mut Report) -> Result<()> {
        let Self { invocation, project, .. } = self;
        let previewed = async {
            let session = self.open(slot)?;
            invocation.prepare_keyless(session, project).await?;
            stages::preview(session, schedule, self.base().as_ref()).await
        };
        match previewed.await {
            Ok(preview) => {
                let errors = preview.playbooks.iter().filter(|target| target.syntax_error.is_some()).count();
                report.preview = Some(preview);
                if errors > 0 && project.gate.keyless_syntax == Some(true) {
                    let message = format!("the syntax check failed for {}", count(errors, "playbook"));
                    report.conclude(
                        Status::Failed,
                        exit::FAILED,
                        format!("`gate.keyless_syntax`: {message}; {}", report.reason),
                    );
                    report.violations.push(Violation { rule: "gate.keyless_syntax".into(), message });
                }
            }
            Err(error) if error.is_cancel() => return Err(error),
            Err(error) if error.code == exit::USAGE && project.gate.keyless_syntax == Some(true) => {
                return Err(error);
            }
            Err(error) => invocation.console.say(&format!("No syntax check without the key: {error}"), None),
        }
        Ok(())
    }

    async fn plan(self, session: &mut Session, mut schedule: Schedule, report: &mut Report) -> Result<()> {
        let (request, settings) = (self.request, &self.project.settings);
        // The config speaks of merge requests; a flag holds anywhere.
        let of_request = self.base().is_some() && report.run.converges() && !report.run.rollback;
        let wanted = |flag: bool, by_config: bool| !report.run.drift && (flag || (by_config && of_request));
        let compare = wanted(request.plan.against_base, settings.compare_base == Some(true));
        let affected = wanted(request.plan.affected, settings.scope == Some(Scope::Affected));
        schedule.selection.sample = wanted(request.plan.sample, false);
        let base = self.base().unwrap_or_else(|| Base::Reference("origin/HEAD".into()));
        if affected {
            match base::changed(session, &base).await {
                Ok(changed) => schedule.selection.affected = Some(changed),
                Err(error) if error.is_cancel() => return Err(error),
                Err(error) => report.warn(format!("everything was planned, because {error}")),
            }
        }
        engine::run(session, &schedule, report).await?;
        if report.status == Status::Passed
            && report.totals.changed > 0
            && (report.run.drift || request.detailed_exitcode)
        {
            report.exit_code = exit::PENDING;
        }
        if compare {
            match stages::compare_with_base(session, &schedule, &base, report).await {
                Err(error) if error.is_cancel() => return Err(error),
                Err(error) => report.warn(format!("changes are not labelled as new or old: {error}")),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// `Some` if the apply may begin, with the reviewed plan if there is one. Otherwise the report says why not.
    async fn permitted(
        &self,
        schedule: &Schedule,
        report: &mut Report,
    ) -> Result<Option<Option<ReviewedPlan>>> {
        let Self { invocation, request, project, .. } = *self;
        preconditions::check_freeze(invocation, schedule, report).await?;
        if !report.run.converges() || report.run.rollback {
            return Ok(Some(None));
        }
        let rules = &project.gate;
        if schedule.selection.shard.is_some()
            && (gate::restricts_changes(rules) || rules.match_plan == Some(true) || request.apply.verify)
        {
            return Err(Error::usage(
                "`gate.max_changed`, `gate.deny`, `gate.match_plan` and `--verify` judge an apply as a whole, so it cannot be sharded. Apply in one job.",
            ));
        }
        if request.asked == Asked::Ci
            && let Some(why) = preconditions::superseded(invocation, project, report).await
        {
            report.conclude(Status::Skipped, 0, why);
            return Ok(None);
        }
        preconditions::approvals(invocation, project, report).await;
        let reviewed =
            preconditions::reviewed(invocation, project, request.apply.reviewed.as_deref()).await?;
        if let (Err(why), Some(true)) = (&reviewed, rules.match_plan) {
            let message = format!(
                "there is no reviewed plan: {why}. Merge a request that was planned, or pass `--reviewed REPORT`."
            );
            report.violations.push(Violation { rule: "gate.match_plan".into(), message });
        }
        if report.violations.is_empty() {
            return Ok(Some(reviewed.ok()));
        }
        stages::refuse(report);
        Ok(None)
    }

    async fn apply(
        self,
        session: &mut Session,
        schedule: &Schedule,
        reviewed: Option<ReviewedPlan>,
        report: &mut Report,
    ) -> Result<()> {
        if !stages::guard(session, schedule, reviewed.as_ref().map(|plan| &plan.digest), report).await? {
            return Ok(());
        }
        let main = async |session: &mut Session, report: &mut Report| {
            engine::run_telling(session, schedule, report, &self).await?;
            if let Some(ReviewedPlan { digest, commit, applied }) = reviewed {
                report.review = Some(Review { commit, ..digest.review(report, &applied) });
            }
            if self.request.apply.verify && report.status == Status::Passed {
                stages::verify(session, schedule, report).await?;
            }
            Ok(())
        };
        hooks::around(session, schedule, self.project, report, main).await
    }

    /// The schedule of the release that a rollback goes to.
    async fn earlier(
        &self,
        session: &mut Session,
        today: &Schedule,
        report: &mut Report,
    ) -> Result<Schedule> {
        if today.selection.shard.is_some() {
            return Err(Error::usage(
                "a rollback must hear from every host, so it cannot be sharded. Run it in one job.",
            ));
        }
        let (readings, surveyed) = markers::read(session, today, InspectMode::LookAtEndpoints).await?;
        for one in &readings {
            let silent: Vec<&String> =
                one.hosts.iter().filter(|(_, marker)| marker.is_err()).map(|(host, _)| host).collect();
            if !silent.is_empty() {
                report.warn(format!(
                    "the marker of `{}` could not be read on `{}`.",
                    one.playbook,
                    ranges::summary(&silent)
                ));
            }
        }
        let branch =
            self.project.branch(self.invocation.ci.as_ref().and_then(|ci| ci.default_branch.as_deref()));
        let rollback = Rollback {
            today,
            readings: &readings,
            surveyed: &surveyed,
            wanted: self.request.to.as_deref(),
            branch,
        };
        rollback.schedule(session, report).await
    }
}

/// The named playbooks, or those that keep markers. Without `all`, runbooks only where there are no others.
pub fn marked(
    invocation: &Invocation,
    project: &Project,
    ids: &[String],
    mode: Mode,
    all: bool,
) -> Result<Schedule> {
    ids.iter().try_for_each(|id| crate::select::find(project, id).map(drop))?;
    let mut schedule = Schedule { mode, filter: invocation.filter()?, ..Schedule::everything(project) };
    let any_converge = project.playbooks.values().any(|playbook| playbook.converge && playbook.is_marked());
    let chosen = |id: &String, playbook: &crate::config::file::Playbook| match ids {
        [] => playbook.is_marked() && (playbook.converge || !any_converge || all),
        ids => ids.contains(id),
    };
    schedule.units.retain(|unit| !unit.is_check_or_undo() && chosen(&unit.owner, &unit.playbook));
    if !schedule.units.iter().any(|unit| unit.playbook.is_marked()) {
        let marked = project.playbooks.iter().filter(|(_, playbook)| playbook.is_marked()).map(|(id, _)| id);
        return Err(Error::usage(format!(
            "only a playbook with `release_marker: true` records its releases, and those in {} are: {}. Set it, and apply once.",
            project.config_name,
            crate::text::names(marked)
        )));
    }
    Ok(schedule)
}
