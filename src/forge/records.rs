//! Finds the record of the hosts among the artifacts of the apply branch's own jobs.

use std::io::{Cursor, Read};

use serde_json::Value;

use super::http::{array, segment, text};
use super::{Answer, Api, Fault};
use crate::model::report::Forge;
use crate::record::MAX_BYTES;

/// An apply and a drift check may overlap, and then each lacks the other's entries.
const WANTED: usize = 2;
/// How far back to look: in GitLab's pipelines of the branch, and in pages of all of GitHub's artifacts.
const PIPELINES: usize = 30;
const PAGES: usize = 10;
const MAX_DOWNLOADS: usize = 20;

pub struct Search<'a> {
    pub branch: &'a str,
    /// The file's path from a job's `--out`.
    pub file: &'a str,
    /// GitLab: the folders among a job's artifacts that may be that, and this job's name.
    pub folders: Vec<String>,
    pub job: &'a str,
}

/// The newest few, newest first.
pub async fn find(api: &dyn Api, forge: Forge, search: &Search<'_>) -> Answer<Vec<Vec<u8>>> {
    match forge {
        Forge::Github => on_github(api, search).await,
        Forge::Gitlab => match on_gitlab(api, search).await {
            Err(fault) if fault.is_refusal() => by_the_names_of_jobs(api, search).await,
            found => found,
        },
    }
}

async fn on_gitlab(api: &dyn Api, search: &Search<'_>) -> Answer<Vec<Vec<u8>>> {
    let listed = api.read(&format!("pipelines?ref={}&per_page={PIPELINES}", segment(search.branch))).await?;
    let is_the_branchs =
        |one: &&Value| ["push", "schedule", "web"].iter().any(|source| one["source"] == *source);
    let mut found = Vec::new();
    for pipeline in array(&listed)?.iter().filter(is_the_branchs) {
        let mut jobs = api.read_all(&format!("pipelines/{}/jobs", pipeline["id"]), None).await?;
        // A tag may have the branch's name, and a try runs a request's playbooks.
        jobs.retain(|job| {
            job["tag"] == false && job["name"].as_str().is_some_and(|name| !name.contains("-try-"))
        });
        // Each of playgate's jobs leaves a JUnit file. That of `merge` comes after its shards.
        let has_junit = |job: &Value| {
            job["artifacts"].as_array().is_some_and(|all| all.iter().any(|one| one["file_type"] == "junit"))
        };
        jobs.sort_by_key(|job| std::cmp::Reverse((has_junit(job), job["id"].as_u64())));
        for job in jobs.iter().filter(|job| job["artifacts_file"].is_object()).take(MAX_DOWNLOADS) {
            if let Some(bytes) =
                in_folders(api, search, |path| format!("jobs/{}/artifacts/{path}", job["id"])).await?
            {
                found.push(bytes);
                break;
            }
        }
        if found.len() == WANTED {
            break;
        }
    }
    Ok(found)
}

/// The job's own token may list nothing, but may have a file of the branch's last pipeline that passed.
async fn by_the_names_of_jobs(api: &dyn Api, search: &Search<'_>) -> Answer<Vec<Vec<u8>>> {
    let (start, mut found) =
        (search.job.rsplit_once("-plan").map_or("playgate", |(start, _)| start), Vec::new());
    for job in ["apply", "drift"].map(|end| segment(&format!("{start}-{end}"))) {
        let branch = segment(search.branch);
        let path = |path: &str| {
            format!("jobs/artifacts/{branch}/raw/{path}?job={job}&search_recent_successful_pipelines=true")
        };
        found.extend(in_folders(api, search, path).await?);
    }
    Ok(found)
}

async fn in_folders(
    api: &dyn Api,
    search: &Search<'_>,
    address: impl Fn(&str) -> String,
) -> Answer<Option<Vec<u8>>> {
    for folder in &search.folders {
        let path = segment(&format!("{folder}/{}", search.file)).replace("%2F", "/");
        if let Some(bytes) = api.download(&address(&path)).await? {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

async fn on_github(api: &dyn Api, search: &Search<'_>) -> Answer<Vec<Vec<u8>>> {
    let (mut found, mut downloads) = (Vec::new(), 0);
    for page in 1..=PAGES {
        let listed = api.read(&format!("actions/artifacts?per_page=100&page={page}")).await?;
        let all = array(&listed["artifacts"])?;
        for artifact in all.iter().filter(|one| may_hold_it(one, search.branch)) {
            if found.len() == WANTED || downloads == MAX_DOWNLOADS {
                return Ok(found);
            }
            if is_trusted(api, &artifact["workflow_run"], search.branch).await? {
                downloads += 1;
                let archive = api.download(&format!("actions/artifacts/{}/zip", artifact["id"])).await?;
                found.extend(archive.map(|bytes| inside(&bytes, search.file)).transpose()?.flatten());
            }
        }
        if all.len() < 100 {
            break;
        }
    }
    Ok(found)
}

fn may_hold_it(artifact: &Value, branch: &str) -> bool {
    let (run, name) = (&artifact["workflow_run"], artifact["name"].as_str().unwrap_or_default());
    ["apply", "drift", "record"].iter().any(|word| name.contains(word))
        && artifact["expired"] == false
        && run["head_branch"] == branch
        && run["head_repository_id"] == run["repository_id"]
}

/// A request from that branch, a comment and a tag of its name all show the branch too.
async fn is_trusted(api: &dyn Api, run: &Value, branch: &str) -> Answer<bool> {
    let event = api.read(&format!("actions/runs/{}", run["id"])).await?["event"].take();
    if !["push", "schedule", "workflow_dispatch"].iter().any(|own| event == *own) {
        return Ok(false);
    }
    let (commit, head) = (text(&run["head_sha"])?, api.branch_head(branch).await?.id);
    if commit == head {
        return Ok(true);
    }
    match api.read(&format!("compare/{}...{}", segment(&head), segment(&commit))).await {
        Err(fault) if fault.is_not_found() => Ok(false),
        compared => Ok(compared?["ahead_by"] == 0),
    }
}

fn inside(archive: &[u8], file: &str) -> Answer<Option<Vec<u8>>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).map_err(Fault::local)?;
    let Some(at) = archive.index_for_name(file) else { return Ok(None) };
    let mut bytes = Vec::new();
    archive
        .by_index(at)
        .map_err(Fault::local)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(Fault::local)?;
    Ok(Some(bytes))
}
