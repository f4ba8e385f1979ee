//! `playgate status`: which release is where, and which request holds an environment.

use indexmap::IndexMap;
use serde::Serialize;

use crate::ansible::InspectMode;
use crate::config::{Config, Project};
use crate::engine::release_markers;
use crate::error::{Error, Result, exit};
use crate::forge::Api;
use crate::forge::try_hold::{self, TryHold};
use crate::model::intent::RunKind;
use crate::model::release::{Entry, ReleaseMarker};
use crate::model::report::Mode;
use crate::policy::decision::{self, Asked};
use crate::select::releases::{self, MarkerReadings};
use crate::select::{Schedule, playbooks};
use crate::system::colour::{BOLD, GREEN, RED};
use crate::text::{ranges, short_commit};
use crate::workflow::invocation::Invocation;

/// `--json`. Scripts read it: add fields, never rename or remove one.
#[derive(Serialize)]
struct Status<'a> {
    schema: u32,
    environment: Option<&'a String>,
    agree: bool,
    playbooks: Vec<Fleet<'a>>,
    /// Null if the forge could not be asked.
    holds: Option<Vec<TryHold>>,
}

#[derive(Serialize)]
struct Fleet<'a> {
    id: &'a String,
    agree: bool,
    hosts: Vec<Host<'a>>,
}

#[derive(Serialize)]
struct Host<'a> {
    name: &'a String,
    current: Option<&'a Entry>,
    unfinished: Option<&'a Entry>,
    history: &'a [Entry],
    error: Option<&'a String>,
}

pub async fn run(invocation: &Invocation, ids: &[String], json: bool) -> Result<u8> {
    let (config, asked) = (invocation.config()?, &Asked::For(RunKind::Rollback.in_mode(Mode::Plan)));
    let holds = holds(invocation, &config).await;
    if !json {
        show_holds(invocation, &config, &holds);
    }
    let has_release_markers = config.projects().iter().any(Project::has_release_markers);
    if !has_release_markers && ids.is_empty() && !config.open_to_tries().is_empty() {
        let holds = Some(holds.map_err(Error::cannot_run)?);
        let status = Status { schema: 1, environment: None, agree: true, playbooks: Vec::new(), holds };
        return if json { super::print_json(&status) } else { Ok(0) };
    }
    let projects =
        decision::projects(&config, invocation.flags.env.as_deref(), asked, invocation.ci.as_ref())?;
    let project = projects.first().ok_or_else(|| Error::usage(decision::no_environment(&config)))?;
    let chosen = playbooks::with_release_markers(project, ids, true)?;
    let schedule = Schedule::of_release_markers(Mode::Plan, project, &chosen, invocation.filter()?);
    let key = invocation.decide(asked, ids, project)?.key()?;
    let mut session = invocation.session(&config, project)?;
    session.log.quiet = true;
    let read = async {
        invocation.connect(&mut session, &schedule, key.as_ref()).await?;
        release_markers::read(&mut session, &schedule, InspectMode::Look).await
    };
    let read = read.await;
    session.supervisor.finish().await;
    let (all, _) = read?;
    let agree = all.iter().all(MarkerReadings::agree);
    if json {
        let playbooks = all.iter().map(fleet).collect();
        let (environment, holds) = (project.environment.as_ref(), holds.ok());
        super::print_json(&Status { schema: 1, environment, agree, playbooks, holds })?;
    } else {
        all.iter().for_each(|one| show(invocation, one));
    }
    Ok(if agree { 0 } else { exit::FAILED })
}

