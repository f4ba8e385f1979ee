//! Carries out the decision for one environment.

use std::fs::File;

use super::job::Job;
use super::{Request, inputs};
use crate::analysis::digest::Digest;
use crate::analysis::gate;
use crate::ansible::Session;
use crate::config::file::Scope;
use crate::config::{Config, Project};
use crate::decision::{self, Action, Asked, Decision, Key};
use crate::engine::base::{self, Base};
use crate::engine::{self, stages};
use crate::error::{Error, Result, exit};
use crate::forge::{Api, sticky};
use crate::model::report::{Mode, Report, Status, Violation};
use crate::redact::MASK;
use crate::render::marker;
use crate::schedule::Schedule;
use crate::words::{count, short_commit};

pub struct Run<'a> {
    pub job: &'a Job,
    pub request: &'a Request,
    pub config: &'a Config,
    pub project: &'a Project,
    pub log: Option<File>,
    /// The caller ends it, once the report is written.
    pub session: &'a mut Option<Session>,
}

/// The plan that was reviewed, and its commit; or why there is none.
type Reviewed = std::result::Result<(Digest, Option<String>), String>;

impl<'a> Run<'a> {
    pub async fn perform(self, report: &mut Report) -> Result<()> {
        let job = self.job;
        let narrowing = job.narrowing()?;
        let decision = decision::decide(
            self.request.asked,
            self.project,
            job.ci.as_ref(),
            &job.env,
            job.flags.local_ssh,
        )?;
        report.mode = decision.action().map(Action::mode);
        report.run.drift = decision.action() == Some(Action::Drift);
        let schedule = |action: Action| match self.request.asked {
            Asked::Runbook(mode) => Ok(Schedule::new(
                mode,
                self.project,
                vec![inputs::runbook(job, self.project, self.request)?],
                narrowing,
            )),
            _ => Schedule::converge(action.mode(), self.project, &self.request.ids, narrowing),
        };
        match decision {
            Decision::Skip { why, .. } => {
                report.conclude(Status::Skipped, 0, why);
                Ok(())
            }
            Decision::Keyless { action, why, fails } => {
                let schedule = schedule(action)?;
                match fails {
                    true => report.conclude(
                        Status::Failed,
                        exit::FAILED,
                        format!("{why} `gate.fail_on_skip` makes this a failure."),
                    ),
                    false => report.conclude(Status::Skipped, 0, why),
                }
                let in_request = job.ci.as_ref().is_some_and(|ci| ci.request().is_some());
                if in_request { self.preview(&schedule, report).await } else { Ok(()) }
            }
            Decision::Run { action, key, .. } => {
                let mut schedule = schedule(action)?;
                schedule.focus.shard = job.shard();
                let given = schedule
                    .units
                    .iter()
                    .flat_map(|unit| &unit.inputs)
                    .filter(|_| report.run.runbook.is_some());
                report.run.inputs = given
                    .map(|input| {
                        (input.name.clone(), if input.secret { MASK.into() } else { input.text.clone() })
                    })
                    .collect();
                match schedule.mode {
                    Mode::Apply if report.run.runbook.is_none() => {
                        self.apply(&schedule, key.as_ref(), report).await
                    }
                    _ => self.plan_or_runbook(schedule, key.as_ref(), report).await,
                }
            }
        }
    }

