//! `playgate init`: writes the config and the CI files for an existing repository, and overwrites nothing.

mod files;
mod scan;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::known_hosts;
use crate::cli::InitOptions;
use crate::config::{Config, Project};
use crate::error::{Doing, Error, Result};
use crate::model::report::Forge;
use crate::select::Schedule;
use crate::system::colour::BOLD;
use crate::workflow::invocation::{self, Invocation};
use files::{VENDORED, Wiring};

pub async fn run(invocation: &Invocation, options: &InitOptions) -> Result<u8> {
    let repository = invocation::repository(&invocation.cwd);
    let forge = options.forge.or_else(|| scan::forge(repository));
    let forge = forge.ok_or_else(|| {
        Error::usage("nothing here says which forge this is. Pass `--forge gitlab` or `--forge github`.")
    })?;
    let (found, default_branch) = (scan::project(&invocation.cwd), scan::default_branch(repository));
    let config_path = invocation.cwd.join(invocation::CONFIG);
    if found.playbooks.is_empty() && !config_path.exists() {
        return Err(Error::usage(
            "no playbook was found here, in playbooks/ or in runbooks/. Run this in the Ansible project's folder, or pass `-C DIR`.",
        ));
    }
    let create = |path: &Path, content: &[u8]| create(invocation, repository, path, content);
    create(&config_path, files::config(&found, &default_branch).as_bytes())?;

    // Read back, so that a config that was already there shapes the CI files too.
    let config = invocation.config()?;
    let (projects, secrets) = (config.projects(), config.secret_variables());
    let secrets = [secrets, projects.iter().flat_map(Project::credentials).collect()].concat();
    let directory = invocation.cwd.strip_prefix(repository).unwrap_or(Path::new("")).to_string_lossy();
    let wiring = Wiring {
        options,
        projects: &projects,
        directory: &directory,
        default_branch: &default_branch,
        secrets: &secrets,
    };
    let (texts, include) =
        if forge == Forge::Gitlab { wiring.gitlab() } else { (wiring.github(), String::new()) };
    texts.iter().try_for_each(|(path, text)| create(&repository.join(path), text.as_bytes()).map(drop))?;

    let mut steps = Vec::new();
    let pipeline = repository.join(".gitlab-ci.yml");
    if forge == Forge::Gitlab
        && !create(&pipeline, include.as_bytes())?
        && !std::fs::read_to_string(&pipeline).is_ok_and(|text| text.contains("playgate.yml"))
    {
        steps.push(format!(
            "Add this to .gitlab-ci.yml, which needs the stages `test` and `deploy`:\n{}",
            include.trim_end()
        ));
    }
    let (published, flag) =
        if forge == Forge::Gitlab { (&options.image, "--image") } else { (&options.action, "--action") };
    if published.is_none()
        && create(
            &repository.join(VENDORED),
            &std::env::current_exe().and_then(std::fs::read).doing("read this binary")?,
        )?
    {
        steps.push(format!("{VENDORED} is a copy of this binary, for the jobs to run. To keep it out of the repository, start again with `{flag}`."));
    }
    if projects.iter().all(|project| project.playbooks.values().all(|playbook| !playbook.converge)) {
        steps.push(
            "In playgate.yml, put `converge: true` on the playbooks that every merge should apply.".into(),
        );
    }
    if config.has_environments() && !config.names_a_branch() {
        steps.push("In playgate.yml, give each environment that CI applies its `branch`.".into());
    }
    for project in &projects {
        let Some(file) = project
            .ssh()
            .and_then(|ssh| ssh.known_hosts.as_ref())
            .filter(|file| !project.resolve(file).exists())
        else {
            continue;
        };
        let step = match options.scan_host_keys {
            true => {
                create(
                    &project.resolve(file),
                    scan_host_keys(invocation, &config, &projects).await?.as_bytes(),
                )?;
                format!("Verify the keys in {} against the hosts: a scan trusts whoever answers.", file.value)
            }
            false => format!(
                "Put the hosts' keys in {}: copy their lines from your own known_hosts, or run `playgate init --scan-host-keys`.",
                file.value
            ),
        };
        steps.extend((!steps.contains(&step)).then_some(step));
    }
    steps.push(variables(forge, &projects));
    steps.push("Add playgate-out/ and .playgate/ to .gitignore, run `playgate validate`, commit, and open a merge request.".into());
    invocation.console.say("\nNext:", Some(BOLD));
    steps.iter().enumerate().for_each(|(at, step)| {
        invocation.console.say(&format!("{}. {}", at + 1, step.replace('\n', "\n   ")), None)
    });
    Ok(0)
}

