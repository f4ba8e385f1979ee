//! What the stand-in forges keep of finished jobs.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use super::Kind;

/// One job, in a pipeline of its own.
#[derive(Clone)]
pub struct Job {
    pub name: String,
    /// The forge's word for what started it.
    pub source: String,
    pub branch: String,
    pub commit: String,
    /// By their paths from its `--out`.
    pub files: Vec<(String, Vec<u8>)>,
}

pub enum Served {
    Json(Value),
    Bytes(Vec<u8>),
    /// The path of a store that refuses the forge's token.
    Elsewhere(String),
    Missing,
}

impl Job {
    pub fn new(name: &str, source: &str, commit: &str, out: &Path) -> Self {
        let records = std::fs::read_dir(out.join("records")).into_iter().flatten().flatten();
        let file = |entry: std::fs::DirEntry| {
            (format!("records/{}", entry.file_name().display()), std::fs::read(entry.path()).unwrap())
        };
        let (name, branch) = (format!("playgate-{name}"), "main".into());
        Self {
            name,
            source: source.into(),
            branch,
            commit: commit.into(),
            files: records.map(file).collect(),
        }
    }

    pub fn zipped(&self) -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, content) in &self.files {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(content).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    fn file(&self, path: &[&str]) -> Served {
        let found = self.files.iter().find(|(name, _)| format!("playgate-out/{name}") == path.join("/"));
        found.map_or(Served::Missing, |(_, content)| Served::Bytes(content.clone()))
    }
}

/// `jobs` are oldest first, and `query` gives a parameter. IDs start at 1000.
pub fn serve(
    kind: Kind,
    jobs: &[Job],
    path: &[&str],
    query: &dyn Fn(&str) -> Option<String>,
) -> Option<Served> {
    let newest_first = || jobs.iter().enumerate().rev().map(|(at, job)| (at + 1000, job));
    let by_id = |id: &str| jobs.get(id.parse::<usize>().ok()?.checked_sub(1000)?);
    Some(match (kind, path) {
        (Kind::Gitlab, ["pipelines"]) if query("sha").is_none() => {
            let own = newest_first().filter(|(_, job)| Some(&job.branch) == query("ref").as_ref());
            Served::Json(own.map(|(id, job)| json!({"id": id, "source": job.source})).collect())
        }
        (Kind::Gitlab, ["pipelines", id, "jobs"]) => Served::Json(json!([
            {"id": id.parse::<u64>().ok()?, "name": by_id(id)?.name, "tag": false, "artifacts_file": {}}
        ])),
        (Kind::Gitlab, ["jobs", "artifacts", branch, "raw", file @ ..]) => {
            let mut own = newest_first().filter(|(_, job)| job.branch == *branch);
            let named = own.find(|(_, job)| Some(&job.name) == query("job").as_ref());
            named.map_or(Served::Missing, |(_, job)| job.file(file))
        }
        (Kind::Gitlab, ["jobs", id, "artifacts", file @ ..]) => by_id(id)?.file(file),
        (Kind::Github, ["actions", "artifacts"]) => {
            let artifact = |(id, job): (usize, &Job)| {
                json!({"id": id, "name": job.name, "expired": false, "workflow_run": {
                    "id": id, "head_branch": job.branch, "head_sha": job.commit, "repository_id": 42, "head_repository_id": 42,
                }})
            };
            Served::Json(json!({"artifacts": Vec::from_iter(newest_first().map(artifact))}))
        }
        (Kind::Github, ["actions", "runs", id]) => Served::Json(json!({"event": by_id(id)?.source})),
        (Kind::Github, ["actions", "artifacts", id, "zip"]) => Served::Elsewhere(format!("/store/{id}")),
        (Kind::Github, ["compare", range]) if jobs.iter().any(|job| range.ends_with(&job.commit)) => {
            Served::Json(json!({"ahead_by": u8::from(range.ends_with("unmerged"))}))
        }
        _ => return None,
    })
}
