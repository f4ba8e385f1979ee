//! The hidden lines at the start of a comment, by which a later run finds and reads it.

use crate::analysis::digest::Digest;
use crate::model::report::{Report, Status};

const MARKER: &str = "<!-- playgate:v1 ";
const DIGEST: &str = "<!-- playgate:digest:v1 ";
const END: &str = " -->";
/// In place of the environment, when the config was too broken to name one.
const ANY: &str = "*";

#[derive(Debug, Clone, PartialEq)]
pub struct Marker {
    /// `plan`, `apply` or `drift`.
    pub kind: String,
    pub environment: String,
    pub key: String,
    pub commit: String,
    pub order: u64,
}

impl Marker {
    pub fn of(report: &Report) -> Self {
        // A stored report may have been edited, and nothing in it may end the HTML comment.
        let word = |text: &str| {
            text.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(100).collect()
        };
        let unknown = report.status == Status::Error && report.environment.is_none();
        Self {
            kind: if report.run.drift { "drift" } else { report.mode.map_or("skip", |mode| mode.name()) }
                .into(),
            environment: if unknown {
                ANY.into()
            } else {
                word(report.environment.as_deref().unwrap_or_default())
            },
            key: word(&report.run.comment_key),
            commit: word(report.run.commit.as_deref().unwrap_or_default()),
            order: report.run.order,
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
        })
    }

    /// Whether this run may take over a comment with that marker; the lower, the better the claim.
    pub fn claim(&self, other: &Self) -> Option<u8> {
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
            .any(|playbook| playbook.status != Status::Skipped || playbook.unknown_until_apply);
    let whole = report.run.sample.is_none() && report.run.shard.is_none();
    let complete = whole && !matches!(report.status, Status::Error | Status::Cancelled);
    report.is_plan()
        && planned
        && complete
        && !report.run.drift
        && !report.run.queued
        && report.run.converges()
        && !report.run.rollback
}

pub fn lines(report: &Report) -> String {
    let Marker { kind, environment, key, commit, order } = Marker::of(report);
    let digest = is_reviewable(report).then(|| Digest::of(report).encode()).flatten();
    let digest = digest.map_or(String::new(), |text| format!("{DIGEST}{text}{END}\n"));
    format!("{MARKER}kind={kind} env={environment} key={key} commit={commit} order={order}{END}\n{digest}")
}

pub fn digest(body: &str) -> Option<Digest> {
    Digest::decode(body.lines().nth(1)?.trim_end().strip_prefix(DIGEST)?.strip_suffix(END)?)
}
