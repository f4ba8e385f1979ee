//! Takes the record of the hosts: by hand, in a drift check, or after an apply.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::{overrides, records};
use crate::ansible::Session;
use crate::cli::Request;
use crate::engine;
use crate::error::{Error, Result};
use crate::model::intent::RunKind;
use crate::model::report::{Finding, Mode, Playbook, Status};
use crate::record::heard::Heard;
use crate::record::{Record, Vocabulary};
use crate::results::outcome::Outcome;
use crate::select::{Purpose, RecordUse, Schedule};
use crate::system::walk;
use crate::text::{count, ranges};

/// A run that is to be recorded.
pub struct Recording {
    /// None if the files here differ from HEAD's.
    commit: Option<String>,
    file: PathBuf,
    /// It is the job's own, and the earlier one is on the forge.
    is_an_artifact: bool,
    /// As far as it has been read.
    earlier: Option<Record>,
    /// Each playbook and host that the apply has found not to be due.
    pub spared: Vec<(String, String)>,
}

impl Recording {
    /// For a file that a person has named. `playgate record` fails here, before it has contacted a host, if no
    /// record can come of it.
    pub async fn in_a_file(
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &mut Schedule,
        file: &Path,
    ) -> Result<Self> {
        let Environment { invocation, project, request, .. } = *environment;
        if !is_as_configured(schedule, request) {
            return Err(Error::usage(
                "a record has all of a playbook's tasks, as the config has them. Leave out the tags, `-e`, `-i` and `--start-at-task`.",
            ));
        }
        let earlier = match file.exists() {
            true => records::read_for(invocation, project, file)?,
            false => Record::new(project.environment.clone()),
        };
        let mut commit = Some(head(session).await?);
        if session.git()?.has_edits(&project.root).await? {
            let lack = "a record is read against its commit, and files here differ from that.";
            if schedule.mode == Mode::Plan {
                return Err(Error::cannot_run(format!(
                    "{lack} Commit or stash them, or record in a checkout of what the hosts have."
                )));
            }
            session.log.warn(format!("{lack} So the hosts of this apply stay due."));
            commit = None;
        }
        Ok(Self::begin(schedule, commit, file.into(), Some(earlier)))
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
                && is_as_configured(schedule, request);
        if !is_due {
            return None;
        }
        match (head(session).await, records::exposure(invocation)) {
            (Ok(commit), None) => {
                Some(Self::begin(schedule, Some(commit), records::of_the_job(invocation, project), None))
            }
            (Err(Error { message: why, .. }), _) | (_, Some(why)) => {
                invocation.console.warn(&format!("no record of the hosts is kept: {why}"));
                None
            }
        }
    }

    fn begin(
        schedule: &mut Schedule,
        commit: Option<String>,
        file: PathBuf,
        earlier: Option<Record>,
    ) -> Self {
        if schedule.mode == Mode::Plan {
            schedule.record = RecordUse::Listens;
        }
        Self { commit, file, is_an_artifact: earlier.is_none(), earlier, spared: Vec::new() }
    }

    /// For an artifact, it asks the forge again, since another job may have renewed the record meanwhile.
    pub async fn earlier(&mut self, environment: &Environment<'_>) -> Option<&Record> {
        let Environment { invocation, project, .. } = *environment;
        if let Some(forge) = invocation.forge(Some(project)).filter(|_| self.is_an_artifact) {
            match records::fetch(invocation, project, &forge).await {
                Ok(found) => {
                    self.earlier = found.into_iter().chain(self.earlier.take()).reduce(Record::merge)
                }
                Err(error) if self.earlier.is_none() && !error.is_cancel() => invocation
                    .console
                    .warn(&format!("the earlier record of the hosts could not be read: {error}")),
                Err(_) => {}
            }
        }
        self.earlier.as_ref()
    }

    /// `ran` is the schedule's outcome. Returns what a drift check may accept as noise. Only `playgate record` fails.
    pub async fn finish(
        self,
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &Schedule,
        ran: &Outcome,
    ) -> Result<Vec<Finding>> {
        match self.write(environment, session, schedule, ran).await {
            Err(error) if environment.request.record_to.is_none() => {
                session.log.warn(format!("the record of the hosts was not renewed: {error}"));
                Ok(Vec::new())
            }
            other => other,
        }
    }

    async fn write(
        mut self,
        environment: &Environment<'_>,
        session: &mut Session,
        schedule: &Schedule,
        ran: &Outcome,
    ) -> Result<Vec<Finding>> {
        let (Environment { invocation, project, .. }, is_an_apply) =
            (environment, schedule.mode == Mode::Apply);
        let has_answers = ran.stop.is_none()
            && ran.playbooks.iter().flat_map(|one| &one.hosts).any(|host| host.status.converged());
        let (mut fresh, mut again, mut lack) = (Record::new(project.environment.clone()), Vec::new(), None);
        if let Some(commit) = self.commit.as_ref().filter(|_| has_answers) {
            match listen(session, schedule, ran, commit).await {
                Ok(heard) => (fresh, again) = heard,
                // What the hosts have got is worth keeping all the same.
                Err(error) if is_an_apply => lack = Some(error),
                Err(error) => return Err(error),
            }
        }
        let recorded = fresh.hosts.len();
        if recorded == 0 && !is_an_apply {
            return Ok(Vec::new());
        }
        self.earlier(environment).await;
        if recorded == 0 && self.earlier.is_none() {
            return lack.map_or(Ok(Vec::new()), Err);
        }
        let mut record = self.earlier.into_iter().fold(fresh, |fresh, earlier| earlier.merge(fresh));
        if is_an_apply {
            record.note_apply(&ran.playbooks, &again, self.commit.as_deref(), now());
            self.commit.iter().for_each(|commit| record.note_spared(&self.spared, commit, now()));
        }
        if schedule.leaves_nothing_out() && schedule.selection.is_whole() && ran.stop.is_none() {
            forget_what_has_left(&mut record, &ran.playbooks);
        }
        records::write(invocation, &record, &self.file)?;
        session.log.write(&format!("Recorded {} in {}.", count(recorded, "host"), self.file.display()), None);
        let restless =
            if schedule.kind == RunKind::Drift { record.restless(&ran.playbooks) } else { Vec::new() };
        lack.map_or(Ok(restless), Err)
    }
}

fn is_as_configured(schedule: &Schedule, request: &Request) -> bool {
    !schedule.filter.leaves_out_tasks() && overrides::described(&request.overrides).is_empty()
}

/// The record of what the hosts have answered and, after an apply, the check run in which they did.
async fn listen(
    session: &mut Session,
    schedule: &Schedule,
    ran: &Outcome,
    commit: &str,
) -> Result<(Record, Vec<Playbook>)> {
    let (mut began, mut again) = (schedule.release.time.parse().unwrap_or_else(|_| now()), None);
    if schedule.mode == Mode::Apply {
        began = now();
        again = Some(check_again(session, schedule, ran).await?.playbooks);
    }
    let playbooks = again.as_ref().unwrap_or(&ran.playbooks);
    let heard = Heard { told: std::mem::take(&mut session.told), playbooks, commit, began };
    if !heard.has_listened() {
        return Err(Error::cannot_run("this Ansible did not pass on what the hosts answered."));
    }
    let (vocabulary, empty) =
        (vocabulary(session, &heard).await?, Record::new(schedule.project.environment.clone()));
    Ok((heard.into_record(empty, &session.log.redactor, &vocabulary)?, again.unwrap_or_default()))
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
