//! Where two sets of rules meet, the stricter of each holds. So a change cannot waive the rules that judge it.

use indexmap::IndexSet;

use super::gate;
use crate::config::file::{Gate, Patterns};
use crate::config::values::{Allowance, List, Pattern, PlanPolicy};
use crate::config::{Config, Project};
use crate::text::names;

/// Adds the rules of `base` to the project's. Returns those that it had loosened, each as the start of a sentence.
pub fn tighten(
    project: &mut Project,
    own: &Config,
    base: &Config,
    default_branch: Option<&str>,
) -> Vec<String> {
    let mut loosened = Loosened::default();
    for earlier in counterparts(project, own, base, default_branch) {
        loosened.gate(&mut project.gate, &earlier.gate);
        loosened.noise(project, &earlier);
        loosened.playbooks(project, &earlier);
        loosened.exposure(project, &earlier);
        loosened.freezes(project, &earlier);
    }
    Vec::from_iter(loosened.0)
}

pub fn of_both(mut own: Gate, other: &Gate) -> Gate {
    Loosened::default().gate(&mut own, other);
    own
}

/// The same environment at the base. A new name takes the rules of those that its branch has lost.
fn counterparts(
    project: &Project,
    own: &Config,
    base: &Config,
    default_branch: Option<&str>,
) -> Vec<Project> {
    let applied = |config: &Config| {
        project
            .branch(default_branch)
            .map_or(Vec::new(), |branch| config.applied_from(branch, default_branch))
    };
    let (before, now) = (applied(base), applied(own));
    let is_same = |other: &Project| other.environment == project.environment;
    let is_lost = |old: &Project| now.iter().all(|one| one.environment != old.environment);
    let lost = before.iter().filter(|old| is_lost(old) && !before.iter().any(is_same)).cloned();
    base.projects().into_iter().filter(is_same).chain(lost).collect()
}

#[derive(Default)]
struct Loosened(IndexSet<String>);

impl Loosened {
    fn gate(&mut self, own: &mut Gate, base: &Gate) {
        let Gate {
            fail_on_skip,
            keyless_syntax,
            fail_on_unknown,
            max_failed,
            max_unreachable,
            max_changed,
            deny,
            match_plan,
            approvals,
            require_try,
        } = base;
        for mode in fail_on_skip.iter().flat_map(|modes| modes.iter()) {
            let modes = &mut own.fail_on_skip.get_or_insert_default().0;
            if !modes.contains(mode) {
                modes.push(*mode);
                self.0.insert(format!("`gate.fail_on_skip` loses `{}`", format!("{mode:?}").to_lowercase()));
            }
        }
        let switches = [
            ("keyless_syntax", &mut own.keyless_syntax, keyless_syntax),
            ("fail_on_unknown", &mut own.fail_on_unknown, fail_on_unknown),
            ("match_plan", &mut own.match_plan, match_plan),
        ];
        for (name, own, _) in
            switches.into_iter().filter(|(_, own, base)| **base == Some(true) && **own != Some(true))
        {
            *own = Some(true);
            self.0.insert(format!("`gate.{name}` is turned off"));
        }
        if match_plan.is_none() && own.match_plan == Some(false) {
            own.match_plan = None;
            self.0.insert("`gate.match_plan` is turned off".into());
        }
        let none = Some(Allowance::Hosts(0));
        self.allowance("max_failed", &mut own.max_failed, max_failed.or(none), none);
        self.allowance("max_unreachable", &mut own.max_unreachable, max_unreachable.or(none), none);
        self.allowance("max_changed", &mut own.max_changed, *max_changed, None);
        if let Some(Patterns { tasks, paths }) = deny {
            let own = own.deny.get_or_insert_default();
            self.patterns("gate.deny.tasks", &mut own.tasks, tasks);
            self.patterns("gate.deny.paths", &mut own.paths, paths);
        }
        if let Some(needed) = approvals.filter(|needed| *needed > own.approvals.unwrap_or(0)) {
            self.0.insert(format!("`gate.approvals` goes from {needed} to {}", own.approvals.unwrap_or(0)));
            own.approvals = Some(needed);
        }
        if let Some(needed) = require_try.as_ref().filter(|needed| own.require_try.as_deref() != Some(needed))
        {
            self.0.insert(format!("`gate.require_try` loses `{}`", needed.0));
            own.require_try = Some(needed.clone());
        }
    }

