//! Holds a fresh plan against the rules about changes, which are no use once the changes are made.

use super::gate;
use crate::config::file::Gate;
use crate::model::report::{Mode, Playbook, Review, Violation};
use crate::results::digest::{Digest, Likeness};
use crate::results::outcome::Outcome;
use crate::text::count;

const MATCH_PLAN: &str = "gate.match_plan";

#[derive(Default)]
pub struct Guarded {
    /// The apply may go on if there are none.
    pub refusals: Vec<Violation>,
    /// The changes that nobody reviewed, if they are a reason for a refusal.
    pub review: Option<Review>,
}

/// Whether a rule that the config has set needs the plan, and so is broken if that fails.
pub fn is_demanded(rules: &Gate) -> bool {
    gate::restricts_changes(rules) || rules.match_plan == Some(true)
}

/// `reviewed` is the plan that the apply is held to, if it is.
pub fn check(fresh: &Outcome, rules: &Gate, reviewed: Option<(&Digest, Likeness)>) -> Guarded {
    let (is_strict, targeted) = (rules.match_plan == Some(true) && reviewed.is_some(), fresh.totals().total);
    let mut refusals = gate::change_violations(&fresh.playbooks, rules, Mode::Plan, targeted);
    // What could not be planned may hold anything.
    if let Some(why) = gate::objection(&fresh.playbooks, rules, targeted).filter(|_| is_demanded(rules)) {
        let rule = match (is_strict, &rules.deny) {
            (true, _) => MATCH_PLAN,
            (_, Some(_)) => "gate.deny",
            _ => "gate.max_changed",
        };
        let message = format!("it cannot be checked, because the plan before the apply failed: {why}");
        refusals.push(Violation { rule: rule.into(), message });
    }
    let review = reviewed.map(|(digest, likeness)| digest.review(fresh, &Digest::default(), likeness));
    let review = review.filter(|review| !review.unplanned.is_empty());
    let next = match is_strict {
        true => "Have a new plan reviewed, in a new request.",
        false => {
            "If that is right, start the apply by hand. If someone has fixed it on the host, bring the fix into the repository first."
        }
    };
    refusals.extend(review.iter().map(|review| Violation {
        rule: MATCH_PLAN.into(),
        message: format!(
            "the apply would make {} that nobody reviewed. {next}",
            count(review.unplanned.len(), "change")
        ),
    }));
    Guarded {
        refusals,
        review: review.map(|review| Review { unplanned: review.unplanned, ..Review::default() }),
    }
}

/// A warning for each playbook whose changes the gate could not see.
pub fn unseen(fresh: &Outcome, rules: &Gate) -> impl Iterator<Item = String> {
    let is_demanded = is_demanded(rules);
    let is_unseen = move |one: &&Playbook| match is_demanded {
        true => one.plan_skipped || one.unknown_until_apply.is_whole() || one.excused_by.is_some(),
        // The reviewed plan has said the rest itself.
        false => !one.failures.is_empty(),
    };
    fresh.playbooks.iter().filter(is_unseen).map(|Playbook { id, .. }| {
        format!("`{id}` cannot be planned to its end, so the gate did not see all of its changes beforehand.")
    })
}
