//! `playgate init`: writes the config and the CI files for an existing repository, and overwrites nothing
//! unless it is asked to update its own files.

mod config;
mod github;
mod gitlab;
mod host_keys;
mod install;
pub mod needs;
mod outline;
pub mod owned;
pub mod scan;
mod update;
mod wiring;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::ci::remote;
use crate::cli::InitOptions;
use crate::config::{Config, Project};
use crate::error::{Doing, Error, Result};
use crate::model::report::Forge;
use crate::policy::keys::plans_from_the_record;
use crate::secrets::RECORD_KEY;
use crate::system::colour::BOLD;
use crate::system::console::Console;
use crate::text::{count, names};
use crate::workflow::invocation::{self, Invocation};
use indexmap::IndexMap;
use needs::UsedBy;
use wiring::Wiring;

const REPLACED: &str = ".playgate/replaced";

pub async fn run(invocation: &Invocation, options: &InitOptions) -> Result<u8> {
    let repository = invocation::repository(&invocation.cwd);
    let forge = options.forge.or_else(|| remote::forge(repository)).ok_or_else(|| {
        Error::usage("nothing here says which forge this is. Pass `--forge gitlab` or `--forge github`.")
    })?;
    if options.update {
        return update(invocation, forge);
    }
    install::check(options.wheel.as_deref())?;
    let (found, default_branch) = (scan::project(&invocation.cwd), remote::default_branch(repository));
    let config_path = invocation.cwd.join(invocation::CONFIG);
    if found.playbooks.is_empty() && !config_path.exists() {
        return Err(Error::usage(
            "no playbook was found here, or below playbooks/ or runbooks/. Run this in the Ansible project's folder, or pass `-C DIR`.",
        ));
    }
    let writer = Writer { console: invocation.console, repository };
    if writer.create(&config_path, config::text(&found, &default_branch).as_bytes())? {
        say_what_is_left_out(invocation.console, &found);
    }

    // Read back, so that a config that was already there shapes the CI files too.
    let config = invocation.config()?;
    let wiring = Wiring::of(&config, options);
    let mut steps = match forge {
        Forge::Gitlab => write_gitlab(&writer, &wiring)?,
        Forge::Github => writer.create_all(github::workflows(&wiring)).map(|()| Vec::new())?,
    };
    let is_published =
        if forge == Forge::Gitlab { options.image.is_some() } else { options.action.is_some() };
    steps.extend(install::arrange(&writer, &wiring, &invocation.cwd, is_published)?);
    if !owned::outdated(&config, forge).is_empty() {
        steps.push("Some of the files that were kept are out of date. Run `playgate init --update`.".into());
    }
    steps.extend(what_the_config_lacks(&config));
    steps.extend(host_keys::arrange(invocation, &writer, &config, options.scan_host_keys).await?);
    steps.push(variables(forge, &[&wiring.projects[..], &wiring.tried].concat()));
    steps.extend(options.runners.is_empty().then(|| runners(forge)));
    let request = if forge == Forge::Gitlab { "merge" } else { "pull" };
    steps.push(format!("Add playgate-out/ and .playgate/ to .gitignore, run `playgate doctor`, commit, and open a {request} request."));
    if wiring.projects.iter().any(plans_from_the_record) {
        steps.push(format!("Its merge applies, and records the hosts. From then on each request is planned from that record, with no key.\nIf the repository is public, put an identity from `playgate secret keygen` in {RECORD_KEY}, for every job."));
    }
    steps.push(match forge {
        Forge::Gitlab => "So that a failed plan blocks the merge, turn on \"Pipelines must succeed\".".into(),
        Forge::Github => "So that a failed plan blocks the merge, make its job a required check.".into(),
    });
    say_what_is_next(invocation.console, &steps);
    Ok(0)
}

