//! Narrows an apply to the playbooks and hosts that the commits since their last good apply reach.

use std::collections::BTreeMap;

use super::environment::Environment;
use super::recorded_plan;
use crate::ansible::Session;
use crate::engine::base::History;
use crate::engine::{self, Scope};
use crate::error::Result;
use crate::policy::pipeline::{Options, Pipeline};
use crate::record::Record;
use crate::results::digest::Digest;
use crate::select::{Affected, Base, HostSelection, LastApply, Purpose, Schedule};
use crate::text::short_commit;

/// Each costs a look at git and, where the files cannot tell, a plan from the record.
const MAX_COMMITS: usize = 5;

/// Returns each playbook and host that is not due.
pub async fn narrow(
    environment: &Environment<'_>,
    session: &mut Session,
    schedule: &mut Schedule,
    record: &Record,
    reviewed: Option<&Digest>,
) -> Result<Vec<(String, String)>> {
    let (mut applies, mut may_replay) = (Vec::new(), Vec::new());
    for (commit, hosts) in by_commit(record, reviewed, schedule.release.commit.as_ref()) {
        match since(environment, session, commit).await? {
            Some((last, is_straight)) => {
                applies.push(LastApply { hosts, ..last });
                may_replay.push(is_straight);
            }
            None => session.log.warn(format!(
                "the hosts that were last applied at `{}` are all due, because that commit is not in this branch's history.",
                short_commit(commit)
            )),
        }
    }
    let mut found = scope(session, schedule, &applies).await?;
    if found.coverage.is_widened {
        for (last, _) in applies.iter_mut().zip(may_replay).filter(|(_, may)| *may) {
            let base = Base::Commit(last.commit.clone());
            let options = Options { base: Some(base.clone()), affected: true, ..Options::default() };
            let plan = Schedule { selection: HostSelection::default(), ..schedule.as_plan(Purpose::Base) };
            match recorded_plan::plan(
                session,
                &Pipeline::build(plan, &options)?,
                record,
                &base,
                Purpose::Base,
            )
            .await
            {
                Err(error) if error.is_cancel() => return Err(error),
                planned => last.changed.reached = planned.ok().map(|planned| planned.reach),
            }
        }
        found = scope(session, schedule, &applies).await?;
    }
    for (unit, narrowed) in schedule.units.iter_mut().zip(found.narrowed.units) {
        // A rollout's check and its undo follow its waves.
        if !unit.is_check_or_undo() {
            unit.hosts = narrowed.hosts;
        }
    }
    schedule.selection.affected = found.coverage.affected.map(Affected::Settled);
    Ok(found.spared)
}

async fn scope(session: &mut Session, schedule: &Schedule, applies: &[LastApply]) -> Result<Scope> {
    let selection =
        HostSelection { affected: Some(Affected::Since(applies.into())), ..HostSelection::default() };
    engine::scope(session, &Schedule { selection, ..schedule.clone() }).await
}

type Hosts = BTreeMap<(String, String), String>;

/// The commonest commits first. A host that the reviewed plan changes is due, unless it has `head` already.
fn by_commit<'a>(
    record: &'a Record,
    reviewed: Option<&Digest>,
    head: Option<&String>,
) -> Vec<(&'a String, Hosts)> {
    let mut all: BTreeMap<&String, Hosts> = BTreeMap::new();
    for (host, id, last) in record.applies() {
        let is_promised =
            last.commit.as_ref() != head && reviewed.is_some_and(|plan| plan.changes_host(id, host));
        if let Some(commit) = last.commit.as_ref().filter(|_| !is_promised) {
            all.entry(commit).or_default().insert((id.clone(), host.clone()), last.surroundings.clone());
        }
    }
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(_, hosts)| std::cmp::Reverse(hosts.len()));
    all.truncate(MAX_COMMITS);
    all
}

/// With whether no file was changed and changed back. An apply that was killed in between has left no word of it.
async fn since(
    environment: &Environment<'_>,
    session: &mut Session,
    commit: &str,
) -> Result<Option<(LastApply, bool)>> {
    let ci = environment.invocation.ci.as_ref();
    let Some(touched) = session.git()?.touched_since(commit, ci.and_then(|ci| ci.branch.as_deref())).await?
    else {
        return Ok(None);
    };
    let base = if ci.is_some() { Base::Commit(commit.into()) } else { Base::Reference(commit.into()) };
    let mut changed = session.changed_since(&base).await?;
    let touched = touched.iter().map(|path| session.log.repository.join(path));
    let reverted =
        std::collections::BTreeSet::from_iter(touched.filter(|path| !changed.files.contains(path)));
    let is_straight = reverted.is_empty();
    changed.files.extend(reverted);
    Ok(Some((LastApply { commit: commit.into(), changed, hosts: Hosts::new() }, is_straight)))
}
