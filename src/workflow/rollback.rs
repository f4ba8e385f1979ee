//! `playgate rollback`: reads the release markers, and applies an earlier release.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::environment::{Environment, LazySession};
use super::preconditions::Clearance;
use crate::ansible::{InspectMode, Session};
use crate::bundle;
use crate::config::bundle::Sha256;
use crate::config::{Playbook, Project, file};
use crate::engine::base::{self, Checkout, StandIn};
use crate::engine::{self, release_markers, workspace};
use crate::error::{Error, Result};
use crate::model::intent::RunKind;
use crate::model::release::Entry;
use crate::model::report::Mode;
use crate::policy::pipeline::{self, Options, Pipeline};
use crate::results::outcome::Outcomes;
use crate::select::releases::{self, MarkerReadings};
use crate::select::{self, Schedule, Surveyed, playbooks, waves};
use crate::text::{names, ranges, short_commit};

/// `wanted` is what `--to` names.
pub async fn run(
    environment: &Environment<'_>,
    mode: Mode,
    wanted: Option<&str>,
    lazy: &mut LazySession,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let Environment { invocation, request, project, .. } = *environment;
    let key = invocation.decide(&request.asked, &request.ids, project)?.key()?;
    let chosen = playbooks::choose(project, &RunKind::Rollback, &request.ids)?;
    let mut today = Schedule::of_release_markers(mode, project, &chosen, invocation.filter()?);
    let hooks = pipeline::hooks(&today)?;
    invocation
        .refuse_shards("a rollback must hear from every host, so it cannot be sharded. Run it in one job.")?;
    let session = environment.open(lazy)?;
    if let Clearance::Stopped = environment.prepare(session, &mut today, key, outcomes).await? {
        return Ok(());
    }
    let (readings, surveyed) = release_markers::read(session, &today, InspectMode::LookAtEndpoints).await?;
    for one in &readings {
        let silent =
            Vec::from_iter(one.hosts.iter().filter(|(_, marker)| marker.is_err()).map(|(host, _)| host));
        if !silent.is_empty() {
            let (id, hosts) = (&one.playbook, ranges::summary(&silent));
            session.log.warn(format!("the marker of `{id}` could not be read on `{hosts}`."));
        }
    }
    let branch = project.branch(invocation.ci.as_ref().and_then(|ci| ci.default_branch.as_deref()));
    let rollback = Rollback { today: &today, readings: &readings, surveyed: &surveyed, wanted, branch };
    let pipeline = Pipeline::with_hooks(hooks, rollback.schedule(session).await?, &Options::default())?;
    environment.execute(session, &pipeline, None, outcomes).await
}

/// What a rollback starts from.
struct Rollback<'a> {
    /// The playbooks that may go back, as the checkout has them.
    today: &'a Schedule,
    readings: &'a [MarkerReadings],
    surveyed: &'a [Surveyed],
    wanted: Option<&'a str>,
    branch: Option<&'a str>,
}

