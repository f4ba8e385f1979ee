//! The schedule of a try: the request's files, under the default branch's config.

use crate::ansible::Session;
use crate::engine::{self, base};
use crate::error::Result;
use crate::model::release::Entry;
use crate::policy::decision::refused;
use crate::select::{self, Schedule, waves};
use crate::text::{ranges, short_commit};

pub async fn schedule(
    session: &mut Session,
    today: &Schedule,
    request: u64,
    commit: &str,
) -> Result<Schedule> {
    session.git()?.fetch_request(request, commit).await?;
    let project = base::with_files_of(session, &today.project, commit).await?;
    let version = format!("request-{request}-{}", short_commit(commit));
    let release = Entry { version, commit: Some(commit.into()), ..today.release.clone() };
    let mut schedule = Schedule { project, release, ..today.clone() };

    // The request may edit the inventory, and must not lead the try out of its environment by that.
    let (_, known) = engine::look_at_endpoints(session, today).await?;
    let (ready, surveyed) = engine::look_at_endpoints(session, &schedule).await?;
    for (at, unit) in
        schedule.units.iter_mut().enumerate().filter(|(at, _)| ready.units[*at].awaits.is_none())
    {
        let (own, known, targets) =
            (&surveyed[at], &known[at], select::targets(&ready, &ready.units[at], &surveyed[at]));
        let moved = own.moved(&own.inventory.hosts, known);
        let is_foreign = |host: &&String| {
            !own.is_control_node(host) && (!known.inventory.hosts.contains(host) || moved.contains(host))
        };
        let members = waves::members(own, &targets);
        let foreign = Vec::from_iter(members.iter().filter(is_foreign));
        if foreign.is_empty() {
            continue;
        }
        let text = format!(
            "`{}` is not in this environment on the default branch, or has another address there",
            ranges::summary(&foreign)
        );
        if foreign.len() == members.len() {
            return Err(refused(format!("{text}. Merge the change to the inventory by itself first.")));
        }
        session.log.warn(format!("{text}, and is left alone."));
        unit.hosts =
            unit.hosts.only(targets.hosts().into_iter().filter(|host| !is_foreign(host)), &own.inventory);
    }
    Ok(schedule)
}
