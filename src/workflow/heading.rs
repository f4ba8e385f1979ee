//! What is known of a run before the config is read, so that even its errors reach the right comment.

use super::invocation::{Invocation, repository};
use super::overrides;
use crate::cli::Request;
use crate::model::intent::{Intent, RunKind};
use crate::model::report::{Mode, Run, Shard};
use crate::policy::decision::Asked;
use crate::publish;
use crate::report::build::Heading;
use crate::report::rerun::Typed;
use crate::text::{command_line, fingerprint};

/// What the run will be, unless the decision says otherwise.
pub fn presumed_intent(invocation: &Invocation, asked: &Asked) -> Option<Intent> {
    match asked {
        Asked::Ci => invocation.ci.as_ref()?.request().map(|_| RunKind::Converge.in_mode(Mode::Plan)),
        Asked::For(intent) => Some(intent.clone()),
    }
}

pub fn of(invocation: &Invocation, request: &Request) -> Heading {
    let (ci, flags) = (invocation.ci.as_ref(), &invocation.flags);
    let limit = flags.limit.iter().flat_map(|limit| ["--limit".into(), limit.clone()]);
    let tags = invocation.filter().map(|filter| filter.tag_arguments()).unwrap_or_default();
    let scope: Vec<String> = request.ids.iter().cloned().chain(limit).chain(tags.clone()).collect();
    let scope = (!scope.is_empty()).then(|| command_line(&scope));
    let queued = ci.and_then(|ci| ci.request()).is_some_and(|request| request.queued);
    let subject = match presumed_intent(invocation, &request.asked).map(|intent| intent.kind) {
        Some(RunKind::Runbook(id)) => Some(id),
        Some(RunKind::Event(name)) => Some(format!("on {name}")),
        Some(RunKind::Rollback) => Some("a rollback".into()),
        _ => None,
    };
    let inside = invocation.cwd.strip_prefix(repository(&invocation.cwd)).ok();
    // Stored in comments, so never change what goes into it.
    let key = [
        ci.map(|ci| ci.job.clone()),
        inside.map(|path| path.to_string_lossy().into()),
        flags.config.as_ref().map(|path| path.to_string_lossy().into()),
        subject,
        scope.clone(),
        flags.comment_key.clone(),
        queued.then(|| "queued".into()),
    ];
    let overrides = overrides::described(&request.overrides);
    let run = Run {
        id: invocation.id.clone(),
        playgate: env!("CARGO_PKG_VERSION").into(),
        started: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        comment_key: fingerprint(key.map(Option::unwrap_or_default).iter().chain(&overrides)),
        order: ci.map_or(0, |ci| ci.order),
        forge: ci.map(|ci| ci.forge),
        commit: ci.and_then(|ci| ci.commit.clone()),
        branch: ci.and_then(|ci| ci.branch.clone()),
        actor: ci.map_or_else(
            || invocation.env.owned("USER").or(invocation.env.owned("LOGNAME")),
            |ci| ci.actor.clone(),
        ),
        command: Some(invocation.command.clone()),
        trigger: ci.map(|ci| ci.event.clone()),
        machine: Some(rustix::system::uname().nodename().to_string_lossy().into()),
        job_url: ci.and_then(|ci| ci.job_url.clone()),
        report_url: ci.and_then(|ci| ci.address_of(&invocation.out().join(publish::PAGE))),
        source_url: ci.and_then(|ci| ci.source_url.clone()),
        shard: invocation.shard().map(|(index, total)| Shard { index, total, ..Shard::default() }),
        scope,
        overrides,
        tag_arguments: tags,
        queued,
        ..Run::default()
    };
    let typed = Typed {
        directory: flags.directory.clone(),
        config: flags.config.clone(),
        payload: request.payload.clone(),
        record_to: request.record_to.clone(),
        out: flags.out.clone(),
        limit: flags.limit.clone(),
        local_ssh: flags.local_ssh,
    };
    Heading { run, environment: None, typed }
}
