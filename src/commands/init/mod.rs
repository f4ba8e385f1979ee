//! `playgate init`: writes the config and the CI files for an existing repository, and overwrites nothing.

mod config;
mod github;
mod gitlab;
mod host_keys;
mod install;
pub mod needs;
pub mod scan;
mod wiring;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::ci::remote::{self, Remote};
use crate::cli::InitOptions;
use crate::config::{Config, Project};
use crate::error::{Doing, Error, Result};
use crate::model::report::Forge;
use crate::system::colour::BOLD;
use crate::system::console::Console;
use crate::workflow::invocation::{self, Invocation};
use needs::Holder;
use wiring::Wiring;

pub async fn run(invocation: &Invocation, options: &InitOptions) -> Result<u8> {
    let repository = invocation::repository(&invocation.cwd);
    let forge = options.forge.or_else(|| remote::forge(repository)).ok_or_else(|| {
        Error::usage("nothing here says which forge this is. Pass `--forge gitlab` or `--forge github`.")
    })?;
    install::check(options.wheel.as_deref())?;
    let (found, default_branch) = (scan::project(&invocation.cwd), remote::default_branch(repository));
    let config_path = invocation.cwd.join(invocation::CONFIG);
    if found.playbooks.is_empty() && !config_path.exists() {
        return Err(Error::usage(
            "no playbook was found here, in playbooks/ or in runbooks/. Run this in the Ansible project's folder, or pass `-C DIR`.",
        ));
    }
    let writer = Writer { console: invocation.console, repository };
    writer.create(&config_path, config::text(&found, &default_branch).as_bytes())?;

    // Read back, so that a config that was already there shapes the CI files too.
    let config = invocation.config()?;
    let deployed = Some(config.deployed(&default_branch)).filter(|all| !all.is_empty());
    let projects = deployed.unwrap_or_else(|| config.projects().into_iter().take(1).collect());
    let tried = config.open_to_tries();
    let directory = invocation.cwd.strip_prefix(repository).unwrap_or(Path::new("")).to_string_lossy();
    let on_own_server = Remote::of(repository).is_some_and(|remote| remote.is_github_server());
    let wiring = Wiring {
        options,
        projects: &projects,
        tried: &tried,
        directory: &directory,
        default_branch: &default_branch,
        on_own_server,
    };

    let mut steps = match forge {
        Forge::Gitlab => write_gitlab(&writer, &wiring)?,
        Forge::Github => writer.create_all(github::workflows(&wiring)).map(|()| Vec::new())?,
    };
    let is_published =
        if forge == Forge::Gitlab { options.image.is_some() } else { options.action.is_some() };
    steps.extend(install::arrange(&writer, &wiring, &invocation.cwd, is_published)?);
    steps.extend(what_the_config_lacks(&config));
    steps.extend(host_keys::arrange(invocation, &writer, &config, options.scan_host_keys).await?);
    steps.push(variables(forge, &[projects, tried].concat()));
    steps.extend(options.runners.is_empty().then(|| runners(forge)));
    let request = if forge == Forge::Gitlab { "merge" } else { "pull" };
    steps.push(format!("Add playgate-out/ and .playgate/ to .gitignore, run `playgate doctor`, commit, and open a {request} request."));
    steps.push(match forge {
        Forge::Gitlab => "So that a failed plan blocks the merge, turn on \"Pipelines must succeed\".".into(),
        Forge::Github => "So that a failed plan blocks the merge, make its job a required check.".into(),
    });
    invocation.console.say("\nNext:", Some(BOLD));
    steps.iter().enumerate().for_each(|(at, step)| {
        invocation.console.say(&format!("{}. {}", at + 1, step.replace('\n', "\n   ")), None)
    });
    Ok(0)
}

struct Writer<'a> {
    console: Console,
    repository: &'a Path,
}

