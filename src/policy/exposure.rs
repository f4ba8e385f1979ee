//! Which diffs may be shown at all.

use crate::config::file::Reporting;
use crate::config::values::Pattern;

/// Paths whose diffs are never shown. docs/security.md lists the same.
const NEVER_SHOWN: &[&str] = &[
    "*.key",
    "*.pem",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.keytab",
    "*.env",
    ".env.*",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "ssh_host_*_key",
    "shadow",
    "gshadow",
    "*htpasswd",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".aws/credentials",
    ".docker/config.json",
    ".kube/config",
    "secrets/*",
    "*.secret",
    "*.secrets",
];

pub struct Exposure {
    all_withheld: Option<String>,
    hidden: Vec<Pattern>,
    /// An earlier commit had secrets that could not be read, so any line that a diff removes may hold one.
    pub doubts_old_lines: bool,
}

impl Exposure {
    pub fn new(report: &Reporting, public: bool) -> Self {
        let all_withheld = match report.diffs {
            Some(false) => Some("withheld, because `report.diffs` is false"),
            None if public => Some(
                "withheld, because the repository is public, or not known to be private; `report.diffs: true` shows diffs",
            ),
            _ => None,
        };
        let built_in = NEVER_SHOWN.iter().filter_map(|pattern| Pattern::try_from(pattern.to_string()).ok());
        let hidden = built_in.chain(report.hide.iter().flat_map(|list| list.iter().cloned())).collect();
        Self { all_withheld: all_withheld.map(Into::into), hidden, doubts_old_lines: false }
    }

    pub fn withhold(&mut self, why: &str) {
        self.all_withheld = Some(format!("withheld, because {why}"));
    }

    /// Why the diff of a file with these names is not shown.
    pub fn hides<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> Option<&str> {
        let listed = |name: &String| self.hidden.iter().any(|pattern| pattern.matches_path(name));
        self.all_withheld
            .as_deref()
            .or_else(|| names.any(listed).then_some("hidden, because of its path (`report.hide`)"))
    }
}
