//! The hidden lines at the start of a comment, by which a later run finds and reads it.

use crate::model::intent::RunKind;
use crate::model::report::{Mode, Report, Status};
use crate::results::digest::Digest;

const MARKER: &str = "<!-- playgate:v1 ";
const DIGEST: &str = "<!-- playgate:digest:v1 ";
const APPLIED: &str = "<!-- playgate:applied:v1 ";
pub const APPLY: &str = "apply";
pub const PLAN: &str = "plan";
pub const TRY: &str = "try";
const NONE: &str = "none";
const END: &str = " -->";
/// In place of the environment, when the config was too broken to name one.
const ANY: &str = "*";

#[derive(Debug, Clone, PartialEq)]
pub struct CommentMarker {
    /// `plan`, `apply`, `drift` or `try`. A try that never began is a `refusal`, and the end of one `free`.
    pub kind: String,
    pub environment: String,
    pub key: String,
    pub commit: String,
    pub order: u64,
    /// For an apply that may have changed a host: the run whose record it is. No other may replace it.
    pub attempt: Option<String>,
    /// For a try or an apply: it covered the whole environment, and nothing failed.
    pub passed: bool,
}

impl CommentMarker {
    pub fn of(report: &Report) -> Self {
        // A stored report may have been edited, and nothing in it may end the HTML comment.
        let word = |text: &str| {
            text.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(100).collect()
        };
        let unknown = report.status == Status::Error && report.environment.is_none();
        Self {
            kind: match report.run.kind() {
                RunKind::Drift => "drift",
                RunKind::Try(_) if report.playbooks.is_empty() => "refusal",
                RunKind::Try(_) => TRY,
                RunKind::Free(_) => "free",
                _ => report.mode.map_or("skip", |mode| mode.name()),
            }
            .into(),
            environment: if unknown {
                ANY.into()
            } else {
                word(report.environment.as_deref().unwrap_or_default())
            },
            key: word(&report.run.comment_key),
            commit: word(report.run.commit.as_deref().unwrap_or_default()),
            order: report.run.order,
            attempt: (has_acted(report) && report.run.trial.is_none()).then(|| word(&report.run.id)),
            passed: is_a_passed_try(report)
                || (report.run.kind() == RunKind::Converge
                    && report.mode == Some(Mode::Apply)
                    && is_whole_and_faultless(report)),
        }
    }

    /// Only the very start of a body counts: further down it could be quoted text.
    pub fn parse(body: &str) -> Option<Self> {
        let fields = body.lines().next()?.trim_end().strip_prefix(MARKER)?.strip_suffix(END)?;
        let field =
            |name: &str| fields.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Some(Self {
            kind: field("kind")?.into(),
            environment: field("env")?.into(),
            key: field("key")?.into(),
            commit: field("commit")?.into(),
            order: field("order")?.parse().ok()?,
            // The first release did not say it of an apply.
            passed: field("passed")
                .map_or(field("kind")? == APPLY && field("attempt") != Some(NONE), |said| said == "true"),
            attempt: match field("attempt") {
                Some(NONE) => None,
                // The first release did not say, so its applies are all kept.
                attempt => attempt.or((field("kind")? == APPLY).then_some(ANY)).map(Into::into),
            },
        })
    }

    /// Whether this run may take over a comment with that marker; the lower, the better the claim.
    pub fn claim(&self, other: &Self) -> Option<u8> {
        if other.attempt.is_some() && other.attempt != self.attempt {
            return None;
        }
        match (self.kind == other.kind && self.key == other.key, self.environment == other.environment) {
            (true, true) => Some(0),
            (true, false) if self.environment == ANY || other.environment == ANY => Some(1),
            _ => None,
        }
    }
}

/// Whether the report is a plan of the converge set that a reviewer reads before the merge.
pub fn is_reviewable(report: &Report) -> bool {
    // That a change reaches no host is a plan too.
    let planned = report.run.affected.is_some()
        || report
            .playbooks
            .iter()
            .any(|playbook| playbook.status != Status::Skipped || playbook.unknown_until_apply.is_whole());
    let whole = report.run.sample.is_none() && report.run.shard.is_none() && report.run.overrides.is_empty();
    let complete = whole && !matches!(report.status, Status::Error | Status::Cancelled);
    report.is_plan() && planned && complete && !report.run.queued && report.run.kind() == RunKind::Converge
}

/// Whether a try covered its whole environment with no failure, not even one that the gate allows.
pub fn is_a_passed_try(report: &Report) -> bool {
    matches!(report.run.kind(), RunKind::Try(_)) && is_whole_and_faultless(report)
}

fn is_whole_and_faultless(report: &Report) -> bool {
    let whole = report.run.scope.is_none() && report.run.shard.is_none() && !report.under_way;
    let was_not_due = report.status == Status::Skipped && report.run.affected.is_some();
    let faultless = (report.status == Status::Passed || was_not_due)
        && report.playbooks.iter().all(|one| one.status != Status::Failed);
    whole && faultless
}

/// Whether an apply may have changed a host. A task that failed or was cut short may have done part of its work.
fn has_acted(report: &Report) -> bool {
    let mut hosts = report.playbooks.iter().flat_map(|playbook| &playbook.hosts);
    report.mode == Some(Mode::Apply)
        && (report.under_way
            || report.totals.changed + report.totals.interrupted > 0
            || hosts.any(|host| host.counters.changed + host.counters.failed > 0))
}

pub fn lines(report: &Report) -> String {
    let CommentMarker { kind, environment, key, commit, order, attempt, passed } = CommentMarker::of(report);
    let start = if attempt.is_some() { Some(APPLIED) } else { is_reviewable(report).then_some(DIGEST) };
    let digest =
        start.and_then(|start| Some(format!("{start}{}{END}\n", Digest::of(&report.playbooks).encode()?)));
    let attempt = (kind == APPLY).then(|| format!(" attempt={}", attempt.as_deref().unwrap_or(NONE)));
    let passed = [APPLY, TRY].contains(&&*kind).then(|| format!(" passed={passed}"));
    let [attempt, passed, digest] = [attempt, passed, digest].map(Option::unwrap_or_default);
    format!(
        "{MARKER}kind={kind} env={environment} key={key} commit={commit} order={order}{attempt}{passed}{END}\n{digest}"
    )
}

/// What a plan promised, or what an apply changed.
pub fn digest(body: &str) -> Option<Digest> {
    let line = body.lines().nth(1)?.trim_end().strip_suffix(END)?;
    Digest::decode(line.strip_prefix(DIGEST).or_else(|| line.strip_prefix(APPLIED))?)
}
