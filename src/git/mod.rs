//! Asks git, and checks out other commits into private folders. The work tree and its index are
//! never touched.

mod history;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::process::{Spec, Supervisor};
use crate::select::Base;
use crate::system::env::Env;
use crate::text::short_commit;

const DEPTH_ADVICE: &str = "Set `GIT_DEPTH: 0` on GitLab or `fetch-depth: 0` on GitHub, or pass `--base`.";

/// A workflow's checkout keeps no credentials. git asks this helper only when that server wants some.
fn lend_the_token(env: &mut Env) {
    const HELPER: &str =
        r#"!f() { echo username=x-access-token; echo "password=${PLAYGATE_TOKEN:-$GITHUB_TOKEN}"; }; f"#;
    if let Some(server) = env.owned("GITHUB_SERVER_URL").filter(|_| env.has("GITHUB_ACTIONS")) {
        let at = env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0u16);
        env.set(&format!("GIT_CONFIG_KEY_{at}"), format!("credential.{server}.helper"));
        env.set(&format!("GIT_CONFIG_VALUE_{at}"), HELPER);
        env.set("GIT_CONFIG_COUNT", at.saturating_add(1).to_string());
    }
}

pub struct Git<'a> {
    supervisor: &'a mut Supervisor,
    env: &'a Env,
    pub dir: PathBuf,
}

impl<'a> Git<'a> {
    pub fn at(dir: PathBuf, supervisor: &'a mut Supervisor, env: &'a Env) -> Result<Self> {
        if !dir.join(".git").exists() {
            return Err(Error::cannot_run("this is not a git checkout, so no other commit can be read."));
        }
        Ok(Self { supervisor, env, dir })
    }

    fn spec(&self, args: &[&str]) -> Spec {
        // In a container the checkout often belongs to another user.
        let mut spec = Spec::new("git", ["-c", "safe.directory=*"].iter().chain(args), self.env);
        spec.env.set("GIT_TERMINAL_PROMPT", "0");
        lend_the_token(&mut spec.env);
        (spec.cwd, spec.timeout, spec.drop_stderr) =
            (Some(self.dir.clone()), Some(Duration::from_secs(300)), true);
        spec
    }

    async fn ask(&mut self, args: &[&str]) -> Result<Option<String>> {
        let (ok, output) = self.supervisor.capture(self.spec(args)).await?;
        Ok(ok.then_some(output))
    }

    pub async fn list(&mut self, args: &[&str]) -> Result<Vec<String>> {
        let listed = self
            .ask(args)
            .await?
            .ok_or_else(|| Error::cannot_run(format!("`git {}` failed.", args.join(" "))))?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    pub async fn commit(&mut self, name: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
            .await
    }

    async fn is_shallow(&mut self) -> Result<bool> {
        Ok(self.ask(&["rev-parse", "--is-shallow-repository"]).await?.is_some_and(|answer| answer == "true"))
    }

    pub async fn name(&mut self, commit: &str) -> Result<Option<String>> {
        self.ask(&["describe", "--tags", "--always", "--end-of-options", commit]).await
    }

    /// The work tree's commit and a name for it, which says if it is dirty.
    pub async fn head(&mut self) -> Result<(Option<String>, Option<String>)> {
        let name = self.name("HEAD").await?;
        let changes =
            self.ask(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]).await?;
        let suffix = if changes.is_some_and(|listed| !listed.is_empty()) { "-dirty" } else { "" };
        Ok((self.commit("HEAD").await?, name.map(|name| name + suffix)))
    }

    /// Whether the content of a tracked file in that folder differs from HEAD's.
    pub async fn has_edits(&mut self, folder: &Path) -> Result<bool> {
        let folder = folder.to_string_lossy();
        Ok(!self
            .list(&["-c", "core.fileMode=false", "diff", "-z", "--name-only", "HEAD", "--", &folder])
            .await?
            .is_empty())
    }

    /// A tag or commit, looked for in the history of `branch` too if the clone is shallow.
    pub async fn find(&mut self, name: &str, branch: Option<&str>) -> Result<Option<String>> {
        if let Some(found) = self.commit(name).await? {
            return Ok(Some(found));
        }
        self.deepen(branch).await?;
        self.commit(name).await
    }

    pub(super) async fn deepen(&mut self, branch: Option<&str>) -> Result<()> {
        if let Some(branch) = branch
            && self.is_shallow().await?
        {
            let refspec = format!("+refs/heads/{branch}:refs/remotes/origin/{branch}");
            self.ask(&["fetch", "--quiet", "--unshallow", "--tags", "origin", &refspec]).await?;
        }
        Ok(())
    }

    pub async fn is_ancestor(&mut self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", commit, of]).await?.is_some())
    }

    /// The whole ID of `commit`, if it is part of the apply branch.
    pub async fn in_history(&mut self, commit: &str, branch: Option<&str>) -> Result<String> {
        let names = branch.map_or(vec!["HEAD", "main", "master"], |branch| vec![branch]);
        let remote = names.iter().map(|name| format!("refs/remotes/origin/{name}"));
        let references: Vec<String> =
            remote.chain(names.iter().map(|name| format!("refs/heads/{name}"))).collect();
        for _ in 0..2 {
            // Digits may also be the name of a branch, which anyone can push.
            let whole = self.commit(commit).await?.filter(|whole| whole.starts_with(&commit.to_lowercase()));
            for (whole, reference) in
                whole.iter().flat_map(|whole| references.iter().map(move |name| (whole, name)))
            {
                if self.is_ancestor(whole, reference).await? {
                    return Ok(whole.clone());
                }
            }
            self.deepen(branch).await?;
        }
        let branch = branch.map_or("the default branch".into(), |name| format!("`{name}`"));
        let next = match self.is_shallow().await? {
            true => "This clone is shallow: set `GIT_DEPTH: 0` on GitLab or `fetch-depth: 0` on GitHub.",
            false => "Name one that is with `--to`.",
        };
        Err(Error::cannot_run(format!(
            "refused: the commit `{}` is not in the history of {branch}. {next}",
            short_commit(commit)
        )))
    }