impl Rollback<'_> {
    /// The playbooks and inventory of that release, under today's keys, rules and waves.
    async fn schedule(&self, session: &mut Session) -> Result<Schedule> {
        let targets = self.targets(session).await?;
        let entry = &targets[0].1;
        if self.wanted.is_none() && releases::is_under_way(self.readings) {
            session.log.warn("the last rollback is not known to have reached every host, so this one goes on with it. To go further back, use `--to`.");
        }
        if let Some((other, its)) = targets.iter().find(|(_, its)| its.commit != entry.commit) {
            return Err(Error::usage(format!(
                "`{}` goes back to `{}`, and `{other}` to `{}`. Name the release with `--to`, or one playbook at a time, as in `playgate rollback {other}`.",
                targets[0].0,
                releases::name(entry),
                releases::name(its)
            )));
        }
        let today = &self.today.project;
        let (mut old, commit) = match &entry.commit {
            Some(commit) => {
                let commit = session.git()?.in_history(commit, self.branch).await?;
                (project_at(session, today, &commit).await?, Some(commit))
            }
            None => (today.clone(), None),
        };
        keep_todays_rules(&mut old, today);
        let mut units = Vec::new();
        for unit in self.today.units.iter().filter(|unit| !unit.is_check_or_undo()) {
            let target = targets.iter().find(|(id, _)| *id == unit.owner).map(|(_, entry)| entry);
            if units.iter().any(|known: &select::Unit| known.owner == unit.owner)
                || (target.is_none() && unit.playbook.has_release_marker())
            {
                continue;
            }
            let Some(mut playbook) = old.playbooks.get(unit.owner.as_str()).cloned() else {
                session
                    .log
                    .warn(format!("`{}` was no playbook of that release, and is left as it is.", unit.owner));
                continue;
            };
            if let Some(target) = target {
                let bundle = self.bundle(session, &old, &unit.owner, &playbook, target).await?;
                pin(session, &old, &unit.owner, &mut playbook, &Entry { bundle, ..target.clone() })?;
            }
            let own = &unit.playbook;
            (playbook.release_marker, playbook.release_marker_dir) =
                (own.release_marker, own.release_marker_dir.clone());
            // The check is the release's own, since it knows what that release should answer.
            let check = playbook.rollout.take().and_then(|rollout| rollout.value.check);
            playbook.rollout = own.rollout.clone();
            playbook.rollout.iter_mut().for_each(|rollout| rollout.value.check = check.clone());
            units.extend(select::Unit::unattended(&vec![(&unit.owner, &playbook)])?);
        }
        if !units.iter().any(|unit| targets.iter().any(|(id, _)| *id == unit.owner)) {
            return Err(Error::cannot_run(format!(
                "`{}` has no playbook {}. Name a later release with `--to`.",
                releases::name(entry),
                names(targets.iter().map(|(id, _)| id))
            )));
        }
        let version = match (releases::version(self.readings, entry), &commit) {
            (Some(version), _) => Some(version.clone()),
            (None, Some(commit)) => session.git()?.name(commit).await?,
            (None, None) => None,
        };
        let version = version.unwrap_or_else(|| short_commit(entry.identity()).into());
        let undoes = releases::leaving(self.readings);
        let release = Entry { version, commit, rollback: true, undoes, ..self.today.release.clone() };
        let mut schedule = Schedule {
            kind: RunKind::Rollback,
            release,
            ..Schedule::new(self.today.mode, &old, units, self.today.filter.clone())
        };
        let owners: IndexSet<String> = schedule.units.iter().map(|unit| unit.owner.clone()).collect();
        let providers: IndexSet<String> =
            schedule.units.iter().flat_map(|unit| unit.playbook.providers()).collect();
        if !providers.is_subset(&owners) {
            return Err(Error::usage(format!(
                "the outputs of {} are needed, so that would be applied as it was then too. If you mean that, run `playgate rollback {}`.",
                names(providers.difference(&owners)),
                Vec::from_iter(providers.union(&owners).map(String::as_str)).join(" ")
            )));
        }
        self.keep_to_todays_hosts(session, &mut schedule).await?;
        Ok(schedule)
    }

    /// Each playbook that goes back, with its release; at least one.
    async fn targets(&self, session: &mut Session) -> Result<Vec<(String, Entry)>> {
        let found = match self.wanted {
            Some(wanted) => releases::called(self.readings, wanted),
            None => releases::previous(self.readings),
        };
        let found = found.map_err(|why| Error::cannot_run(format!("cannot roll back: {why}")))?;
        let mut found: Vec<(String, Entry)> =
            found.into_iter().map(|(id, entry)| (id.clone(), entry.clone())).collect();
        let Some(wanted) = self.wanted else { return Ok(found) };
        // A tag means what git says, whatever a host calls by its name.
        if let Ok(mut git) = session.git() {
            let named = found.iter().find(|(_, entry)| entry.version == wanted);
            let named = named.and_then(|(_, entry)| entry.commit.clone());
            if let Some(commit) = git.find(wanted, self.branch).await?.or(named) {
                found.retain(|(_, entry)| entry.commit.as_ref() == Some(&commit));
                let version = git.name(&commit).await?.unwrap_or_else(|| wanted.into());
                let entry = Entry { version, commit: Some(commit), ..Entry::default() };
                // A release that did not change a playbook's bundle is not in its markers.
                for one in self.readings {
                    if found.iter().all(|(id, _)| *id != one.playbook) {
                        found.push((one.playbook.clone(), entry.clone()));
                    }
                }
            }
        }
        if found.is_empty() {
            let known = releases::known(self.readings);
            return Err(Error::usage(format!(
                "`{wanted}` is no release, tag or commit. The hosts know: {known}."
            )));
        }
        Ok(found)
    }

    /// The digest to go back to, unless the commit holds the archive or its checksum.
    async fn bundle(
        &self,
        session: &mut Session,
        old: &Project,
        id: &str,
        playbook: &Playbook,
        target: &Entry,
    ) -> Result<Option<String>> {
        let loose = |path: &&String| {
            let checkout = session.supervisor.dir().canonicalize().unwrap_or_default();
            !old.resolve(path).canonicalize().is_ok_and(|real| real.starts_with(checkout))
        };
        let unpinned = playbook.bundle.as_ref().filter(|source| source.sha256.is_none());
        let (None, Some(commit), Some(path)) =
            (&target.bundle, &target.commit, unpinned.and_then(|source| source.path.as_ref()).filter(loose))
        else {
            return Ok(target.bundle.clone());
        };
        let mut digests = BTreeSet::new();
        for readings in self.readings.iter().filter(|one| one.playbook == id) {
            digests = readings.bundles_of(commit);
            // A release that leaves the bundle as it was makes no entry, so the one before it counts.
            for earlier in readings.unbroken_history() {
                if digests.is_empty() && session.git()?.is_ancestor(earlier, commit).await? {
                    digests = readings.bundles_of(earlier);
                }
            }
        }
        match Vec::from_iter(digests)[..] {
            [digest] => Ok(Some(digest.clone())),
            _ => Err(Error::cannot_run(format!(
                "cannot roll `{id}` back to `{}`: `{path}` is not in git, and the markers name no single bundle of that commit. Find the digest with `playgate status --json`, run `playgate rollback {id} --to DIGEST`, and name any other playbooks in a rollback of their own.",
                releases::name(target)
            ))),
        }
    }

    /// Spares the hosts that have left or moved since that release. Their address may be another machine's by now.
    async fn keep_to_todays_hosts(&self, session: &mut Session, schedule: &mut Schedule) -> Result<()> {
        let (ready, surveyed) = engine::look_at_endpoints(session, schedule).await?;
        let today: BTreeSet<&String> = self.surveyed.iter().flat_map(|one| &one.inventory.hosts).collect();
        for ((unit, seen), one) in schedule.units.iter_mut().zip(&ready.units).zip(&surveyed) {
            let now = self.today.units.iter().zip(self.surveyed).find(|(own, _)| own.id == unit.id);
            let Some((_, now)) = now.filter(|_| seen.awaits.is_none()) else { continue };
            let targets = select::targets(&ready, seen, one);
            let hosts = waves::members(one, &targets);
            let gone: Vec<&String> =
                hosts.iter().filter(|host| !today.contains(host) && !one.is_control_node(host)).collect();
            let moved = one.moved(&hosts, now);
            let marked =
                self.readings.iter().filter(|one| one.playbook == unit.id).flat_map(|one| one.hosts.keys());
            let new: Vec<&String> = marked.filter(|host| !hosts.contains(host)).collect();
            for (hosts, what) in [
                (&gone, "has left the inventory since that release"),
                (&moved, "had another address in that release"),
                (&new, "was no host of that release"),
            ] {
                if !hosts.is_empty() {
                    session.log.warn(format!("`{}` {what}, and is left as it is.", ranges::summary(hosts)));
                }
            }
            let spared: BTreeSet<&String> = gone.into_iter().chain(moved).collect();
            if !spared.is_empty() && spared.len() == hosts.len() {
                return Err(Error::cannot_run(format!(
                    "cannot roll `{}` back: all the hosts that it had then have left or moved. Revert the change, keep today's inventory, and apply that.",
                    unit.id
                )));
            }
            if !spared.is_empty() {
                unit.hosts = unit.hosts.only(targets.hosts().difference(&spared).copied(), &one.inventory);
            }
        }
        Ok(())
    }
}

