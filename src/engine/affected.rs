//! Narrows a schedule to the hosts that a request reaches, or to those that are due an apply.

use std::collections::BTreeSet;
use std::path::PathBuf;

use indexmap::IndexSet;

use super::texts;
use crate::select::affected::{Reach, Tree};
use crate::select::{self, Affected, Changed, LastApply, Schedule, Surveyed, Unit};
use crate::text::count;

const MAX_REASONS: usize = 5;

/// Returns what the report says of it, and whether a record could narrow it further.
pub fn narrow(schedule: &mut Schedule, surveyed: &[Surveyed], affected: &Affected) -> (String, bool) {
    let all = count(select::all_hosts(schedule, surveyed).len(), "host");
    let (changes, what) = match affected {
        Affected::Settled(text) => return (text.clone(), false),
        Affected::By(changed) => {
            (vec![changed], format!("what {} can reach", count(changed.files.len(), "changed file")))
        }
        Affected::Since(applies) => (
            applies.iter().map(|last| &last.changed).collect(),
            "what is due since the last good apply".into(),
        ),
    };
    let mut notes = Notes::default();
    match opaque(schedule).filter(|_| !matches!(affected, Affected::By(changed) if changed.files.is_empty()))
    {
        Some(why) => _ = notes.widened.insert(why),
        None => {
            let tracked = changes.first().map_or(&[][..], |changed| &changed.tracked);
            let hosts = with_the_tree(schedule, surveyed, tracked, |tree| match affected {
                Affected::Since(applies) => due(tree, schedule, surveyed, applies, &mut notes),
                _ => reached(tree, changes[0], &mut notes),
            });
            for (unit, hosts) in schedule.units.iter_mut().zip(hosts) {
                match hosts {
                    Some(hosts) if hosts.is_empty() => unit.hosts = unit.hosts.none(),
                    Some(hosts) => unit.hosts = unit.hosts.keep(&hosts),
                    None => {}
                }
            }
        }
    }
    let reasons = &notes.widened;
    let more = (reasons.len() > MAX_REASONS).then(|| format!("and {} more", reasons.len() - MAX_REASONS));
    let listed = Vec::from_iter(reasons.iter().take(MAX_REASONS).cloned().chain(more)).join("; ");
    let text = format!(
        "Only {what}: {} of {all}.{}{}",
        select::all_hosts(schedule, surveyed).len(),
        if listed.is_empty() { listed } else { format!(" Widened, because {listed}.") },
        if notes.is_narrowed { " The record of the hosts narrowed it." } else { "" }
    );
    (text, notes.may_be_narrower)
}

#[derive(Default)]
struct Notes {
    widened: IndexSet<String>,
    /// The record has made a reason to widen needless.
    is_narrowed: bool,
    may_be_narrower: bool,
}

/// For each unit, its hosts; `None` for all of them.
type Hosts = Vec<Option<BTreeSet<String>>>;

/// The survey cannot say what a bundle is made from, or what one playbook hands to the next.
fn opaque(schedule: &Schedule) -> Option<String> {
    let project = &schedule.project;
    let is_opaque = |unit: &&Unit| {
        schedule.is_chained(unit) || unit.playbook.bundle.is_some() || unit.takes_from_elsewhere(project)
    };
    let unit = schedule.units.iter().find(is_opaque)?;
    Some(format!(
        "`{}` comes from a bundle, or is part of a chain, in `{}:{}`",
        unit.owner, project.config_name, unit.playbook.path.line
    ))
}

fn reached(tree: &Tree, changed: &Changed, notes: &mut Notes) -> Hosts {
    let Reach { mut hosts, reasons } = tree.reach(&changed.files);
    let Some(recorded) = changed.reached.as_ref().filter(|_| !reasons.is_empty()) else {
        notes.may_be_narrower |= !reasons.is_empty();
        notes.widened.extend(reasons);
        return hosts;
    };
    let mut is_narrower = false;
    for ((id, ..), own) in tree.playbooks.iter().zip(&mut hosts) {
        if let (None, Some(Some(theirs))) = (&own, recorded.get(*id)) {
            (*own, is_narrower) = (Some(theirs.clone()), true);
        }
    }
    notes.is_narrowed |= is_narrower;
    notes.widened.extend(reasons.into_iter().filter(|_| !is_narrower));
    hosts
}