impl Writer<'_> {
    /// Returns whether the file is new.
    fn create(&self, path: &Path, content: &[u8]) -> Result<bool> {
        let shown = path.strip_prefix(self.repository).unwrap_or(path).display();
        let new = path.symlink_metadata().is_err();
        if new {
            let mode =
                if content.starts_with(b"#!") || content.starts_with(b"\x7fELF") { 0o777 } else { 0o666 };
            let made = std::fs::create_dir_all(path.parent().unwrap_or(self.repository));
            let file = made
                .and_then(|()| std::fs::File::options().write(true).create_new(true).mode(mode).open(path));
            file.and_then(|mut file| file.write_all(content)).doing(format_args!("write {shown}"))?;
        }
        self.console.say(
            &if new { format!("wrote  {shown}") } else { format!("kept   {shown}, which was already there") },
            None,
        );
        Ok(new)
    }

    fn create_all(&self, files: wiring::Files) -> Result<()> {
        files
            .iter()
            .try_for_each(|(path, text)| self.create(&self.repository.join(path), text.as_bytes()).map(drop))
    }
}

/// Returns what is left for the user to do.
fn write_gitlab(writer: &Writer, wiring: &Wiring) -> Result<Vec<String>> {
    let gitlab::Pipeline { files, form, body } = gitlab::pipeline(wiring);
    writer.create_all(files)?;
    let path = writer.repository.join(".gitlab-ci.yml");
    if writer.create(&path, format!("{form}{body}").as_bytes())? {
        return Ok(Vec::new());
    }
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let lacks = |part: &str, starts: &[&str]| {
        part.lines()
            .map(str::trim)
            .filter(|line| starts.iter().any(|start| line.starts_with(start)))
            .any(|line| !text.contains(line))
    };
    let include = lacks(&body, &["- local:", "name:", "runbook:", "environment:"]).then(|| {
        format!(
            "Add this to .gitlab-ci.yml, which needs the stages `test` and `deploy`:\n{}",
            body.trim_end()
        )
    });
    let form = lacks(&form, &["PLAYGATE_"]).then(|| {
        format!(
            "For the form of \"New pipeline\" (GitLab 17.11 or later), begin .gitlab-ci.yml with this:\n{}",
            form.trim_end()
        )
    });
    Ok(include.into_iter().chain(form).collect())
}

fn what_the_config_lacks(config: &Config) -> impl Iterator<Item = String> {
    let idle =
        config.projects().iter().all(|project| project.playbooks.values().all(|playbook| !playbook.converge));
    let converge = idle
        .then_some("In playgate.yml, put `converge: true` on the playbooks that every merge should apply.");
    let branches = (config.has_environments() && !config.names_a_branch()).then_some(
        "In playgate.yml, give each environment that CI applies its `branch`. Then delete the CI files, and run `playgate init` again.",
    );
    converge.into_iter().chain(branches).map(Into::into)
}

fn variables(forge: Forge, projects: &[Project]) -> String {
    let needs = Vec::from_iter(
        needs::of(projects).into_iter().filter(|need| forge == Forge::Gitlab || need.holder != Holder::Token),
    );
    let rows: String = needs
        .iter()
        .map(|need| {
            format!(
                "\n  {}\n      {}{}",
                need.name(forge),
                need.value(forge).replace('\n', "\n      "),
                need.advice(forge)
            )
        })
        .collect();
    let free_plan = "\nA private repository on the Free plan has no environment secrets. There, anyone who can push can read a key\nthat applies, so upgrade the plan, or let only those push who may deploy.";
    match forge {
        _ if needs.is_empty() => "No variable is needed.".into(),
        Forge::Gitlab => format!("Set these under Settings > CI/CD > Variables:{rows}"),
        Forge::Github => {
            let note = needs.iter().any(|need| need.holder == Holder::Applies).then_some(free_plan);
            format!(
                "Set these under Settings > Secrets and variables > Actions:{rows}{}",
                note.unwrap_or_default()
            )
        }
    }
}

fn runners(forge: Forge) -> String {
    let how = if forge == Forge::Gitlab {
        "add `.playgate: {tags: [TAG]}` to .gitlab-ci.yml"
    } else {
        "put its labels in each `runs-on`"
    };
    format!("If only a runner inside your network reaches the hosts, {how}.")
}
