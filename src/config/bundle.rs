//! Where a playbook's `bundle` comes from.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::Secret;

/// A zip or tar.gz that holds the project: `url` with `sha256`, or `path`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "`{url: …, sha256: …}` or `{path: …}`")]
pub struct Bundle {
    pub url: Option<String>,
    pub path: Option<String>,
    pub sha256: Option<Sha256>,
    /// Sent to the URL's own host, and to no other.
    pub token: Option<Secret>,
    /// The header that carries the token as it is, such as `PRIVATE-TOKEN`. Default: a bearer token.
    pub token_header: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Sha256(pub String);

impl TryFrom<String> for Sha256 {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digits = text.trim().to_lowercase().trim_start_matches("sha256:").to_owned();
        (digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit()))
            .then_some(Self(digits))
            .ok_or("this must be 64 hex digits. Copy them from `sha256sum` or `playgate bundle`")
    }
}
