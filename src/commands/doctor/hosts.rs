//! Each key, and with it the login, Python and `become` on each host.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::json;

use super::checklist::Checklist;
use super::environment::Environment;
use crate::ansible::{InspectMode, Session};
use crate::config::Playbook;
use crate::config::file::Tuning;
use crate::engine;
use crate::error::Result;
use crate::model::report::{Failure, HostStatus, Mode};
use crate::policy::keys::{Key, has_plan_key, keys};
use crate::select::{self, Builtin, CliFilter, HostSet, Purpose, Schedule, Surveyed, Unit, Workspace};
use crate::text::{count, names, ranges};

pub async fn check(environment: &Environment<'_>, checks: &mut Checklist) -> Result<()> {
    let (invocation, mut logins, mut warned) = (environment.invocation, Vec::new(), BTreeSet::new());
    let Some(ssh) = environment.project.ssh().filter(|_| !invocation.flags.local_ssh) else {
        return log_in(environment, None, &mut warned, checks).await;
    };
    let (all, request) = (keys(ssh, Mode::Plan), invocation.ci.as_ref().map(|ci| ci.request().is_some()));
    let is_recorded = environment.project.keeps_a_record();
    let plans_without_it = is_recorded || has_plan_key(environment.project);
    for (for_plans, topic) in [(true, "Plan key"), (false, "Apply key")] {
        let own = Vec::from_iter(all.iter().filter(|key| key.for_plans == for_plans));
        let (key, variables) = (
            own.iter().find(|key| key.is_present(&invocation.env)),
            names(own.iter().flat_map(|key| key.variables())),
        );
        match (key, request) {
            _ if own.is_empty() && is_recorded => {}
            _ if own.is_empty() => checks.warn(topic, "There is none, and no record of the hosts is kept, so requests are not planned. Remove `record: false`, or name a key in `ssh.plan_credentials`."),
            (Some(_), Some(true)) if !for_plans && plans_without_it => checks.fail(topic, "This request's job can read it, and so can whoever can push a branch. Protect it, and replace it."),
            (None, Some(true)) if !for_plans => checks.ok(topic, "This request's job cannot read it."),
            (None, Some(is_request)) if is_request == for_plans => checks.fail(topic, &format!("This job has nothing in {variables}. Set one, where this job can read it.")),
            (None, _) => checks.unknown(topic, &format!("Nothing is in {variables} here, so no host was tried with it. Set one, or pass `--local-ssh` to try your own.")),
            (Some(_), _) => {}
        }
        logins.extend(key);
    }
    for key in logins {
        log_in(environment, Some(key), &mut warned, checks).await?;
    }
    Ok(())
}