/// The holds that tries have on the environments, or why they are not known.
async fn holds(invocation: &Invocation, config: &Config) -> std::result::Result<Vec<TryHold>, String> {
    let (open, remote) = (config.open_to_tries(), invocation.remote(None));
    if open.is_empty() {
        return Ok(Vec::new());
    }
    let forge = invocation
        .forge(open.first())
        .or_else(|| remote.as_ref().map(|(ci, env)| invocation.forge_client(ci, env)));
    let forge =
        forge.ok_or("the holds are on the forge, and no remote of this repository says which that is.")?;
    // On a laptop the token is a person's, and the issues are the jobs'.
    let all = async |api: &dyn Api| {
        try_hold::all(api, &if invocation.ci.is_some() { api.me().await? } else { String::new() }).await
    };
    let all = forge.ask(all).await.map_err(|fault| {
        format!("the forge could not be asked for the holds: {}. Set `PLAYGATE_TOKEN` to a token that may read issues.", forge.explain(&fault))
    })?;
    Ok(open
        .iter()
        .filter_map(|project| all.iter().find(|hold| Some(&hold.environment) == project.environment.as_ref()))
        .cloned()
        .collect())
}

fn show_holds(invocation: &Invocation, config: &Config, holds: &std::result::Result<Vec<TryHold>, String>) {
    for name in config.open_to_tries().into_iter().filter_map(|project| project.environment) {
        let text = match holds.as_ref().map(|all| all.iter().find(|hold| hold.environment == name)) {
            Ok(Some(hold)) => format!("{hold}, at `{}`.", short_commit(&hold.commit)),
            Ok(None) => format!("`{name}` is free."),
            Err(why) => format!("`{name}` may be held: {why}"),
        };
        invocation.console.say(&text, None);
    }
}

fn fleet<'a>(readings: &'a MarkerReadings) -> Fleet<'a> {
    let host = |(name, marker): (&'a String, &'a std::result::Result<ReleaseMarker, String>)| {
        let known = marker.as_ref().ok();
        Host {
            name,
            current: known.and_then(|marker| marker.current.as_ref()),
            unfinished: known.and_then(|marker| marker.unfinished.as_ref()),
            history: known.map_or(&[], |marker| &marker.history),
            error: marker.as_ref().err(),
        }
    };
    Fleet {
        id: &readings.playbook,
        agree: readings.agree(),
        hosts: readings.hosts.iter().map(host).collect(),
    }
}

fn show(invocation: &Invocation, readings: &MarkerReadings) {
    let applied = |entry: &Entry| {
        let (actor, link) =
            (entry.actor.as_deref().unwrap_or("someone"), entry.job_url.as_deref().unwrap_or_default());
        let verb = if entry.rollback { "rolled back to" } else { "applied" };
        let minute: String = entry.time.replace('T', " ").chars().take(16).collect();
        format!("{}, {verb} {minute} UTC by {actor} {link}", releases::name(entry)).trim_end().to_owned()
    };
    let mut rows: IndexMap<String, Vec<&String>> = IndexMap::new();
    for (host, marker) in &readings.hosts {
        let text = match marker {
            Err(why) => format!("unknown: {why}"),
            Ok(ReleaseMarker { unfinished: Some(begun), current, .. }) => {
                let before = current.as_ref().map_or("no release".into(), releases::name);
                format!("{} was begun and NOT FINISHED, on top of {before}", releases::name(begun))
            }
            Ok(marker) => marker.current.as_ref().map_or("no release".into(), applied),
        };
        rows.entry(text).or_default().push(host);
    }
    invocation.console.say(&readings.playbook, Some(BOLD));
    let rows: Vec<(String, String)> = rows
        .into_iter()
        .map(|(text, hosts)| (format!("{} ({})", ranges::summary(&hosts), hosts.len()), text))
        .collect();
    let width = rows.iter().map(|(hosts, _)| hosts.chars().count()).max().unwrap_or(0);
    rows.iter().for_each(|(hosts, text)| invocation.console.say(&format!("  {hosts:width$}  {text}"), None));
    match readings.agree() {
        true => invocation.console.say("  The hosts agree.", Some(GREEN)),
        false => invocation.console.say("  The hosts do not agree on a release.", Some(RED)),
    }
}