fn due(
    tree: &Tree,
    schedule: &Schedule,
    surveyed: &[Surveyed],
    applies: &[LastApply],
    notes: &mut Notes,
) -> Hosts {
    let reaches = Vec::from_iter(applies.iter().map(|last| reached(tree, &last.changed, notes)));
    let mut unknown = BTreeSet::new();
    let of_unit = |(at, (unit, one)): (usize, (&Unit, &Surveyed))| {
        if unit.playbook.has_release_marker() {
            let place = format!("{}:{}", schedule.project.config_name, unit.playbook.path.line);
            notes.widened.insert(format!("`{}` marks each release on its hosts, in `{place}`", unit.owner));
            return None;
        }
        let (targets, surroundings) = (select::targets(schedule, unit, one), one.surroundings(unit));
        let is_due = |host: &&String| {
            let key = (unit.id.clone(), (*host).clone());
            match applies.iter().zip(&reaches).find(|(last, _)| last.hosts.get(&key) == Some(&surroundings)) {
                Some((_, reach)) => reach[at].as_ref().is_none_or(|hosts| hosts.contains(*host)),
                None => {
                    unknown.insert((*host).clone());
                    true
                }
            }
        };
        let all = targets.hosts();
        let due = BTreeSet::from_iter(all.iter().copied().filter(is_due).cloned());
        if due.len() == all.len() {
            return None;
        }
        tree.with_dependants(at, due).map_err(|why| notes.widened.insert(why)).ok()
    };
    let hosts = schedule.units.iter().zip(surveyed).enumerate().map(of_unit).collect();
    if !unknown.is_empty() {
        let hosts = crate::text::ranges::summary(&Vec::from_iter(unknown));
        notes
            .widened
            .insert(format!("the record knows of no good apply on `{hosts}` with today's groups and roles"));
    }
    hosts
}

fn with_the_tree<T>(
    schedule: &Schedule,
    surveyed: &[Surveyed],
    tracked: &[PathBuf],
    look: impl FnOnce(&Tree) -> T,
) -> T {
    let project = &schedule.project;
    let real = |path: &str| project.resolve(path).canonicalize().unwrap_or_default();
    let planned = |id: &str| schedule.units.iter().any(|unit| unit.owner == id);
    let roles: BTreeSet<&PathBuf> =
        surveyed.iter().flat_map(|one| &one.outline.plays).flat_map(|play| &play.roles).collect();
    let sources = surveyed.iter().flat_map(|one| &one.inventory.sources);
    let playbooks = schedule.units.iter().map(|unit| real(&unit.playbook.path));
    // Variables that the job has fetched or generated are read like any others.
    let beside = |path: PathBuf| ["group_vars", "host_vars"].map(|folder| path.with_file_name(folder));
    let variables = sources.clone().cloned().chain(playbooks).flat_map(beside);
    let own = tracked.iter().filter(|path| path.starts_with(&project.root));
    let loaded = surveyed.iter().flat_map(|one| &one.outline.plays).flat_map(|play| &play.files);
    let named =
        schedule.units.iter().flat_map(|unit| unit.playbook.vars_files.iter().flat_map(|files| files.iter()));
    let extra_variables: Vec<PathBuf> = named.map(|file| real(file)).chain([project.config_file()]).collect();
    let plain_vaults: Vec<PathBuf> =
        surveyed.iter().flat_map(|one| one.inventory.plain_vaults.clone()).collect();
    let texts = texts::read(
        own.chain(roles).chain(sources).chain(loaded).chain(&extra_variables).cloned().chain(variables),
        &plain_vaults,
    );
    let tree = Tree {
        root: &project.root,
        texts: &texts,
        extra_variables,
        playbooks: schedule
            .units
            .iter()
            .zip(surveyed)
            .map(|(unit, one)| (unit.id.as_str(), real(&unit.playbook.path), one))
            .collect(),
        others: project
            .playbooks
            .iter()
            .filter(|(id, playbook)| !planned(&id.0) && playbook.steps.is_none())
            .map(|(_, playbook)| real(&playbook.path))
            .collect(),
    };
    look(&tree)
}
