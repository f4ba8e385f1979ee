//! The first `playgate.yml` of a project.

use super::scan::{Found, is_production, stem};
use super::wiring::{list, quote};

/// A name for each path, as a config accepts it and no two alike.
fn ids<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for name in names {
        let id = name
            .replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-")
            .trim_start_matches(['-', '_', '.'])
            .to_owned();
        ids.push(if id.is_empty() || ids.contains(&id) { format!("{id}{}", ids.len() + 1) } else { id });
    }
    ids.iter().map(|id| quote(id)).collect()
}

pub fn text(found: &Found, default_branch: &str) -> String {
    let mut text = String::from(
        "# `playgate validate` checks this file, and `playgate schema` describes every key.\nversion: 1\n\n",
    );
    text += &match &found.inventories[..] {
        [] | [_] if found.config_names_inventory => {
            "# The inventory is the one that ansible.cfg names.\n".into()
        }
        [] => "# No inventory was found. Name yours:\n# inventory: inventory.yml\n".into(),
        [(_, path)] => format!("inventory: {}\n", quote(path)),
        several => {
            let mut lines = String::from(
                "# A request plans the environments that its target branch applies.\n# One without a branch runs only with --env.\nenvironments:\n",
            );
            for (id, (name, path)) in ids(several.iter().map(|(name, _)| name.as_str())).iter().zip(several) {
                let branch = if is_production(name) {
                    format!("branch: {}", quote(default_branch))
                } else {
                    format!("# branch: {id}")
                };
                lines += &format!("  {id}:\n    inventory: {}\n    {branch}\n", quote(path));
            }
            lines
        }
    };
    text += "
# Remove this block if no task uses SSH.
ssh:
  credentials: DEPLOY # the private key is in the variable DEPLOY_SSH_KEY or DEPLOY_SSH_KEY_B64
  known_hosts: known_hosts # host keys are always checked
  # user: deploy
  # plan_credentials: DEPLOY_PLAN # a second key, if requests are to be planned live and not from the record

";
    if !found.requirements.is_empty() {
        text += &format!("requirements: {}\n\n", list(&found.requirements));
    }
    if found.uses_vault {
        text += "vault_password: {env: VAULT_PASSWORD}\n\n";
    }
    text += "# Those with `converge: true` are planned and applied, in this order.\n# The others are runbooks, which only run when a person starts them.\nplaybooks:\n";
    let paths = Vec::from_iter(
        found.playbooks.iter().map(|(path, _)| path).chain(found.left_out.iter().map(|(path, _)| path)),
    );
    // Of two with one name, the later is called after its folder too.
    let name =
        |(at, path): (usize, &&String)| match paths[..at].iter().any(|earlier| stem(earlier) == stem(path)) {
            true => format!("{}-{}", path.rsplit('/').nth(1).unwrap_or_default(), stem(path)),
            false => stem(path).into(),
        };
    let names = Vec::from_iter(paths.iter().enumerate().map(name));
    let mut ids = ids(names.iter().map(String::as_str)).into_iter();
    for ((path, converge), id) in found.playbooks.iter().zip(&mut ids) {
        text += &format!(
            "  {id}:\n    path: {}\n{}",
            quote(path),
            if *converge { "    converge: true\n" } else { "" }
        );
    }
    for ((path, why), id) in found.left_out.iter().zip(ids) {
        text += &format!("  # {id}: {{path: {}}} # left out: {why}\n", quote(path));
    }
    text + "\ngate:\n  fail_on_skip: [apply] # a missing key must not pass for a deployment\n"
}
