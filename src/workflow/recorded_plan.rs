//! A plan with no key: the playbooks run for the base and for the request, and the record answers both.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::ansible::Session;
use crate::engine::base::{self, History};
use crate::engine::{self, files};
use crate::error::{Error, Result};
use crate::model::report::{FromRecord, Unmanaged};
use crate::model::told::Told;
use crate::policy::pipeline::Pipeline;
use crate::record::{Record, replay, unmanaged};
use crate::results::outcome::Outcome;
use crate::select::{Affected, Base, Changed, HostSet, Purpose, Reached, RecordUse, Replay, Schedule, Stage};
use crate::text::short_commit;

/// Each costs a start of Ansible. An apply that is narrowed adds one, until a drift check renews all entries.
const MAX_COMMITS: usize = 30;

pub struct Planned {
    pub outcome: Outcome,
    pub record: FromRecord,
    pub unmanaged: Vec<Unmanaged>,
    pub reach: Reached,
}

struct Stages<'a> {
    session: &'a mut Session,
    record: &'a Record,
    request: Schedule,
    replay: Replay,
    /// Where each of the request's units may run, unless all may run everywhere.
    allowed: Option<IndexMap<String, HostSet>>,
    /// The request is narrowed, and has not been asked to which hosts yet.
    needs_a_scope: bool,
    is_widened: bool,
    /// Files that are merely not committed yet belong to the request.
    is_local: bool,
}

/// With `Purpose::Base`, the plan is not shown. An error means that the record cannot plan this request.
pub async fn plan(
    session: &mut Session,
    pipeline: &Pipeline,
    record: &Record,
    base: &Base,
    purpose: Purpose,
) -> Result<Planned> {
    // A replay takes no lock, and looks at none.
    let locks = session.locks.take();
    let planned = in_stages(session, pipeline, record, base, purpose).await;
    session.dismiss_early().await;
    session.locks = locks;
    planned
}

async fn in_stages(
    session: &mut Session,
    pipeline: &Pipeline,
    record: &Record,
    base: &Base,
    purpose: Purpose,
) -> Result<Planned> {
    let (commit, changed) = (session.git()?.resolve(base).await?, session.changed_since(base).await?);
    let (private, work_tree) = (session.supervisor.dir().to_owned(), session.log.repository.clone());
    let replay = Replay {
        folder: private.join("replay"),
        stage: Stage::Request,
        commit: None,
        tree: work_tree.clone(),
        base_tree: base::place(session, &tree_name(&commit)),
        work_tree,
        changed: changed.files.clone(),
        precedes_a_plan: purpose == Purpose::Base,
    };
    let mut request =
        Schedule { record: RecordUse::Replays(replay.clone()), ..pipeline.schedule.as_plan(purpose) };
    request.selection.affected = pipeline.affected_since.as_ref().map(|_| Affected::By(changed.clone()));
    let mut stages = Stages {
        session,
        record,
        needs_a_scope: !request.selection.is_whole() || request.filter.limit.is_some(),
        is_widened: false,
        request,
        replay,
        allowed: None,
        is_local: matches!(base, Base::Reference(_)),
    };
    replay::lay_out(record, &stages.replay.folder)?;
    let (commit, of_the_base) = stages.up_to_the_base(commit).await?;
    let Stages { session, mut request, is_widened, .. } = stages;
    // Shards must agree on the hosts, and each has replayed only its own.
    let narrows = is_widened && request.is_reported() && request.selection.shard.is_none();
    let first = if narrows { request.as_plan(Purpose::Base) } else { request.clone() };
    let (mut outcome, told) = (engine::run(session, &first, &()).await, std::mem::take(&mut session.told));
    let lacked = told
        .iter()
        .find_map(|(_, told)| if let Told::Lacks { inventory } = told { Some(inventory) } else { None });
    if let Some(inventory) = lacked.filter(|_| outcome.stop.is_some()) {
        return Err(Error::cannot_run(format!("it does not have the dynamic inventory `{inventory}` yet.")));
    }
    let (mut unmanaged, mut reach) = (Vec::new(), Reached::new());
    if outcome.stop.is_none() {
        unmanaged = unmanaged::find(&of_the_base, &told, &outcome.playbooks, &session.log.redactor);
        reach = replay::reach(&outcome.playbooks, &told, &unmanaged);
    }
    if narrows {
        request.selection.affected = Some(Affected::By(Changed { reached: Some(reach.clone()), ..changed }));
        outcome = engine::run(session, &request, &()).await;
        session.told.clear();
    }
    let record = replay::account(record, &outcome.playbooks, &commit, &told, &session.log.redactor);
    Ok(Planned { outcome, record, unmanaged, reach })
}

fn tree_name(commit: &str) -> String {
    format!("at-{commit}")
}