    /// The parents of HEAD. A shallow clone hides them from all but `cat-file`.
    pub async fn parents(&mut self) -> Result<Vec<String>> {
        let commit = self.ask(&["cat-file", "commit", "HEAD"]).await?.unwrap_or_default();
        let headers = commit.lines().take_while(|line| !line.is_empty());
        Ok(headers.filter_map(|line| line.strip_prefix("parent ")).map(Into::into).collect())
    }

    /// What the forge calls the base, made fresher where the checkout knows better.
    pub async fn name_of(&mut self, base: &Base) -> Result<String> {
        Ok(match base {
            Base::Commit(name) | Base::Reference(name) => name.clone(),
            Base::BeforeMerge { named, head } => match &self.parents().await?[..] {
                [first, second] if second == head => first.clone(),
                _ => named.clone(),
            },
        })
    }

    /// Returns whether the clone has the commit, after fetching it if need be.
    pub async fn obtain(&mut self, commit: &str) -> Result<bool> {
        if self.commit(commit).await?.is_none() {
            let depth = if self.is_shallow().await? { "--depth=1" } else { "--quiet" };
            self.ask(&["fetch", "--no-tags", depth, "--end-of-options", "origin", commit]).await?;
        }
        Ok(self.commit(commit).await?.is_some())
    }

    pub async fn resolve(&mut self, base: &Base) -> Result<String> {
        let name = &self.name_of(base).await?;
        if !matches!(base, Base::Reference(_)) {
            self.obtain(name).await?;
        }
        let missing = || Error::cannot_run(format!("the base `{name}` is not in this clone. {DEPTH_ADVICE}"));
        let found = self.commit(name).await?.ok_or_else(missing)?;
        match (self.ask(&["merge-base", "HEAD", &found]).await?, base) {
            (Some(fork), _) => Ok(fork),
            (None, Base::Commit(_) | Base::BeforeMerge { .. }) => Ok(found),
            (None, Base::Reference(_)) => Err(Error::cannot_run(format!(
                "this clone has no commit that HEAD and `{name}` share. {DEPTH_ADVICE}"
            ))),
        }
    }

    /// Makes sure that the clone has a request's commit.
    pub async fn fetch_request(&mut self, number: u64, commit: &str) -> Result<()> {
        for name in [format!("refs/merge-requests/{number}/head"), format!("refs/pull/{number}/head")] {
            if self.commit(commit).await?.is_none() {
                self.ask(&["fetch", "--quiet", "--no-tags", "origin", &name]).await?;
            }
        }
        // Digits may also be the name of a branch, which anyone can push.
        self.commit(commit).await?.filter(|found| found == commit).map(drop).ok_or_else(|| {
            Error::cannot_run(format!(
                "the commit `{}` is not in this clone. On GitHub, set `fetch-depth: 0`.",
                short_commit(commit)
            ))
        })
    }

    /// Each submodule's pinned commit and path.
    async fn submodules(&mut self, commit: &str) -> Result<Vec<String>> {
        let entries = self.list(&["ls-tree", "-r", "-z", commit]).await?;
        Ok(entries.iter().filter_map(|entry| entry.strip_prefix("160000 commit ")).map(Into::into).collect())
    }

    /// Returns the work tree's files that are not in git, and that the checkout shares with it.
    pub async fn check_out(&mut self, commit: &str, into: &Path, local: bool) -> Result<Vec<PathBuf>> {
        let prefix = format!("--prefix={}/", into.display());
        for args in [&["read-tree", commit][..], &["checkout-index", "--all", "--force", &prefix]] {
            let mut spec = self.spec(args);
            spec.env.set("GIT_INDEX_FILE", into.with_extension("index"));
            if !self.supervisor.capture(spec).await?.0 {
                return Err(Error::cannot_run(format!("git could not check out `{commit}`. {DEPTH_ADVICE}")));
            }
        }
        let submodules = self.submodules(commit).await?;
        let current = self.submodules("HEAD").await?;
        if !submodules.iter().all(|pinned| current.contains(pinned)) {
            return Err(Error::cannot_run(
                "a submodule has changed since that commit, and its old content is not checked out.",
            ));
        }
        // What the job fetched or generated belongs to both trees. On a laptop, a file that is
        // merely not committed yet is part of the change.
        let ignored_only: &[&str] = if local { &["--ignored", "--exclude-standard"] } else { &[] };
        let untracked =
            self.list(&[&["ls-files", "-z", "--others", "--directory"], ignored_only].concat()).await?;
        let share = |path: &&str| {
            let _ = std::fs::remove_dir(into.join(path));
            std::os::unix::fs::symlink(self.dir.join(path), into.join(path)).is_ok()
        };
        submodules.iter().filter_map(|entry| entry.split_once('\t')).for_each(|(_, path)| _ = share(&path));
        Ok(untracked.iter().map(|path| path.trim_end_matches('/')).filter(share).map(Into::into).collect())
    }
}
