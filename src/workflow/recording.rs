//! Takes the record of the hosts: by hand, in a drift check, or after an apply.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::{overrides, records};
use crate::ansible::Session;
use crate::engine;
use crate::error::{Error, Result};
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Playbook, Status};
use crate::record::heard::Heard;
use crate::record::{Record, Vocabulary};
use crate::results::outcome::Outcome;
use crate::select::{Purpose, RecordUse, Schedule};
use crate::system::walk;
use crate::text::{count, ranges};

/// A run that is to be recorded.
pub struct Recording {
    commit: String,
    file: PathBuf,
    began: jiff::Timestamp,
    /// What the file has held so far, for one that is made by hand.
    earlier: Option<Record>,
}

impl Recording {
    /// For `playgate record`, which fails before it has contacted a host if no record can come of it.
    pub async fn by_hand(
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &mut Schedule,
        file: &Path,
    ) -> Result<Self> {
        let Environment { invocation, project, .. } = *environment;
        if schedule.filter.leaves_out_tasks() {
            return Err(Error::usage(
                "a record has all of a playbook's tasks. Leave out `--tags` and `--skip-tags`.",
            ));
        }
        let earlier = match file.exists() {
            true => records::read_for(invocation, project, file)?,
            false => Record::new(project.environment.clone()),
        };
        let commit = head(session).await?;
        if session.git()?.has_edits(&project.root).await? {
            return Err(Error::cannot_run(
                "a record is read against its commit, and files here differ from that. Commit or stash them, or record in a checkout of what the hosts have.",
            ));
        }
        schedule.record = RecordUse::Listens;
        Ok(Self { commit, file: file.into(), began: now(), earlier: Some(earlier) })
    }

    /// For an apply or a drift check of the apply branch, as it is written.
    pub async fn of_the_job(
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &mut Schedule,
    ) -> Option<Self> {
        let Environment { invocation, project, request, .. } = *environment;
        let ci = invocation.ci.as_ref().filter(|_| project.keeps_a_record())?;
        let is_due =
            matches!((&schedule.kind, schedule.mode), (RunKind::Drift, _) | (RunKind::Converge, Mode::Apply))
                && ci
                    .branch
                    .as_deref()
                    .is_some_and(|own| project.branch(ci.default_branch.as_deref()) == Some(own))
                && !schedule.filter.leaves_out_tasks()
                && overrides::described(&request.overrides).is_empty();
        if !is_due {
            return None;
        }
        let commit = match (head(session).await, records::exposure(invocation)) {
            (Ok(commit), None) => commit,
            (Err(Error { message: why, .. }), _) | (_, Some(why)) => {
                invocation.console.warn(&format!("no record of the hosts is kept: {why}"));
                return None;
            }
        };
        if schedule.mode == Mode::Plan {
            schedule.record = RecordUse::Listens;
        }
        Some(Self { commit, file: records::of_the_job(invocation, project), began: now(), earlier: None })
    }

    /// `ran` is the schedule's outcome. Only a record that was asked for by hand can fail the run.
    pub async fn finish(
        self,
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &Schedule,
        ran: &Outcome,
    ) -> Result<()> {
        let is_by_hand = self.earlier.is_some();
        match self.write(environment, session, schedule, ran).await {
            Err(error) if !is_by_hand => {
                session.log.warn(format!("the record of the hosts was not renewed: {error}"))
            }
            other => return other,
        }
        Ok(())
    }