/// Returns whether the file is new.
fn create(invocation: &Invocation, repository: &Path, path: &Path, content: &[u8]) -> Result<bool> {
    let shown = path.strip_prefix(repository).unwrap_or(path).display();
    let new = path.symlink_metadata().is_err();
    if new {
        let mode = if content.starts_with(b"#!") || content.starts_with(b"\x7fELF") { 0o777 } else { 0o666 };
        let made = std::fs::create_dir_all(path.parent().unwrap_or(repository));
        let file =
            made.and_then(|()| std::fs::File::options().write(true).create_new(true).mode(mode).open(path));
        file.and_then(|mut file| file.write_all(content)).doing(format_args!("write {shown}"))?;
    }
    invocation.console.say(
        &if new { format!("wrote  {shown}") } else { format!("kept   {shown}, which was already there") },
        None,
    );
    Ok(new)
}

async fn scan_host_keys(invocation: &Invocation, config: &Config, projects: &[Project]) -> Result<String> {
    let mut lines = std::collections::BTreeSet::new();
    for project in projects {
        let mut session = invocation.session(config, project)?;
        let scanned = async {
            let (_, surveyed) = invocation.look(&mut session, &Schedule::everything(project), true).await?;
            for (address, _) in known_hosts::addresses(&mut session, &surveyed, &project.root).await? {
                let mut spec = session.spec("ssh-keyscan", address.scan_arguments(), &project.root);
                spec.drop_stderr = true;
                let (_, output) = session.supervisor.capture(spec).await?;
                let keys: Vec<_> = output
                    .lines()
                    .filter(|line| !line.starts_with('#'))
                    .filter_map(|line| line.split_once(' '))
                    .collect();
                if keys.is_empty() {
                    invocation
                        .console
                        .warn(&format!("{} did not answer; add its key yourself.", address.entry));
                }
                lines.extend(keys.iter().map(|(_, key)| format!("{} {key}\n", address.entry)));
            }
            Ok(())
        };
        let scanned: Result<()> = scanned.await;
        session.supervisor.finish().await;
        scanned?;
    }
    Ok(lines.into_iter().collect())
}

fn variables(forge: Forge, projects: &[Project]) -> String {
    let gitlab = forge == Forge::Gitlab;
    let mut rows = indexmap::IndexMap::new();
    for project in projects {
        let (suffix, form) = if gitlab { ("_B64", ", as `base64 -w0` prints it. Masked") } else { ("", "") };
        if let Some(ssh) = project.ssh() {
            let guard = if gitlab {
                " and protected."
            } else {
                ". A secret of the environment `production`, limited to the apply branch."
            };
            rows.extend(ssh.credentials.as_ref().map(|prefix| {
                (
                    format!("{}_SSH_KEY{suffix}", prefix.0),
                    format!("The private key that applies{form}{guard}"),
                )
            }));
            let open = if gitlab { ", not protected." } else { ". A repository secret." };
            let text = format!(
                "The private key that plans{form}{open} Whoever can push a branch can use it, so give it little."
            );
            rows.extend(
                ssh.plan_credentials.as_ref().map(|prefix| (format!("{}_SSH_KEY{suffix}", prefix.0), text)),
            );
        }
        let text = if gitlab {
            "Masked. Plans need it too, so it cannot be protected if they are to run."
        } else {
            "A repository secret."
        };
        rows.extend(
            project
                .secrets()
                .filter_map(|secret| secret.variable())
                .map(|name| (name.to_owned(), text.to_owned())),
        );
    }
    if gitlab {
        rows.insert("PLAYGATE_TOKEN".into(), "An access token with the `api` scope and the Reporter role, for comments. Masked, not protected.".into());
    }
    let place =
        if gitlab { "Settings > CI/CD > Variables" } else { "Settings > Secrets and variables > Actions" };
    let rows: String = rows.iter().map(|(name, text)| format!("\n  {name}\n      {text}")).collect();
    format!("Set these under {place}:{}", if rows.is_empty() { " none are needed." } else { &rows })
}
