//! What only the pipeline's own files say of a job.

use std::path::Path;

use serde_json::Value;

use crate::system::env::Env;

/// GitLab's own limits are 150 includes and 11 levels of `extends`.
const MAX_FILES: usize = 150;
const MAX_LEVELS: usize = 11;

/// GitLab sets `CI_JOB_MANUAL` for `when: delayed` too, and no variable or API tells the two apart.
/// Files that are included from elsewhere are not seen.
pub fn is_delayed(env: &Env) -> bool {
    let (Some(root), Some(job)) = (env.get("CI_PROJECT_DIR"), env.get("CI_JOB_NAME")) else { return false };
    let documents = documents(Path::new(root), env.get("CI_CONFIG_PATH").unwrap_or(".gitlab-ci.yml"));
    // `parallel` adds ` 1/3` or `: [a, b]` to the name.
    let is_ours = |name: &&String| {
        job.strip_prefix(*name).is_some_and(|rest| {
            rest.is_empty()
                || rest.starts_with(": [")
                || rest.strip_prefix(' ').is_some_and(|share| {
                    share.contains('/') && share.starts_with(|c: char| c.is_ascii_digit())
                })
        })
    };
    let mut names =
        documents.iter().filter_map(Value::as_object).flat_map(|jobs| jobs.keys()).filter(is_ours);
    names.any(|name| waits(&documents, name, MAX_LEVELS) == Some(true))
}

/// The including file comes before those that it includes, as it wins over them.
fn documents(root: &Path, first: &str) -> Vec<Value> {
    let (mut files, mut all) = (vec![first.to_owned()], Vec::new());
    for at in 0..MAX_FILES {
        let Some(file) = files.get(at) else { break };
        let text = std::fs::read_to_string(root.join(file.trim_start_matches('/'))).unwrap_or_default();
        for document in serde_saphyr::from_multiple::<Value>(&text).unwrap_or_default() {
            files.extend(
                listed(&document["include"])
                    .filter_map(|one| one.as_str().or(one["local"].as_str()))
                    .map(String::from),
            );
            all.push(document);
        }
    }
    all
}

/// `None` if neither the job nor what it extends says when it runs.
fn waits(documents: &[Value], name: &str, levels: usize) -> Option<bool> {
    let jobs = || documents.iter().filter_map(|document| document.get(name));
    let is_delayed = |entry: &Value| entry["when"] == "delayed";
    let own = jobs().find(|job| job.get("when").or(job.get("rules")).is_some());
    own.map(|job| is_delayed(job) || listed(&job["rules"]).any(is_delayed)).or_else(|| {
        let parents =
            Vec::from_iter(jobs().flat_map(|job| listed(&job["extends"])).filter_map(Value::as_str));
        parents
            .into_iter()
            .rev()
            .filter(|_| levels > 0)
            .find_map(|parent| waits(documents, parent, levels - 1))
    })
}

fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}