async fn log_in(
    environment: &Environment<'_>,
    key: Option<&Key>,
    warned: &mut BTreeSet<String>,
    checks: &mut Checklist,
) -> Result<()> {
    let topic = key.map_or("Hosts", |key| if key.for_plans { "Plan key" } else { "Apply key" });
    let mut session = environment.session()?;
    let tried = try_hosts(environment, &mut session, key).await;
    let (users, warnings) =
        (session.access.users(&session.log.redactor), session.access.warnings(environment.project));
    let had_others = session.access.had_other_keys();
    session.supervisor.finish().await;
    for warning in warnings {
        if warned.insert(warning.clone()) {
            checks.warn("SSH", &warning);
        }
    }
    match tried {
        Err(error) if error.is_cancel() => return Err(error),
        Err(error) if checks.faults.contains(&error.message) => {
            checks.unknown(topic, "No host was tried, for the reason above. Fix that first.")
        }
        Ok(Tried { hosts, failures, .. }) if hosts.is_empty() && failures.is_empty() => checks.unknown(
            topic,
            "No host was tried, since no playbook that loads has a remote one. Fix any fault above.",
        ),
        Err(error) => checks.fail(topic, &error.message),
        Ok(Tried { hosts, escalating, failures }) => {
            let failed = BTreeSet::from_iter(failures.iter().flat_map(|failure| &failure.hosts));
            let good = Vec::from_iter(hosts.iter().filter(|host| !failed.contains(host)));
            if !good.is_empty() {
                let escalating = good.iter().filter(|host| escalating.contains(**host)).count();
                let escalation =
                    if escalating > 0 { format!(", and `become` on {escalating}") } else { String::new() };
                let logins = if users.is_empty() {
                    String::new()
                } else {
                    format!(" It logs in as {}.", names(users))
                };
                let text = format!(
                    "The login and Python work on {}{escalation}.{logins}",
                    count(good.len(), "host")
                );
                match had_others {
                    true => checks.unknown(topic, &format!("{text} But ssh's config here has an `IdentityFile`, which may be what let it in. Run this in a job too.")),
                    false => checks.ok(topic, &text),
                }
            }
            failures.iter().for_each(|failure| checks.fail(topic, &explain(failure)));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Tried {
    hosts: BTreeSet<String>,
    escalating: BTreeSet<String>,
    failures: Vec<Failure>,
}

async fn try_hosts(environment: &Environment<'_>, session: &mut Session, key: Option<&Key>) -> Result<Tried> {
    let mut project = environment.project.clone();
    // For one module on each host, a Python that stays costs more than it saves.
    (project.settings.resident_python, project.settings.tuning) =
        (Some(false), project.settings.tuning.filter(|own| *own == Tuning::Off));
    // Their lack has its own line, and many hosts can be tried without them.
    project.settings.retain_secret_vars(|secret| {
        secret.variable().is_none_or(|name| environment.invocation.env.has(name))
    });
    let mut whole = Schedule { filter: environment.invocation.filter()?, ..Schedule::everything(&project) };
    whole.units.retain(|unit| engine::files::missing(&project, unit).is_empty());
    // A laptop has keys that a job has not.
    session.access.offers_no_other_key = environment.invocation.ci.is_none();
    environment.invocation.connect(session, &whole, key).await?;
    let (ready, surveyed) = engine::look(session, &whole, InspectMode::Look).await?;
    let units = visits(&ready, &surveyed);
    let schedule = Schedule { purpose: Purpose::Guard, filter: CliFilter::default(), ..whole.with(units) };
    let mut tried = Tried::default();
    for playbook in engine::run(session, &schedule, &()).await.whole()?.playbooks {
        let escalated = playbook.tasks.iter().filter(|task| task.source.task == BECOME);
        let cells = escalated.flat_map(|task| playbook.hosts.iter().zip(task.results.chars()));
        tried.escalating.extend(cells.filter(|(_, cell)| *cell == 'o').map(|(host, _)| host.name.clone()));
        tried.hosts.extend(
            playbook.hosts.iter().filter(|host| host.status.converged()).map(|host| host.name.clone()),
        );
        if let Some(fault) = playbook.fault().filter(|_| playbook.failures.is_empty()) {
            return Err(crate::error::Error::failed(format!(
                "{fault}\n{}",
                playbook.error.clone().unwrap_or_default()
            )));
        }
        tried.failures.extend(playbook.failures);
    }
    Ok(tried)
}

/// The name of the task in `doctor.yml` that tries `become`.
const BECOME: &str = "become";

/// A unit that runs `doctor.yml`, for each inventory and each user that a play names.
fn visits(ready: &Schedule, surveyed: &[Surveyed]) -> Vec<Unit> {
    type Visit<'a> = (&'a Unit, BTreeMap<String, bool>);
    let mut all: IndexMap<(&Workspace, Option<&String>), Visit> = IndexMap::new();
    for (unit, one) in
        ready.units.iter().zip(surveyed).filter(|(unit, _)| unit.awaits.is_none() && unit.builtin.is_none())
    {
        for (play, hosts) in one.outline.plays.iter().zip(select::targets(ready, unit, one).plays) {
            for host in hosts.into_iter().filter(|host| !one.is_control_node(host)) {
                let (_, known) =
                    all.entry((&unit.workspace, play.user.as_ref())).or_insert((unit, BTreeMap::new()));
                *known.entry(host).or_default() |= play.escalates || unit.playbook.escalate == Some(true);
            }
        }
    }
    let visit = |(at, ((_, user), (unit, hosts))): (usize, ((_, Option<&String>), Visit))| {
        let escalating =
            Vec::from_iter(hosts.iter().filter(|(_, escalates)| **escalates).map(|(host, _)| host));
        let data = [("playgate_user", json!(user)), ("playgate_escalating", json!(escalating))];
        let playbook = Playbook {
            groups: None,
            plan: None,
            rehearse: Some(false),
            required: None,
            retries: 0,
            vars_from: None,
            rollout: None,
            rollback_playbook: None,
            expect: None,
            secret_vars: Default::default(),
            ..unit.playbook.clone()
        };
        Unit {
            id: format!("doctor-{at}"),
            owner: format!("doctor-{at}"),
            builtin: Some(Builtin::Doctor),
            playbook,
            data: data.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            hosts: HostSet::default().keep(hosts.keys()),
            ..Unit::default()
        }
    };
    all.into_iter().enumerate().map(visit).collect()
}

fn explain(Failure { source, status, message, hint, hosts, .. }: &Failure) -> String {
    let (step, usual) = match (status, source.task.as_str()) {
        (HostStatus::Unreachable, _) => ("The login", "Try it with `ssh -v`, as the same user."),
        (_, BECOME) if message.contains("Incorrect") => ("`become`", "Correct the password."),
        (_, BECOME) => {
            ("`become`", "Give that user the right in sudoers, or its password in `become_password`.")
        }
        _ => ("Python", "Install it there, or name it in `ansible_python_interpreter`."),
    };
    // ssh frames its gravest warnings.
    let lines = message.lines().map(|line| line.trim_matches(['@', ' ', '\r']));
    let said = Vec::from_iter(lines.filter(|line| !line.is_empty()).take(4)).join(" ");
    format!("{step} fails on `{}`: {said}\n{}", ranges::summary(hosts), hint.as_deref().unwrap_or(usual))
}