fn update(invocation: &Invocation, forge: Forge) -> Result<u8> {
    if !invocation.has_config() {
        return Err(Error::usage(
            "there is no playgate.yml here, so nothing to update. Run `playgate init`, or pass `-C DIR`.",
        ));
    }
    let config = invocation.config()?;
    let repository = invocation::repository(&config.root);
    if !owned::is_wired_to(repository, forge) {
        return Err(Error::usage(format!(
            "{} has none of playgate's CI files for {}, so nothing to update. Run `playgate init`, or name the other forge with `--forge`.",
            repository.display(),
            forge.name()
        )));
    }
    let writer = Writer { console: invocation.console, repository };
    let options = owned::earlier_options(repository);
    let mut files = Vec::from_iter(
        owned::outdated(&config, forge).into_iter().map(|(name, text)| (name, text.into_bytes())),
    );
    if options.vendor {
        let binary = std::env::current_exe().and_then(std::fs::read).doing("read this binary")?;
        let is_other = std::fs::read(repository.join(wiring::VENDORED)).is_ok_and(|own| own != binary);
        files.extend(is_other.then(|| (wiring::VENDORED.into(), binary)));
    }
    files.iter().try_for_each(|(name, content)| writer.replace(name, content))?;
    let mut steps = Vec::new();
    if forge == Forge::Gitlab {
        let gitlab::Pipeline { form, body, .. } = gitlab::pipeline(&Wiring::of(&config, &options));
        steps.extend(what_the_pipeline_lacks(&repository.join(".gitlab-ci.yml"), &form, &body));
    }
    match files.is_empty() {
        true => invocation.console.say("playgate's CI files are up to date.", None),
        false => steps.push(format!(
            "Check that the jobs install this release of playgate, review `git diff`, and commit. The files as they were are in {REPLACED}/."
        )),
    }
    say_what_is_next(invocation.console, &steps);
    Ok(0)
}

fn say_what_is_left_out(console: Console, found: &scan::Found) {
    let mut by_reason: IndexMap<&str, Vec<&String>> = IndexMap::new();
    found.left_out.iter().for_each(|(path, why)| by_reason.entry(why).or_default().push(path));
    for (why, paths) in by_reason {
        let each = if paths.len() > 1 { "each " } else { "" };
        let text = format!(
            "       left out {}, {each}because {why}: {}",
            count(paths.len(), "playbook"),
            names(paths)
        );
        console.say(&text, None);
    }
    if !found.left_out.is_empty() {
        console.say("       To offer one as a runbook, take the `#` off its line in playgate.yml.", None);
    }
}

fn say_what_is_next(console: Console, steps: &[String]) {
    if !steps.is_empty() {
        console.say("\nNext:", Some(BOLD));
    }
    for (at, step) in steps.iter().enumerate() {
        console.say(&format!("{}. {}", at + 1, step.replace('\n', "\n   ")), None);
    }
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

    /// The old content is kept, since git may not have it.
    fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let (path, kept) = (self.repository.join(name), self.repository.join(REPLACED).join(name));
        if !path.exists() {
            return self.create(&path, content).map(drop);
        }
        let replace = || {
            std::fs::create_dir_all(kept.parent().unwrap_or(self.repository))?;
            std::fs::copy(&path, &kept)?;
            // Renamed into place, since the file may be this very program.
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(self.repository))?;
            draft.write_all(content)?;
            draft.as_file().set_permissions(path.metadata()?.permissions())?;
            draft.persist(path.canonicalize()?).map(drop).map_err(|failure| failure.error)
        };
        replace().doing(format_args!("write {name}"))?;
        self.console.say(&format!("updated {name}"), None);
        Ok(())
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
    Ok(what_the_pipeline_lacks(&path, &form, &body))
}

/// `.gitlab-ci.yml` is the user's own, so it is never edited.
fn what_the_pipeline_lacks(path: &Path, form: &str, body: &str) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let lacks = |part: &str, starts: &[&str]| {
        part.lines()
            .map(str::trim)
            .filter(|line| starts.iter().any(|start| line.starts_with(start)))
            .any(|line| !text.contains(line))
    };
    let include = lacks(body, &["- local:", "name:", "runbook:", "environment:"]).then(|| {
        format!(
            "Add this to .gitlab-ci.yml, which needs the stages `test` and `deploy`:\n{}",
            body.trim_end()
        )
    });
    let form = lacks(form, &["PLAYGATE_"]).then(|| {
        format!(
            "For the form of \"New pipeline\" (GitLab 17.11 or later), begin .gitlab-ci.yml with this:\n{}",
            form.trim_end()
        )
    });
    include.into_iter().chain(form).collect()
}

fn what_the_config_lacks(config: &Config) -> impl Iterator<Item = String> {
    let idle =
        config.projects().iter().all(|project| project.playbooks.values().all(|playbook| !playbook.converge));
    let converge = idle
        .then_some("In playgate.yml, put `converge: true` on the playbooks that every merge should apply.");
    let branches = (config.has_environments() && !config.names_a_branch()).then_some(
        "In playgate.yml, give each environment that CI applies its `branch`. Then run `playgate init --update`.",
    );
    converge.into_iter().chain(branches).map(Into::into)
}

fn variables(forge: Forge, projects: &[Project]) -> String {
    let needs = needs::of(projects, forge);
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
            let note = needs.iter().any(|need| need.used_by == UsedBy::Applies).then_some(free_plan);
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
