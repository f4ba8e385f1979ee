//! What a checkout says of its forge, for commands on a laptop.

use std::path::Path;

use super::Context;
use crate::model::report::Forge;
use crate::system::env::Env;

pub struct Remote {
    host: String,
    /// `https://`, and the host with any port.
    server: String,
    /// Such as `ops/fleet`.
    path: String,
}

fn text(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

impl Remote {
    /// The remote `origin`, or else the first one.
    pub fn of(repository: &Path) -> Option<Self> {
        let config = text(&repository.join(".git/config"));
        let section = config.split_once("[remote \"origin\"]").map_or(&*config, |(_, rest)| rest);
        let url = section
            .lines()
            .find_map(|line| line.trim().strip_prefix("url")?.trim_start().strip_prefix('='))?
            .trim();
        // `git@host:path` is short for an SSH address.
        let url =
            if url.contains("://") { url.into() } else { format!("ssh://{}", url.replacen(':', "/", 1)) };
        let url = reqwest::Url::parse(&url).ok()?;
        let host = url.host_str()?.to_lowercase();
        let server = match url.scheme() {
            "http" | "https" => url.origin().ascii_serialization(),
            _ => format!("https://{host}"),
        };
        Some(Self { host, server, path: url.path().trim_matches('/').trim_end_matches(".git").into() })
    }

    /// A name without a dot is an alias from an SSH config, and says nothing.
    pub fn is_github_server(&self) -> bool {
        self.host.contains('.') && !self.is_github_cloud() && !self.host.contains("github.com")
    }

    fn is_github_cloud(&self) -> bool {
        self.host == "github.com" || self.host.ends_with(".ghe.com")
    }

    /// A job's context as far as the API needs it, with the variables that may serve there.
    pub fn context(&self, forge: Forge, default_branch: &str, env: &Env) -> (Context, Env) {
        let (variable, usual) = match forge {
            Forge::Gitlab => ("CI_API_V4_URL", format!("{}/api/v4", self.server)),
            Forge::Github if self.is_github_cloud() => {
                ("GITHUB_API_URL", format!("https://api.{}", self.host))
            }
            Forge::Github => ("GITHUB_API_URL", format!("{}/api/v3", self.server)),
        };
        let mut own = env.clone();
        // A token that is set for the public forge must not go to whichever host a remote names.
        let is_its_home = env.has(variable) || self.host == format!("{}.com", forge.name().to_lowercase());
        own.retain(|name| is_its_home || !["GITLAB_TOKEN", "GITHUB_TOKEN"].contains(&name));
        let context = Context {
            forge,
            default_branch: Some(default_branch.into()),
            api_url: env.owned(variable).or(Some(usual)),
            project: Some(self.path.clone()),
            ..Context::default()
        };
        (context, own)
    }
}

/// Tells the forge by the remote's name, or else by the CI files.
pub fn forge(repository: &Path) -> Option<Forge> {
    let host = Remote::of(repository).map(|remote| remote.host).unwrap_or_default();
    let signs = [
        (Forge::Gitlab, host.contains("gitlab")),
        (Forge::Github, host.contains("github") || host.ends_with(".ghe.com")),
        (Forge::Gitlab, repository.join(".gitlab-ci.yml").exists()),
        (Forge::Github, repository.join(".github").exists()),
    ];
    signs.into_iter().find_map(|(forge, fits)| fits.then_some(forge))
}

/// The branch that the remote calls its default, else the usual one that exists.
pub fn default_branch(repository: &Path) -> String {
    let head = text(&repository.join(".git/refs/remotes/origin/HEAD"));
    let usual = if repository.join(".git/refs/heads/master").exists()
        && !repository.join(".git/refs/heads/main").exists()
    {
        "master"
    } else {
        "main"
    };
    head.trim().strip_prefix("ref: refs/remotes/origin/").unwrap_or(usual).into()
}