impl Stages<'_> {
    /// Returns the commit that has served as the base, and what its stage told.
    async fn up_to_the_base(&mut self, base: String) -> Result<(String, Vec<(String, Told)>)> {
        let error = match self.through(&base).await {
            Err(error) if !error.is_cancel() => error,
            told => return Ok((base, told?)),
        };
        // The request may be the one that repairs the base.
        let Some(recorded) = replay::commits(self.record).into_iter().next().filter(|own| **own != base)
        else {
            return Err(error);
        };
        replay::lay_out(self.record, &self.replay.folder)?;
        let told = self.through(recorded).await.map_err(|own| if own.is_cancel() { own } else { error })?;
        self.warn(format!(
            "the base does not run, so the request was compared with `{}`, at which the record was taken.",
            short_commit(recorded)
        ));
        Ok((recorded.clone(), told))
    }

    /// Reads each entry at its own commit, and then runs the base.
    async fn through(&mut self, base: &str) -> Result<Vec<(String, Told)>> {
        let others = replay::commits(self.record).into_iter().filter(|commit| *commit != base);
        for commit in others.take(MAX_COMMITS) {
            match self.run(Stage::Recorded, commit).await {
                Err(error) if !error.is_cancel() => self.warn(format!(
                    "the record's entries from `{}` could not be read: {error}",
                    short_commit(commit)
                )),
                ran => _ = ran?,
            }
        }
        self.run(Stage::Base, base).await
    }

    fn warn(&mut self, warning: String) {
        if self.request.is_reported() {
            self.session.log.warn(warning);
        }
    }

    async fn run(&mut self, stage: Stage, commit: &str) -> Result<Vec<(String, Told)>> {
        if !self.session.git()?.obtain(commit).await? {
            return Err(Error::cannot_run("that commit is not in this clone, and could not be fetched."));
        }
        let name = tree_name(commit);
        let tree = base::place(self.session, &name);
        let mut old = base::at_commit(self.session, &self.request, commit, &name, self.is_local).await?;
        // A file that holds the release's name changes with each commit.
        old.release.version = self.session.git()?.name(commit).await?.unwrap_or_else(|| commit.into());
        old.release.commit = Some(commit.into());
        old.record =
            RecordUse::Replays(Replay { stage, commit: Some(commit.into()), tree, ..self.replay.clone() });
        self.choose_units(&mut old);
        if std::mem::take(&mut self.needs_a_scope) {
            self.start_early(&old).await;
            if let Ok(scope) = engine::scope(self.session, &self.request).await {
                (self.allowed, self.is_widened) = (Some(scope.allowed), scope.coverage.is_widened);
            }
        }
        self.keep_allowed(&mut old);
        match stage {
            Stage::Recorded => self.keep_recorded(&mut old, commit),
            _ => self.start_early(&self.request.clone()).await,
        }
        self.session.told.clear();
        if !old.units.is_empty() {
            let doing = if stage == Stage::Base { "the base" } else { "the record's commit" };
            self.session
                .log
                .write(&format!("Running {doing}, `{}`, against the record.", short_commit(commit)), None);
            let ran = engine::plan(self.session, &old, Purpose::Base).await?;
            if let Some((id, error)) =
                ran.playbooks.iter().find_map(|one| Some((&one.id, one.error.as_ref()?)))
            {
                return Err(Error::cannot_run(format!(
                    "`{id}` does not run at `{}`:\n{error}",
                    short_commit(commit)
                )));
            }
        }
        Ok(std::mem::take(&mut self.session.told))
    }

    /// Whatever goes wrong here goes wrong again when its turn comes.
    async fn start_early(&mut self, schedule: &Schedule) {
        if let Ok(ready) = engine::workspace::ready(self.session, schedule).await {
            let _ = self.session.start_early(&ready).await;
        }
    }

    /// That commit's converge set, with the playbooks that the request takes out of it.
    fn choose_units(&self, old: &mut Schedule) {
        let is_kept = |id: &str| self.request.project.playbooks.get(id).is_some_and(|one| one.converge);
        let is_asked = |id: &str| self.request.units.iter().any(|unit| unit.owner == id);
        let takes_all =
            self.request.project.playbooks.iter().all(|(id, one)| !one.converge || is_asked(&id.0));
        let whole = Schedule::converge(old.mode, &old.project, old.filter.clone()).map(|all| all.units);
        old.units = whole.unwrap_or_default();
        old.units.retain(|unit| {
            files::missing(&old.project, unit).is_empty()
                && (is_asked(&unit.owner) || (takes_all && !is_kept(&unit.owner)))
        });
    }

    fn keep_allowed(&self, old: &mut Schedule) {
        if let Some(allowed) = &self.allowed {
            let has_all_hosts = self.request.filter.limit.is_none()
                && self.request.selection.shard.is_none_or(|(index, _)| index == 1);
            old.units.retain_mut(|unit| match allowed.get(&unit.id) {
                Some(own) => {
                    unit.hosts = own.clone();
                    true
                }
                None => has_all_hosts,
            });
        }
    }

    fn keep_recorded(&self, old: &mut Schedule, commit: &str) {
        let whole = old.clone();
        old.units.retain_mut(|unit| {
            let own = self.record.entries().filter(|(_, id, _)| **id == unit.id);
            let (hosts, others): (Vec<_>, Vec<_>) = own.partition(|(.., entry)| entry.commit == commit);
            // A limit would drop the hosts that a play adds.
            if !others.is_empty() && !whole.is_chained(unit) {
                unit.hosts = unit.hosts.keep(BTreeSet::from_iter(hosts.iter().map(|(host, ..)| *host)));
            }
            (!hosts.is_empty() && !unit.hosts.is_empty()) || whole.is_chained(unit)
        });
    }
}
