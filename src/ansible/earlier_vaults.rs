//! The secrets of earlier commits are still on the hosts, and so on the old side of a diff.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Session;
use crate::error::Result;

/// An earlier version of an encrypted file, as the plugin is given it.
#[derive(Clone, Serialize)]
pub struct Earlier {
    /// A private copy of the file as it was, still encrypted.
    pub copy: PathBuf,
    /// Where the work tree has it now, if it still does.
    pub now: PathBuf,
}

impl Session {
    /// Has the survey open the vaults of the last commits and of `base`, the commit before the change.
    pub async fn recall_vaults(&mut self, base: Option<&str>) -> Result<()> {
        match self.read_earlier_vaults(base).await {
            Err(error) if error.is_cancel() => return Err(error),
            Ok(true) => {}
            _ if base.is_some() && !self.passwords.vaults.is_empty() => {
                self.log.doubt_old_lines("the commit before this change is not in the clone")
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns whether the clone has the base.
    async fn read_earlier_vaults(&mut self, base: Option<&str>) -> Result<bool> {
        let (mut git, mut found) = (self.git()?, Vec::new());
        let base = match base {
            Some(base) => Some(base.to_owned()),
            None => git.likely_base().await?,
        };
        let has_base = match &base {
            Some(base) => git.obtain(base).await?,
            None => true,
        };
        for old in git.superseded_vaults(base.as_deref()).await? {
            let content = git.content(&old.blob).await?;
            found.extend(content.map(|content| (git.dir.join(&old.path), old.blob, content)));
        }
        for (now, blob, content) in found {
            // sops goes by the file's name.
            let name = Path::new("earlier").join(blob).join(now.file_name().unwrap_or_default());
            self.earlier_vaults.push(Earlier { copy: self.supervisor.write_private(name, content)?, now });
        }
        Ok(has_base)
    }
}