    fn open(self) -> Result<&'a mut Session> {
        let session = self.session.insert(self.job.session(self.config, self.project)?);
        session.log.file = self.log;
        Ok(session)
    }

    async fn connect(self, key: Option<&Key>) -> Result<&'a mut Session> {
        let (project, session) = (self.project, self.open()?);
        session.prepare(project).await?;
        session.connect_with(project, key).await?;
        session.unlock_vault(project)?;
        Ok(session)
    }

    fn base(&self) -> Option<Base> {
        let named = self.job.ci.as_ref().and_then(|ci| ci.request()?.base.clone());
        self.request.plan.base.clone().map(Base::Reference).or(named.map(Base::Commit))
    }

    /// Whatever is missing, be it Ansible or a secret, the skip stands and says less.
    async fn preview(self, schedule: &Schedule, report: &mut Report) -> Result<()> {
        let (job, project, base) = (self.job, self.project, self.base());
        let previewed = async {
            let session = self.open()?;
            job.prepare_keyless(session, project).await?;
            stages::preview(session, schedule, base.as_ref()).await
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
            Err(error) => job.console.say(&format!("No syntax check without the key: {error}"), None),
        }
        Ok(())
    }

    async fn plan_or_runbook(
        self,
        mut schedule: Schedule,
        key: Option<&Key>,
        report: &mut Report,
    ) -> Result<()> {
        let request = self.request;
        let (settings, is_plan) = (&self.project.settings, schedule.mode == Mode::Plan && !report.run.drift);
        // The config speaks of merge requests; a flag holds anywhere.
        let wanted = |flag: bool, by_config: bool| {
            is_plan && (flag || (by_config && self.base().is_some() && report.run.runbook.is_none()))
        };
        let compare = wanted(request.plan.against_base, settings.compare_base == Some(true));
        let affected = wanted(request.plan.affected, settings.scope == Some(Scope::Affected));
        schedule.focus.sample = wanted(request.plan.sample, false);
        let base = self.base().unwrap_or_else(|| Base::Reference("origin/HEAD".into()));
        let session = self.connect(key).await?;
        if affected {
            match base::changed(session, &base).await {
                Ok(changed) => schedule.focus.affected = Some(changed),
                Err(error) if error.is_cancel() => return Err(error),
                Err(error) => report.warn(format!("everything was planned, because {error}")),
            }
        }
        let schedule = &schedule;
        engine::run(session, schedule, report).await?;
        if report.status == Status::Passed
            && report.totals.changed > 0
            && (report.run.drift || request.detailed_exitcode)
        {
            report.exit_code = exit::PENDING;
        }
        if compare {
            match stages::compare_with_base(session, schedule, &base, report).await {
                Err(error) if error.is_cancel() => return Err(error),
                Err(error) => report.warn(format!("changes are not labelled as new or old: {error}")),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn apply(self, schedule: &Schedule, key: Option<&Key>, report: &mut Report) -> Result<()> {
        let rules = &self.project.gate;
        if schedule.focus.shard.is_some()
            && (gate::restricts_changes(rules) || rules.match_plan == Some(true) || self.request.apply.verify)
        {
            return Err(Error::usage(
                "`gate.max_changed`, `gate.deny`, `gate.match_plan` and `--verify` judge an apply as a whole, so it cannot be sharded. Apply in one job.",
            ));
        }
        let signals = self.job.signals()?;
        let enquiries = async { Ok::<_, Error>((self.superseded(report).await, self.reviewed().await?)) };
        let (superseded, reviewed) = tokio::select! {
            answers = enquiries => answers?,
            signal = signals.nth(0) => return Err(Error::cancelled(signal)),
        };
        if let Some(why) = superseded {
            report.conclude(Status::Skipped, 0, why);
            return Ok(());
        }
        if let (Err(why), Some(true)) = (&reviewed, self.project.gate.match_plan) {
            let message = format!(
                "there is no reviewed plan: {why}. Merge a request that was planned, or pass `--reviewed REPORT`."
            );
            report.violations.push(Violation { rule: "gate.match_plan".into(), message });
            stages::refuse(report);
            return Ok(());
        }
        let (verify, reviewed) = (self.request.apply.verify, reviewed.ok());
        let session = self.connect(key).await?;
        if !stages::guard(session, schedule, reviewed.as_ref().map(|(digest, _)| digest), report).await? {
            return Ok(());
        }
        engine::run(session, schedule, report).await?;
        if let Some((digest, commit)) = reviewed {
            let mut review = digest.review(report);
            review.commit = commit;
            report.review = Some(review);
        }
        if verify && report.status == Status::Passed {
            stages::verify(session, schedule, report).await?;
        }
        Ok(())
    }

    /// Pipelines can finish out of order, and an older commit must not undo a newer one.
    async fn superseded(&self, report: &mut Report) -> Option<String> {
        let forge = self
            .job
            .forge(Some(self.project))
            .filter(|forge| self.request.asked == Asked::Ci && !forge.ci.manual)?;
        let (branch, commit) = forge.ci.branch.as_deref().zip(forge.ci.commit.as_deref())?;
        match forge.ask(async |api| api.branch_head(branch).await).await {
            Ok(head) => (head != commit).then(|| {
                let (commit, head) = (short_commit(commit), short_commit(&head));
                format!("`{commit}` is no longer the head of `{branch}`. The pipeline of `{head}` applies it; if that has none, start one by hand.")
            }),
            Err(fault) => {
                report.warn(format!("applied without knowing that this is still the head of `{branch}`: {}.", forge.explain(&fault)));
                None
            }
        }
    }

    async fn reviewed(&self) -> Result<Reviewed> {
        let environment = &self.project.environment;
        if let Some(path) = &self.request.apply.reviewed {
            let plan = super::report::read(path)?;
            if !marker::is_reviewable(&plan) || plan.environment != *environment {
                let path = path.display();
                return Err(Error::usage(format!(
                    "{path} is not a finished, whole plan of this environment. Give the report.json of `playgate plan`."
                )));
            }
            return Ok(Ok((Digest::of(&plan), plan.run.commit)));
        }
        let Some(forge) = self.job.forge(Some(self.project)) else {
            return Ok(Err("this is not a CI job".into()));
        };
        if self.job.flags.no_comment && self.project.gate.match_plan != Some(true) {
            return Ok(Err("it was not looked for".into()));
        }
        let Some((branch, commit)) = forge.ci.branch.as_deref().zip(forge.ci.commit.as_deref()) else {
            return Ok(Err("this job is not on a branch".into()));
        };
        let errand = async |api: &dyn Api| {
            let Some(merged) = api.merged_request(commit, branch).await? else {
                return Ok(Err("this commit came from no merged request".into()));
            };
            let head = match merged.head {
                Some(head) => head,
                None => api.request_head(merged.number).await?,
            };
            let digest =
                sticky::reviewed(api, merged.number, &head, environment.as_deref().unwrap_or_default())
                    .await?;
            let none = format!(
                "the request has no plan comment of ours for its last commit, `{}`",
                short_commit(&head)
            );
            Ok(digest.map(|digest| (digest, Some(head))).ok_or(none))
        };
        Ok(forge
            .ask(errand)
            .await
            .unwrap_or_else(|fault| Err(format!("the forge could not be asked ({})", forge.explain(&fault)))))
    }
}
