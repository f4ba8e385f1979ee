//! Holds a fresh plan against the rules about changes, which are no use once the changes are made.

use super::gate;
use crate::config::file::Gate;
use crate::model::report::{Mode, Playbook, Review, Violation};
use crate::results::digest::Digest;
use crate::results::outcome::Outcome;
use crate::text::count;

#[derive(Default)]
pub struct Guarded {
    /// The apply may go on if there are none.
    pub refusals: Vec<Violation>,
    /// The changes that nobody reviewed, if they are a reason for a refusal.
    pub review: Option<Review>,
}

pub fn is_needed(rules: &Gate, reviewed: Option<&Digest>) -> bool {
    gate::restricts_changes(rules) || (reviewed.is_some() && rules.match_plan == Some(true))
}

pub fn check(fresh: &Outcome, rules: &Gate, reviewed: Option<&Digest>) -> Guarded {
    let (reviewed, targeted) = (reviewed.filter(|_| rules.match_plan == Some(true)), fresh.totals().total);
    let mut refusals = gate::change_violations(&fresh.playbooks, rules, Mode::Plan, targeted);
    // What could not be planned may hold anything.
    if let Some(why) = gate::objection(&fresh.playbooks, rules, targeted) {
        let rule = match (reviewed, &rules.deny) {
            (Some(_), _) => "gate.match_plan",
            (_, Some(_)) => "gate.deny",
            _ => "gate.max_changed",
        };
        let message = format!("it cannot be checked, because the plan before the apply failed: {why}");
        refusals.push(Violation { rule: rule.into(), message });
    }
    let review = reviewed.map(|reviewed| reviewed.review(Mode::Plan, fresh, &Digest::default()));
    let review = review.filter(|review| !review.unplanned.is_empty());
    refusals.extend(review.iter().map(|review| Violation {
        rule: "gate.match_plan".into(),
        message: format!(
            "the apply would make {} that nobody reviewed. Have a new plan reviewed, in a new request.",
            count(review.unplanned.len(), "change")
        ),
    }));
    Guarded { refusals, review: review.map(|review| Review { not_applied: Vec::new(), ..review }) }
}

/// A warning for each playbook whose changes the gate could not see.
pub fn unseen(fresh: &Outcome) -> impl Iterator<Item = String> {
    let all = fresh.playbooks.iter();
    all.filter(|one| one.plan_skipped || one.unknown_until_apply.is_whole() || one.excused_by.is_some()).map(
        |Playbook { id, .. }| {
            format!(
                "`{id}` cannot be planned to its end, so the gate did not see all of its changes beforehand."
            )
        },
    )
}