/// Checks out the project at that commit. Anything of today's in it could bring the bad release along, so it warns.
async fn project_at(session: &mut Session, today: &Project, commit: &str) -> Result<Project> {
    let Checkout { project, stand_in, untracked } =
        base::check_out(session, today, commit, "rollback", false).await?;
    let (config, commit) = (&today.config_name, short_commit(commit));
    match stand_in {
        Some(StandIn::Unusable(error)) => {
            return Err(Error::cannot_run(format!(
                "cannot roll back to `{commit}`, whose {config} does not serve. Revert the change and apply that, or name a later release with `--to`.\n{}",
                error.message
            )));
        }
        Some(StandIn::NoConfig) => {
            session.log.warn(format!("`{commit}` has no {config}, so today's is used, with its variables."))
        }
        None => {}
    }
    let repository = &session.log.repository;
    let bundles = project.playbooks.values().filter_map(|playbook| playbook.bundle.as_ref()?.path.as_ref());
    let known = Vec::from_iter(
        bundles.map(|path| today.resolve(path)).chain([&session.cache, &session.out].map(Clone::clone)),
    );
    let loose = untracked.iter().filter(|path| {
        !known.iter().any(|own| repository.join(path).starts_with(own)) && !path.ends_with("__pycache__")
    });
    let loose = Vec::from_iter(loose.map(|path| path.to_string_lossy()));
    if !loose.is_empty() {
        session.log.warn(format!("git does not track {}, so the rollback has today's.", names(loose)));
    }
    Ok(project)
}

