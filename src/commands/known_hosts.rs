//! The names under which ssh looks up each host's key. ssh itself is asked, and connects nowhere.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use crate::ansible::Session;
use crate::error::Result;
use crate::select::Surveyed;
use crate::text::ranges;

#[derive(PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: String,
    /// As it stands in a known_hosts file.
    pub entry: String,
}

impl Address {
    pub fn scan_arguments(&self) -> [&str; 4] {
        ["-p", &self.port, "--", &self.host]
    }
}

/// Says which hosts `addresses` leaves out, if any.
pub fn left_out(surveyed: &[Surveyed]) -> Option<String> {
    let hosts =
        Vec::from_iter(IndexSet::<_>::from_iter(surveyed.iter().flat_map(|one| &one.inventory.unaddressed)));
    (!hosts.is_empty()).then(|| {
        format!(
            "the address of `{}` needs the vault password or a running play. Set that password, or pass `-J`.",
            ranges::summary(&hosts)
        )
    })
}

/// Each address, with the inventory's hosts that have it.
pub async fn addresses(
    session: &mut Session,
    surveyed: &[Surveyed],
    root: &Path,
) -> Result<IndexMap<Address, Vec<String>>> {
    let endpoints: IndexMap<_, _> = surveyed
        .iter()
        .flat_map(|one| &one.inventory.endpoints)
        .map(|one| (&one.host, &one.arguments))
        .collect();
    let mut found: IndexMap<Address, Vec<String>> = IndexMap::new();
    for (name, arguments) in endpoints {
        let spec = session.spec("ssh", ["-G".to_owned()].iter().chain(arguments), root);
        let (_, settings) = session.supervisor.capture(spec).await?;
        let setting =
            |name: &str| settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let Some((host, port)) = setting("hostname").zip(setting("port")) else { continue };
        let entry = setting("hostkeyalias")
            .map_or_else(|| if port == "22" { host.into() } else { format!("[{host}]:{port}") }, Into::into);
        found.entry(Address { host: host.into(), port: port.into(), entry }).or_default().push(name.clone());
    }
    Ok(found)
}
