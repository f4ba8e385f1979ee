//! How the repository is set up on its forge, as far as the token may see. Nothing here writes.

mod github;
mod gitlab;

use super::http::segment;
use super::{Answer, Api};
use crate::model::report::Forge;

pub struct Token {
    /// `None` where the forge does not say.
    pub can_comment: Option<bool>,
    /// What it can do beyond commenting here, each as the end of "the token …".
    pub excess: Vec<String>,
    pub expires: Option<jiff::civil::Date>,
}

pub struct Variable {
    pub name: String,
    /// A job on any branch can read it.
    pub open_to_branches: bool,
    pub masked: bool,
    /// The only environment whose jobs get it.
    pub environment: Option<String>,
}

pub enum Requirement {
    /// A failed plan blocks the merge.
    Plan,
    /// It does, but a request whose pipeline was skipped merges without one.
    Skippable,
    /// Other checks do, and none of them is a plan.
    Others(Vec<String>),
    Nothing,
}

pub async fn token(api: &dyn Api, forge: Forge) -> Answer<Token> {
    match forge {
        Forge::Gitlab => gitlab::token(api).await,
        Forge::Github => github::token(api).await,
    }
}

pub fn too_strong(token: &Token) -> String {
    format!(
        "the token {}, and whoever can push a branch can read it. Replace it with that of an account that has the Reporter role in this project alone.",
        token.excess.join(" and ")
    )
}

/// The CI variables that the token may list. Their values are never kept.
pub async fn variables(api: &dyn Api, forge: Forge) -> Answer<Vec<Variable>> {
    match forge {
        Forge::Gitlab => gitlab::variables(api).await,
        Forge::Github => github::variables(api).await,
    }
}

pub async fn requirement(api: &dyn Api, forge: Forge, branch: &str) -> Answer<Requirement> {
    match forge {
        Forge::Gitlab => gitlab::requirement(api).await,
        Forge::Github => github::requirement(api, &segment(branch)).await,
    }
}

pub async fn is_protected(api: &dyn Api, forge: Forge, branch: &str) -> Answer<bool> {
    let folder = if forge == Forge::Gitlab { "repository/branches" } else { "branches" };
    Ok(api.read(&format!("{folder}/{}", segment(branch))).await?["protected"] == true)
}
