//! A commit, as a forge or git describes it.

/// The words in a commit message that make either forge start no pipeline for a push.
const SKIPS: [&str; 7] = [
    "[skip ci]",
    "[ci skip]",
    "[no ci]",
    "[skip actions]",
    "[actions skip]",
    "skip-checks:true",
    "skip-checks: true",
];
/// A push with a workflow's own token starts no workflow.
const WORKFLOW: &str = "github-actions[bot]";

#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub message: String,
    pub committer: String,
}

impl Commit {
    /// A guess, for where the forge cannot be asked which pipelines there are.
    pub fn asks_for_no_pipeline(&self) -> bool {
        let message = self.message.to_lowercase();
        self.committer == WORKFLOW || SKIPS.iter().any(|words| message.contains(words))
    }
}

/// Those of `commits` that the branch itself went through on its way to `tip`, newest first.
/// Where the parents are not known, all of them.
pub fn first_parents<'a>(commits: &'a [Commit], tip: &str) -> Vec<&'a Commit> {
    if commits.iter().any(|commit| commit.parents.is_empty()) {
        return commits.iter().rev().collect();
    }
    let find = |id: &str| commits.iter().find(|commit| commit.id == id);
    std::iter::successors(find(tip), |commit| find(&commit.parents[0])).take(commits.len()).collect()
}