fn keep_todays_rules(old: &mut Project, today: &Project) {
    let file::Settings { ssh, vault_password, isolate, pass_env, .. } = today.settings.clone();
    old.settings = file::Settings { ssh, vault_password, isolate, pass_env, ..old.settings.clone() };
    (old.gate, old.report) = (today.gate.clone(), today.report.clone());
}

/// Pins the bundle that a marker names, if the config or an earlier apply vouches for it.
fn pin(session: &Session, old: &Project, id: &str, playbook: &mut Playbook, target: &Entry) -> Result<()> {
    let refuse = |why: &str| {
        Err(Error::cannot_run(format!("cannot roll `{id}` back to `{}`: {why}", releases::name(target))))
    };
    match (&mut playbook.bundle, &target.bundle) {
        (None, Some(_)) => {
            refuse("a marker names a bundle, and the config has none. Name a commit with `--to`.")
        }
        (_, None) if target.commit.is_none() => {
            refuse("it was applied from no commit. Name one with `--to`.")
        }
        (Some(source), Some(digest)) => {
            let at_path =
                || bundle::digest(&mut std::fs::File::open(old.resolve(source.path.as_ref()?)).ok()?).ok();
            let vouched = source.sha256.as_ref().map(|own| own.0.clone()).or_else(at_path);
            if vouched.as_ref() != Some(digest) && !workspace::was_applied(session, id, digest) {
                return refuse(&format!(
                    "neither its config nor the cache of applied bundles has {}. Pin `sha256`, or keep `.playgate/bundles` between jobs; in CI, only what was applied with today's key counts.",
                    names([digest])
                ));
            }
            source.value.sha256 = Some(Sha256(digest.clone()));
            Ok(())
        }
        _ => Ok(()),
    }
}
