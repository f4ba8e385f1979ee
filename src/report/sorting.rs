//! Sorts the things that change by whose change each is.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::report::{Action, Change, Comparison, Gist, Host, Playbook, Report, Thing, Whose};
use crate::results::fold::{particular, split};

/// A diff of up to so many lines is shown before the first fold, up to so many lines and diffs in all.
const SMALL: usize = 20;
const OPEN_LINES: usize = 45;
const OPEN_DIFFS: usize = 5;

#[derive(Default)]
pub struct Sorted {
    pub certain: BTreeMap<Whose, Vec<Gist>>,
    /// Of tasks that the plan could not preview, where that is risky or may be the request's doing.
    pub unseen: Vec<Gist>,
    /// The others, of tasks that are unknown until apply.
    pub unknown: Vec<Gist>,
}

pub fn playbooks(report: &Report) -> impl Iterator<Item = &Playbook> {
    report.playbooks.iter().filter(|playbook| playbook.hook.is_none())
}

pub fn sorted(report: &Report) -> Sorted {
    let mut all = Sorted::default();
    for playbook in playbooks(report) {
        let hosts: HashMap<&String, &Host> = playbook.hosts.iter().map(|host| (&host.name, host)).collect();
        let name_on = |name: &str, host: &String| hosts.get(host).map(|host| particular(name, host));
        // By task and host, and by path or item where there is one.
        let mut known: HashMap<(&String, &String, Option<String>), Whose> = HashMap::new();
        for change in &playbook.changes {
            for host in &change.hosts {
                let names =
                    [&change.path, &change.item].into_iter().flatten().map(|name| name_on(name, host));
                for name in names.chain([None]) {
                    let whose = known.entry((&change.source.task, host, name)).or_insert(change.whose());
                    *whose = change.whose().min(*whose);
                }
            }
        }
        let unknown =
            HashSet::<_>::from_iter(playbook.unknown_until_apply.tasks().iter().map(|one| &one.source.task));
        let by_record = playbook.compared_with == Some(Comparison::Record);
        let drifted = playbook.changes.iter().filter(|change| by_record && change.whose() == Whose::Drift);
        let drifted = HashSet::<_>::from_iter(drifted.flat_map(|change| &change.hosts));
        for gist in &playbook.overview {
            let task = &gist.sort.task;
            let is_a_handler = playbook.handlers.iter().any(|one| one.source.task == *task);
            let whose = |host: &String| {
                let own = known.get(&(task, host, name_on(&gist.name, host)));
                // One that the request notifies has a change of its own.
                let notified = (is_a_handler && drifted.contains(host)).then_some(Whose::Drift);
                own.or(known.get(&(task, host, None))).copied().or(notified)
            };
            for (whose, hosts) in split(&gist.hosts, whose) {
                // The record has seen that the request leaves such a task as it was.
                let may_be_own = !by_record && !matches!(gist.sort.kind, Thing::Commands | Thing::Other);
                let list = match (gist.sort.unseen, whose) {
                    (false, _) => all.certain.entry(whose.unwrap_or(Whose::Own)).or_default(),
                    (true, Some(Whose::Own)) if by_record => continue,
                    (true, Some(Whose::Drift)) if by_record => all.certain.entry(Whose::Drift).or_default(),
                    _ if report.run.drift => continue,
                    _ if gist.sort.is_risky() => &mut all.unseen,
                    _ if unknown.contains(task) => &mut all.unknown,
                    _ if may_be_own => &mut all.unseen,
                    _ => continue,
                };
                list.push(Gist { hosts, ..gist.clone() });
            }
        }
    }
    all
}

/// The request's small diffs, less those that would only repeat a line of the overview.
pub fn open_diffs(report: &Report) -> Vec<&Change> {
    let (mut open, mut lines) = (Vec::new(), 0);
    for playbook in playbooks(report).filter(|_| report.is_plan()) {
        let by_name =
            |gist: &&Gist| matches!(gist.sort.kind, Thing::Packages | Thing::Services | Thing::Reboots);
        let told = playbook.overview.iter().filter(by_name).map(|gist| &gist.sort.task);
        let told = HashSet::<_>::from_iter(told.chain(playbook.handlers.iter().map(|one| &one.source.task)));
        for change in playbook.changes.iter().filter(|one| one.whose() == Whose::Own) {
            let Some(diff) = &change.diff else { continue };
            let says_it_all = |gist: &Gist| {
                let is_the_removal = gist.sort.action == Action::Remove
                    && diff.lines().all(|line| line.trim_start_matches(['-', '+']).starts_with("state: "));
                gist.sort.is_risky()
                    && gist.sort.task == change.source.task
                    && (is_the_removal || gist.name.ends_with(&diff.trim_end().replace(": ", " ")))
            };
            let is_news = || {
                (diff.contains('→') || !told.contains(&change.source.task))
                    && !playbook.overview.iter().any(says_it_all)
            };
            let length = diff.lines().count();
            let is_small = length <= SMALL && diff.len() <= 200 * SMALL;
            if is_small && lines + length <= OPEN_LINES && open.len() < OPEN_DIFFS && is_news() {
                lines += length;
                open.push(change);
            }
        }
    }
    open
}
