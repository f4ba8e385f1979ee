//! Holds `gate.deny` against what tasks really do. It sees their names and paths before any masking.

use crate::config::file::Patterns;
use crate::config::values::Pattern;
use crate::model::event::{Effect, Hit};
use crate::model::report::{Certainty, Denial, Playbook, Source};
use crate::redact::MASK;

impl Patterns {
    /// The pattern that matches a task, whose name may begin with its role's.
    pub fn task(&self, name: &str) -> Option<&Pattern> {
        let bare = name.split_once(" : ").map_or(name, |(_, bare)| bare);
        self.tasks.iter().find(|pattern| pattern.matches(name) || pattern.matches(bare))
    }

    pub fn path(&self, path: &str) -> Option<&Pattern> {
        self.paths.iter().find(|pattern| pattern.matches_path(path))
    }

    /// Checks a stored report whose run had no such rule. Only its text is left, so what is masked may be anything.
    pub fn in_stored(&self, playbook: &Playbook) -> Vec<Denial> {
        let changes =
            playbook.changes.iter().map(|one| (&one.source, &one.path, &one.hosts, one.note.is_some()));
        let unseen = playbook.unseen().map(|(source, hosts)| (source, &None, hosts, false));
        let denial = |(source, path, hosts, hidden): (&Source, &Option<String>, &Vec<String>, bool)| {
            let own_paths =
                path.iter().flat_map(|path| hosts.iter().map(|host| path.replace("{host}", host)));
            let certain =
                self.task(&source.task).or_else(|| own_paths.filter_map(|path| self.path(&path)).next());
            let unclear = path.as_ref().map_or(hidden, |path| path.contains(MASK) || path.ends_with('/'));
            let possible = self
                .paths
                .first()
                .filter(|_| unclear)
                .or(self.tasks.first().filter(|_| source.task.contains(MASK)));
            let certainty = if certain.is_some() { Certainty::Certain } else { Certainty::Possible };
            let pattern = certain.or(possible)?.text().into();
            Some(Denial {
                source: source.clone(),
                pattern,
                path: path.clone(),
                certainty,
                hosts: hosts.clone(),
            })
        };
        changes.chain(unseen).filter_map(denial).collect()
    }

    /// The most certain clash between the effect and `deny.paths`.
    pub fn hit(&self, effect: &Effect) -> Option<Hit> {
        let touched = &effect.touched;
        let hit = |certainty, pattern: &Pattern, path: Option<&String>| Hit {
            certainty,
            pattern: pattern.text().into(),
            path: path.filter(|_| !effect.hidden).cloned(),
        };
        let named = touched
            .files
            .iter()
            .filter_map(|path| Some(hit(Certainty::Certain, self.path(path)?, Some(path))));
        let sure = touched.folders.iter().map(|folder| (folder, !effect.skipped));
        let folders = sure.chain(touched.perhaps_folders.iter().map(|folder| (folder, false)));
        let below = folders.flat_map(|(folder, changes)| {
            self.paths
                .iter()
                .filter_map(move |pattern| Some(hit(below(pattern, folder, changes)?, pattern, Some(folder))))
        });
        let relative = !touched.files.is_empty() && touched.files.iter().all(|path| !path.starts_with('/'));
        let unknown = self.paths.first().filter(|_| relative || !touched.unknown.is_empty());
        let unknown = unknown.map(|pattern| hit(Certainty::Unchecked, pattern, None));
        named.chain(below).chain(unknown).min_by_key(|hit| hit.certainty)
    }
}

/// Whether the pattern may match something in a folder whose files nobody lists. `changes`: something in it does.
fn below(pattern: &Pattern, folder: &str, changes: bool) -> Option<Certainty> {
    let (text, inside) = (pattern.text(), format!("{}/", folder.trim_end_matches('/')));
    if !text.starts_with('/') || !folder.starts_with('/') {
        let likely = changes || pattern.matches_path(&format!("{inside}x"));
        return Some(if likely { Certainty::Possible } else { Certainty::Unchecked });
    }
    let wildcard = text.find(['*', '?', '[', '{', '\\']);
    let overlaps = text.starts_with(&inside) || wildcard.is_some_and(|at| inside.starts_with(&text[..at]));
    overlaps.then_some(Certainty::Possible)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn certainty(pattern: &str, touched: serde_json::Value, skipped: bool) -> Option<Certainty> {
        let deny: Patterns = serde_json::from_value(json!({"paths": [pattern]})).unwrap();
        let effect = json!({"host": "a", "task": "t", "skipped": skipped, "touched": touched});
        deny.hit(&serde_json::from_value(effect).unwrap()).map(|hit| hit.certainty)
    }

    #[test]
    fn a_folder_of_unnamed_files_is_denied_wherever_a_pattern_may_reach_into_it() {
        let cases = [
            ("/etc/sudoers*", "/etc", false, Some(Certainty::Possible)),
            ("/etc/sudoers*", "/etc/sudoers.d/x", true, Some(Certainty::Possible)),
            ("/etc/sudoers*", "/", false, Some(Certainty::Possible)),
            ("/etc/sudoers*", "/etc/ssh", false, None),
            ("/etc/sudoers", "/et", false, None),
            ("*.key", "/opt/app", false, Some(Certainty::Possible)),
            ("*.key", "/opt/app", true, Some(Certainty::Unchecked)),
            ("*/wordpress/*", "/srv/wordpress", true, Some(Certainty::Possible)),
        ];
        for (pattern, folder, skipped, expected) in cases {
            assert_eq!(
                certainty(pattern, json!({"folders": [folder]}), skipped),
                expected,
                "{pattern} {folder}"
            );
        }
    }

    #[test]
    fn a_path_that_is_not_known_is_never_passed_in_silence() {
        assert_eq!(
            certainty("/etc/*", json!({"files": ["/etc/a"], "folders": ["/"]}), false),
            Some(Certainty::Certain)
        );
        assert_eq!(certainty("/etc/*", json!({"files": ["a"]}), false), Some(Certainty::Unchecked));
        assert_eq!(certainty("/etc/*", json!({"unknown": ["path"]}), true), Some(Certainty::Unchecked));
        assert_eq!(certainty("/etc/*", json!({"files": ["~/a", "/root/a"]}), false), None);
    }
}
