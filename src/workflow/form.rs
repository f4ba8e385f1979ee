//! The hosts and tags that a person has typed into a forge's form. They can only narrow a runbook.

use crate::cli::Common;
use crate::config::Playbook;
use crate::config::values::List;
use crate::error::{Error, Result};
use crate::select::CliFilter;
use crate::system::env::Env;
use crate::text::names;

const HOSTS: &str = "PLAYGATE_HOSTS";
const TAGS: &str = "PLAYGATE_TAGS";

/// Takes them as `--limit` and `--tags`.
pub fn fill_in(flags: &mut Common, env: &Env) -> Result<()> {
    for (name, flag, is_given) in
        [(HOSTS, "--limit", flags.limit.is_some()), (TAGS, "--tags", !flags.tags.is_empty())]
    {
        if is_given && env.has(name) {
            return Err(Error::usage(format!(
                "this job has both `{flag}` and `{name}`. Leave the form's field empty."
            )));
        }
    }
    if env.get(HOSTS).is_some_and(|hosts| hosts.contains('@')) {
        return Err(Error::usage(format!(
            "`{HOSTS}` cannot name a file with `@`. List the hosts or groups."
        )));
    }
    let listed =
        |text: String| Vec::from_iter(text.split([',', ' ', '\t']).filter(|word| !word.is_empty())).join(",");
    flags.limit = flags.limit.take().or(env.owned(HOSTS).map(listed));
    flags.tags.extend(env.owned(TAGS).map(listed));
    Ok(())
}

/// `--tags` would replace the runbook's own, and turn on tasks that are tagged `never`.
pub fn within_the_runbook(
    env: &Env,
    (id, runbook): (&String, &Playbook),
    mut filter: CliFilter,
) -> Result<CliFilter> {
    let own = runbook.tags.as_ref().map_or(Vec::new(), List::words);
    let others = Vec::from_iter(filter.tags.iter().filter(|tag| !own.contains(tag)));
    if !env.has(TAGS) || others.is_empty() {
        return Ok(filter);
    }
    if !(own.is_empty() || own.iter().any(|tag| tag == "all")) {
        return Err(Error::usage(format!(
            "`{id}` runs only the tags {}, so the form cannot choose {}. Choose among those.",
            names(&own),
            names(others)
        )));
    }
    filter.skip_tags.push("never".into());
    Ok(filter)
}
