//! What a playbook comes to that did nothing.

use std::collections::BTreeSet;

use crate::ansible::PlaybookRun;
use crate::model::report::{Host, Playbook, Status};
use crate::results::tally::{Tally, Work};
use crate::select::Unit;
use crate::text::names;

/// The verdict on a playbook that ended well, if it did nothing.
pub fn judge(tally: &Tally, run: PlaybookRun<'_>, playbook: &Playbook) -> Option<Playbook> {
    let PlaybookRun { schedule, unit, surveyed, .. } = run;
    let (typed, chosen) = (&schedule.filter, unit.tags(&schedule.filter));
    let needed = match (tally.tagged, chosen.skip_tags.is_empty()) {
        (true, _) => Work::Chosen,
        (false, false) => Work::Always,
        (false, true) => Work::Facts,
    };
    // A play on the control node always finds its host, and must not stand in for the fleet.
    let unlimited = typed.limit.is_none() && unit.hosts.is_all();
    // A sample, a shard, a wave or a limit cannot have taken away a fleet that the plays never had.
    let never_had_one = surveyed.has_no_fleet()
        && !surveyed.is_limited_to_the_control_node(schedule)
        && surveyed.outline.plays.iter().all(|play| play.hosts.is_some() && !play.adds_hosts);
    let wants_a_fleet = (unlimited || never_had_one) && !unit.playbook.allow_empty;
    let no_fleet = playbook.hosts.iter().all(|host| surveyed.is_control_node(&host.name));
    if playbook.hosts.is_empty() || (wants_a_fleet && no_fleet && !tally.unmatched.is_empty()) {
        Some(empty(unit, &format!("no host matched {}", names(&tally.unmatched))))
    } else if tally.work >= needed {
        None
    } else if typed.tags.is_empty() && typed.skip_tags.is_empty() {
        Some(empty(unit, "no task ran"))
    } else {
        Some(because(Status::Skipped, "the tags given select none of its tasks."))
    }
}

pub fn empty(unit: &Unit, what: &str) -> Playbook {
    match unit.playbook.allow_empty {
        true => because(Status::Skipped, &format!("{what}, which `allow_empty` allows.")),
        false => because(
            Status::Failed,
            &format!("{what}. Check the inventory and the playbook, or set `allow_empty: true`."),
        ),
    }
}

pub fn because(status: Status, reason: &str) -> Playbook {
    Playbook { status, reason: Some(reason.into()), ..Playbook::default() }
}

pub fn not_started(hosts: BTreeSet<&String>, why: &str) -> Playbook {
    let hosts = hosts.into_iter().map(|name| Host { name: name.clone(), ..Host::default() }).collect();
    Playbook { hosts, ..because(Status::Skipped, &format!("not run, because {why}.")) }
}

pub fn unknown(lack: &str) -> Playbook {
    Playbook {
        unknown_until_apply: crate::model::report::Unknown::Whole(true),
        ..because(Status::Skipped, &format!("unknown until apply, because {lack}."))
    }
}

/// The result of a playbook that could not be started, in a run that has begun.
pub fn refused(why: &str) -> Playbook {
    let (reason, error) =
        why.split_once('\n').map_or((why, None), |(first, rest)| (first, Some(rest.into())));
    Playbook { error, ..because(Status::Failed, reason) }
}