    /// `unset` is what holds where the rule is left out.
    fn allowance(
        &mut self,
        name: &str,
        own: &mut Option<Allowance>,
        base: Option<Allowance>,
        unset: Option<Allowance>,
    ) {
        let Some(base) = base else { return };
        let now = own.or(unset);
        let both = now.map_or(base, |now| now.and(base));
        if Some(both) != now {
            let now = now.map_or("no limit".into(), |now| now.to_string());
            self.0.insert(format!("`gate.{name}` goes from {base} to {now}"));
            *own = Some(both);
        }
    }

    fn patterns(&mut self, name: &str, own: &mut List<Pattern>, base: &List<Pattern>) {
        let lost =
            Vec::from_iter(base.iter().filter(|old| own.iter().all(|one| one.text() != old.text())).cloned());
        if !lost.is_empty() {
            self.0.insert(format!("`{name}` loses {}", names(lost.iter().map(Pattern::text))));
            own.0.extend(lost);
        }
    }

    fn noise(&mut self, project: &mut Project, base: &Project) {
        let (Some(own), before) =
            (&mut project.settings.noise, base.settings.noise.clone().unwrap_or_default())
        else {
            return;
        };
        for (name, own, base) in
            [("tasks", &mut own.tasks, &before.tasks), ("paths", &mut own.paths, &before.paths)]
        {
            let is_old = |one: &Pattern| base.iter().any(|old| old.text() == one.text());
            let (old, new): (Vec<_>, Vec<_>) = own.iter().cloned().partition(is_old);
            if !new.is_empty() {
                self.0.insert(format!("`noise.{name}` gains {}", names(new.iter().map(Pattern::text))));
                *own = List(old.into());
            }
        }
    }

    /// A rule about changes sees nothing of a playbook that is not planned, or whose failure is excused.
    fn playbooks(&mut self, project: &mut Project, base: &Project) {
        let rules = &project.gate;
        if !gate::restricts_changes(rules)
            && rules.match_plan != Some(true)
            && rules.fail_on_unknown != Some(true)
        {
            return;
        }
        for (id, own) in project.playbooks.iter_mut().filter(|(_, own)| own.converge) {
            let same_file =
                || base.playbooks.values().find(|old| !old.path.is_empty() && *old.path == *own.path);
            let Some(old) = base.playbooks.get(id).or_else(same_file) else { continue };
            if own.plan.unwrap_or(PlanPolicy::Block) > old.plan.unwrap_or(PlanPolicy::Block) {
                own.plan = old.plan;
                self.0.insert(format!("`plan` excuses more of `{}`", id.0));
            }
            if own.required == Some(false) && old.required != Some(false) {
                own.required = None;
                self.0.insert(format!("`{}` is no longer `required`", id.0));
            }
        }
    }

    fn exposure(&mut self, project: &mut Project, base: &Project) {
        if let Some(hidden) = &base.report.hide {
            self.patterns("report.hide", project.report.hide.get_or_insert_default(), hidden);
        }
        if base.report.diffs == Some(false) && project.report.diffs != Some(false) {
            project.report.diffs = Some(false);
            self.0.insert("`report.diffs` is no longer false".into());
        }
    }

    /// Only a freeze that is under way can be waived by the change that removes it.
    fn freezes(&mut self, project: &mut Project, base: &Project) {
        let now = jiff::Timestamp::now();
        if let (Some((_, end)), None) = (base.freeze(now), project.freeze(now)) {
            project.settings.freeze = base.settings.freeze.clone();
            self.0.insert(format!("`freeze` loses the window that lasts until {end}"));
        }
    }
}
