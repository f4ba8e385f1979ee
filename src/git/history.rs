//! What other commits hold, read without checking them out.

use indexmap::IndexSet;

use super::Git;
use crate::error::Result;
use crate::model::commit::Commit;

/// How many commits back to look for old secrets that may still be on the hosts.
const RECENT: &str = "--max-count=20";
/// A line of Ansible Vault's ciphertext, or a value of sops.
const ENCRYPTED: &str = r"-G^[[:space:]]*[0-9a-f]{60,}[[:space:]]*$|ENC\[AES256_GCM,";

/// A file as it was before some commit changed its encrypted parts.
#[derive(PartialEq, Eq, Hash)]
pub struct Superseded {
    pub path: String,
    pub blob: String,
}

impl Git<'_> {
    /// `name` is a blob, or `COMMIT:PATH`. `None` if there is no such file.
    pub async fn content(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        let (mut spec, mut output) = (self.spec(&["cat-file", "--batch", "--follow-symlinks"]), Vec::new());
        spec.stdin = format!("{name}\n").into();
        self.supervisor.run(spec, &mut output).await?;
        let mut parts = output.splitn(2, |byte| *byte == b'\n');
        let is_a_file = parts.next().is_some_and(|header| String::from_utf8_lossy(header).contains(" blob "));
        Ok(parts.next().filter(|_| is_a_file).map(Into::into))
    }

    pub async fn has_a_remote(&mut self) -> Result<bool> {
        Ok(self.ask(&["remote", "get-url", "origin"]).await?.is_some())
    }

    /// The branch's head on the remote, now.
    pub async fn fetch_head(&mut self, branch: &str) -> Result<Option<Commit>> {
        let name = format!("refs/heads/{branch}");
        Ok(match self.ask(&["fetch", "--quiet", "--no-tags", "origin", &name]).await? {
            Some(_) => self.log(&["--max-count=1", "FETCH_HEAD"]).await?.and_then(|mut one| one.pop()),
            None => None,
        })
    }

    /// Fetches the commit, with all that it adds to those that the clone has.
    pub async fn fetch_history(&mut self, commit: &str) -> Result<()> {
        if self.commit(commit).await?.is_none() {
            self.ask(&["fetch", "--quiet", "--no-tags", "--end-of-options", "origin", commit]).await?;
        }
        Ok(())
    }

    /// The files that the commits after this one have changed on the way to HEAD. For HEAD's parent there is no such
    /// way, so the list is empty. `None` if HEAD does not come from it.
    pub async fn touched_since(&mut self, commit: &str, branch: Option<&str>) -> Result<Option<Vec<String>>> {
        if self.parents().await?.first().is_some_and(|parent| parent == commit) {
            return Ok(self.obtain(commit).await?.then(Vec::new));
        }
        let is_before = ["merge-base", "--is-ancestor", commit, "HEAD"];
        if self.ask(&is_before).await?.is_none() {
            self.deepen(branch).await?;
        }
        if self.ask(&is_before).await?.is_none() {
            return Ok(None);
        }
        let range = format!("{commit}..HEAD");
        let log =
            ["log", "-z", "--first-parent", "-m", "--name-only", "--no-renames", "--format=", &range, "--"];
        self.list(&log).await.map(Some)
    }

    /// The commits that `to` has and `from` lacks, oldest first. `None` where the clone cannot tell.
    pub async fn commits_between(&mut self, from: &str, to: &str) -> Result<Option<Vec<Commit>>> {
        let listed = self.log(&["--reverse", "--end-of-options", &format!("{from}..{to}")]).await?;
        // The last commit of a shallow clone seems to have no parent.
        Ok(listed.filter(|all| all.iter().all(|commit| !commit.parents.is_empty())))
    }

    async fn log(&mut self, args: &[&str]) -> Result<Option<Vec<Commit>>> {
        let listed = self
            .ask(&[&["log", "-z", "--no-show-signature", "--format=%H%n%P%n%cn%n%B"], args, &["--"]].concat())
            .await?;
        let commit = |text: &str| {
            let mut fields = text.splitn(4, '\n').map(String::from);
            let mut next = || fields.next().unwrap_or_default();
            let (id, parents) = (next(), next().split_whitespace().map(Into::into).collect());
            Commit { id, parents, committer: next(), message: next() }
        };
        Ok(listed.map(|text| text.split_terminator('\0').map(commit).collect()))
    }

    /// Where nobody has named a base: the commit at which this branch left the default one, or else HEAD's parent.
    pub async fn likely_base(&mut self) -> Result<Option<String>> {
        let (head, fork) =
            (self.commit("HEAD").await?, self.ask(&["merge-base", "HEAD", "origin/HEAD"]).await?);
        match fork.filter(|fork| Some(fork) != head.as_ref()) {
            Some(fork) => Ok(Some(fork)),
            None => Ok(self.parents().await?.into_iter().next()),
        }
    }

    /// The encrypted files that `base`, HEAD and the last commits had, and that the work tree has otherwise or not at all.
    pub async fn superseded_vaults(&mut self, base: Option<&str>) -> Result<IndexSet<Superseded>> {
        let shape = [
            "--raw",
            "-z",
            "--no-abbrev",
            "--no-renames",
            "--no-textconv",
            "--text",
            "--diff-filter=DMT",
            ENCRYPTED,
        ];
        let recent = self.ask(&["rev-list", "--first-parent", RECENT, "HEAD"]).await?.unwrap_or_default();
        let each = [
            &["log", "--no-walk", "--no-show-signature", "--format=", "-m", "--first-parent"],
            &Vec::from_iter(recent.lines())[..],
        ];
        let against = ["HEAD"].into_iter().chain(base).map(|commit| vec!["diff", commit]);
        let mut found = IndexSet::new();
        for question in against.chain([each.concat()]) {
            let listed = self.ask(&[&question[..], &shape, &["--"]].concat()).await?.unwrap_or_default();
            // Each is `:MODE MODE BLOB BLOB STATUS`, and then its path.
            for entry in Vec::from_iter(listed.split('\0')).chunks_exact(2) {
                let blob = entry[0].split(' ').nth(2);
                found.extend(blob.map(|blob| Superseded { path: entry[1].into(), blob: blob.into() }));
            }
        }
        Ok(found)
    }
}