    async fn write(
        mut self,
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &Schedule,
        ran: &Outcome,
    ) -> Result<()> {
        let Environment { invocation, project, .. } = *environment;
        if ran.stop.is_some()
            || !ran.playbooks.iter().flat_map(|one| &one.hosts).any(|host| host.status.converged())
        {
            return Ok(());
        }
        let mut checked = None;
        if schedule.mode == Mode::Apply {
            self.began = now();
            checked = Some(check_again(session, schedule, ran).await?);
        }
        let playbooks = &checked.as_ref().unwrap_or(ran).playbooks;
        let heard = Heard {
            told: std::mem::take(&mut session.told),
            playbooks,
            commit: &self.commit,
            began: self.began,
        };
        if !heard.has_listened() {
            return Err(Error::cannot_run("this Ansible did not pass on what the hosts answered."));
        }
        let vocabulary = vocabulary(session, &heard).await?;
        let fresh = heard.into_record(
            Record::new(project.environment.clone()),
            &session.log.redactor,
            &vocabulary,
        )?;
        let recorded = fresh.hosts.len();
        let earlier = match (self.earlier, invocation.forge(Some(project))) {
            (None, Some(forge)) => {
                records::fetch(invocation, project, &forge).await.unwrap_or_else(|error| {
                    invocation
                        .console
                        .warn(&format!("the new record has none of the older one's entries: {error}"));
                    None
                })
            }
            (earlier, _) => earlier,
        };
        let mut record = earlier.into_iter().fold(fresh, |fresh, earlier| earlier.merge(fresh));
        if schedule.leaves_nothing_out() && schedule.selection.is_whole() {
            forget_what_has_left(&mut record, &ran.playbooks);
        }
        records::write(invocation, &record, &self.file)?;
        session.log.write(&format!("Recorded {} in {}.", count(recorded, "host"), self.file.display()), None);
        Ok(())
    }
}

fn now() -> jiff::Timestamp {
    jiff::Timestamp::now().round(jiff::Unit::Millisecond).unwrap_or_default()
}

async fn head(session: &mut Session) -> Result<String> {
    let commit = session.git()?.commit("HEAD").await?;
    commit.ok_or_else(|| {
        Error::cannot_run("this repository has no commit yet, and a record is read against one.")
    })
}

/// An apply's own answers are from before its changes.
async fn check_again(session: &mut Session, schedule: &Schedule, applied: &Outcome) -> Result<Outcome> {
    let mut again = Schedule { record: RecordUse::Listens, ..schedule.clone() };
    for unit in &mut again.units {
        let hosts = applied.playbooks.iter().filter(|one| one.id == unit.id).flat_map(|one| &one.hosts);
        if hosts.clone().any(|host| !host.status.converged()) {
            unit.hosts = unit.hosts.keep(hosts.filter(|host| host.status.converged()).map(|host| &host.name));
        }
    }
    session.told.clear();
    let checked = engine::plan(session, &again, Purpose::Record).await?;
    let hosts = checked.playbooks.iter().flat_map(|one| &one.hosts);
    let lost = BTreeSet::from_iter(hosts.filter(|host| !host.status.converged()).map(|host| &host.name));
    if !lost.is_empty() {
        let hosts = ranges::summary(&Vec::from_iter(lost));
        session.log.warn(format!(
            "the record of `{hosts}` was not renewed, because a check run after the apply failed there."
        ));
    }
    Ok(checked)
}

/// Of the project's files in git, and of the roles that are installed from elsewhere.
async fn vocabulary(session: &mut Session, heard: &Heard<'_>) -> Result<Vocabulary> {
    let (repository, cache) = (session.log.repository.clone(), session.cache.clone());
    let tracked =
        session.git()?.list(&["ls-files", "-z"]).await?.into_iter().map(|path| repository.join(path));
    let installed =
        heard.roles().into_iter().filter(|role| !role.starts_with(&repository) || role.starts_with(&cache));
    let mut all = Vocabulary::of(
        tracked.chain(installed.flat_map(|role| walk::files(role, &|_| true).unwrap_or_default())),
    );
    heard.playbooks.iter().flat_map(|one| &one.hosts).for_each(|host| all.add(&host.name));
    Ok(all)
}

fn forget_what_has_left(record: &mut Record, playbooks: &[Playbook]) {
    let targeted = playbooks.iter().flat_map(|one| one.hosts.iter().map(|host| (&*host.name, &*one.id)));
    // A playbook that did not get to its end may not have come to all of its hosts.
    let is_unsure = |id: &str| playbooks.iter().any(|one| one.id == id && one.status != Status::Passed);
    record.retain(&targeted.collect(), is_unsure);
}
