//! GitLab. The gitlab crate describes each endpoint; its own client is not used, because it
//! calls `/user` at once, cannot take our certificates, and takes a short page for the last.

use async_trait::async_trait;
use gitlab::api::Endpoint;
use gitlab::api::common::NameOrId;
use gitlab::api::projects::issues::{CreateIssue, EditIssue, IssueState, IssueStateEvent, Issues};
use gitlab::api::projects::merge_requests::MergeRequest;
use gitlab::api::projects::merge_requests::approvals::MergeRequestApprovals;
use gitlab::api::projects::merge_requests::notes::{
    CreateMergeRequestNote, EditMergeRequestNote, MergeRequestNotes,
};
use gitlab::api::projects::repository::branches::{Branch, Branches};
use gitlab::api::projects::repository::commits::MergeRequests;
use gitlab::api::users::CurrentUser;
use jiff::Timestamp;
use reqwest::Url;
use serde_json::Value;

use super::http::{MAX_PAGES, Reply, Transport, array, content, segment, text, time};
use super::{Answer, Api, Fault, Merged, Pipeline, Place, Post, Request, State};
use crate::config::freeze::Window;
use crate::model::commit::Commit;

const JOB_TOKEN: &str = "JOB-TOKEN";

pub struct Gitlab {
    transport: Transport,
    base: Url,
    project: String,
    /// The header's name and value.
    token: (&'static str, String),
}

impl Gitlab {
    /// The job's own token can read branches and requests, which is enough to notice a stale apply.
    pub fn new(
        transport: Transport,
        base: Url,
        project: String,
        token: Option<String>,
        job_token: Option<String>,
    ) -> Answer<Self> {
        let token = token.map(|token| ("PRIVATE-TOKEN", token)).or(job_token.map(|token| (JOB_TOKEN, token)));
        let token = token.ok_or_else(|| Fault::unauthorised("there is no token"))?;
        Ok(Self { transport, base, project, token })
    }

    async fn send(&self, endpoint: &impl Endpoint, page: Option<&str>) -> Answer<Reply> {
        let mut url = self.base.join(&endpoint.endpoint()).map_err(Fault::local)?;
        endpoint.parameters().add_to_url(&mut url);
        url.query_pairs_mut()
            .extend_pairs(page.iter().flat_map(|page| [("per_page", "100"), ("page", page)]));
        url.set_query(url.clone().query().filter(|query| !query.is_empty()));
        let body = endpoint.body().map_err(Fault::local)?;
        let once = async || {
            let request = self.transport.client.request(endpoint.method(), url.clone());
            let mut request = request.header(self.token.0, &self.token.1);
            if let Some((kind, bytes)) = &body {
                request = request.header("Content-Type", *kind).body(bytes.clone());
            }
            let response = request.send().await.map_err(|cause| Fault::transport(&cause))?;
            let (status, headers) = (response.status(), response.headers().clone());
            let body = response.text().await.map_err(|cause| Fault::transport(&cause))?;
            Ok(Reply { status, headers, body })
        };
        self.transport.persist(&endpoint.method(), once).await
    }

    fn reading(&self, path: &str) -> Reading {
        let own = || format!("projects/{}/{path}", NameOrId::from(self.project.as_str()));
        Reading(path.strip_prefix('/').map_or_else(|| own().trim_end_matches('/').into(), Into::into))
    }

    async fn call<E: std::fmt::Display>(&self, endpoint: Result<impl Endpoint, E>) -> Answer<Value> {
        self.send(&endpoint.map_err(Fault::local)?, None).await?.json()
    }

    async fn merge_request(&self, number: u64) -> Answer<Value> {
        self.call(MergeRequest::builder().project(&*self.project).merge_request(number).build()).await
    }

    async fn all<E: std::fmt::Display>(&self, endpoint: Result<impl Endpoint, E>) -> Answer<Vec<Value>> {
        let (endpoint, mut items, mut page) = (endpoint.map_err(Fault::local)?, Vec::new(), "1".to_owned());
        for _ in 0..MAX_PAGES {
            let reply = self.send(&endpoint, Some(&page)).await?;
            items.extend(reply.list()?);
            // Notes that we may not read are removed after paging, so even an empty page is no end.
            match reply.header("x-next-page") {
                Some(next) => page = next.into(),
                None => return Ok(items),
            }
        }
        Err(Fault::local("the list has no end"))
    }
}

#[async_trait(?Send)]
impl Api for Gitlab {
    async fn me(&self) -> Answer<String> {
        if self.token.0 == JOB_TOKEN {
            return Err(Fault::unauthorised("there is no token"));
        }
        let id = self.call(CurrentUser::builder().build()).await?["id"].as_u64();
        id.map(|id| id.to_string()).ok_or_else(|| Fault::local("the token's user has no ID"))
    }

    async fn posts(&self, place: Place<'_>, me: &str) -> Answer<Vec<Post>> {
        let project = self.project.as_str();
        let (items, id, body) = match place {
            Place::Request(number) => {
                let notes = MergeRequestNotes::builder().project(project).merge_request(number).build();
                (self.all(notes).await?, "id", "body")
            }
            Place::Issues { .. } => {
                let mut issues = Issues::builder();
                if !me.is_empty() {
                    issues.author(me.parse::<u64>().map_err(Fault::local)?);
                }
                let issues = issues.project(project).state(IssueState::Opened).build();
                (self.all(issues).await?, "iid", "description")
            }
        };
        let post = |item: &Value| {
            Some(Post {
                id: item[id].as_u64()?,
                author: item["author"]["id"].to_string(),
                body: item[body].as_str()?.into(),
                updated: time(&item["updated_at"]),
            })
        };
        Ok(items.iter().filter(|item| item["system"] != true).filter_map(post).collect())
    }

    async fn create(&self, place: Place<'_>, body: &str) -> Answer<()> {
        let (project, mut note, mut issue) =
            (&*self.project, CreateMergeRequestNote::builder(), CreateIssue::builder());
        match place {
            Place::Request(number) => {
                self.call(note.project(project).merge_request(number).body(body).build()).await
            }
            Place::Issues { title } => {
                self.call(issue.project(project).title(title).description(body).build()).await
            }
        }
        .map(drop)
    }

    async fn edit(&self, place: Place<'_>, id: u64, body: &str) -> Answer<()> {
        let (mut note, mut issue) = (EditMergeRequestNote::builder(), EditIssue::builder());
        let (note, issue) = (note.project(&*self.project).note(id), issue.project(&*self.project).issue(id));
        match place {
            Place::Request(number) => self.call(note.merge_request(number).body(body).build()).await,
            Place::Issues { title } => self.call(issue.title(title).description(body).build()).await,
        }
        .map(drop)
    }

    async fn close_issue(&self, id: u64) -> Answer<()> {
        let mut issue = EditIssue::builder();
        issue.project(&*self.project).issue(id).state_event(IssueStateEvent::Close);
        self.call(issue.build()).await.map(drop)
    }

    async fn request(&self, number: u64) -> Answer<Request> {
        let request = self.merge_request(number).await?;
        let state = match request["state"].as_str() {
            // A request is locked while it is being merged.
            Some("opened" | "locked") => State::Open,
            Some("merged") => State::Merged,
            _ => State::Closed,
        };
        let [source, target] = ["source_project_id", "target_project_id"].map(|side| request[side].as_u64());
        let is_from_fork = source.is_none() || source != target;
        Ok(Request { head: text(&request["sha"])?, state, is_from_fork })
    }

    async fn may_write(&self, user: &str) -> Answer<bool> {
        const DEVELOPER: u64 = 30;
        match self.read(&format!("members/all/{}", user.parse::<u64>().map_err(Fault::local)?)).await {
            Err(fault) if fault.is_not_found() => Ok(false),
            member => Ok(member?["access_level"].as_u64() >= Some(DEVELOPER)),
        }
    }

    async fn branch_head(&self, branch: &str) -> Answer<Commit> {
        let project = self.project.as_str();
        let found = match self.token.0 {
            // It may list branches, but not read one.
            JOB_TOKEN => {
                let listed = self.all(Branches::builder().project(project).search(branch).build()).await?;
                listed.into_iter().find(|item| item["name"] == branch).unwrap_or_default()
            }
            _ => self.call(Branch::builder().project(project).branch(branch).build()).await?,
        };
        commit(&found["commit"])
    }

    async fn commits_between(&self, from: &str, to: &str) -> Answer<Vec<Commit>> {
        let answer =
            self.read(&format!("repository/compare?from={}&to={}", segment(from), segment(to))).await?;
        array(&answer["commits"])?.iter().map(commit).collect()
    }

    async fn last_commits(&self, tip: &str) -> Answer<Vec<Commit>> {
        let answer = self
            .read(&format!("repository/commits?ref_name={}&first_parent=true&per_page=30", segment(tip)))
            .await?;
        array(&answer)?.iter().rev().map(commit).collect()
    }

    async fn pipelines(&self, branch: &str, commit: &str, job: &str) -> Answer<Vec<Pipeline>> {
        let all = self
            .read_all(&format!("pipelines?ref={}&sha={}", segment(branch), segment(commit)), None)
            .await?;
        let mut found = Vec::new();
        for pipeline in all.iter().filter(|one| one["sha"] == commit && one["source"] != "schedule") {
            let jobs =
                self.read_all(&format!("pipelines/{}/jobs", pipeline["id"]), None).await.unwrap_or_default();
            let own = jobs.iter().find(|one| one["name"] == job).map(|own| &own["status"]);
            // A job waits as `created` also behind one that a person must start.
            let status = own.filter(|status| **status != "created").unwrap_or(&pipeline["status"]);
            found.push(match status.as_str().unwrap_or_default() {
                _ if pipeline["status"] == "skipped" => Pipeline::Skipped,
                _ if own.is_none() && !jobs.is_empty() => Pipeline::Stalled,
                "failed" | "canceled" | "canceling" | "manual" | "skipped" => Pipeline::Stalled,
                _ => Pipeline::Applies,
            });
        }
        Ok(found)
    }

    async fn file(&self, commit: &str, path: &str) -> Answer<Option<Vec<u8>>> {
        content(self.read(&format!("repository/files/{}?ref={}", segment(path), segment(commit))).await)
    }

    async fn merged_request(&self, commit: &str, branch: &str, _: bool) -> Answer<Option<Merged>> {
        let requests =
            self.all(MergeRequests::builder().project(self.project.as_str()).sha(commit).build()).await?;
        let merged = requests
            .iter()
            .find(|request| request["state"] == "merged" && request["target_branch"] == branch);
        Ok(merged.and_then(|request| {
            Some(Merged { number: request["iid"].as_u64()?, head: text(&request["sha"]).ok() })
        }))
    }

    async fn read(&self, path: &str) -> Answer<Value> {
        self.send(&self.reading(path), None).await?.json()
    }

    async fn read_all(&self, path: &str, _: Option<&str>) -> Answer<Vec<Value>> {
        self.all(Ok::<_, Fault>(self.reading(path))).await
    }

    async fn download(&self, path: &str) -> Answer<Option<Vec<u8>>> {
        let url = self.base.join(&self.reading(path).0).map_err(Fault::local)?;
        self.transport.download(url.as_str(), (self.token.0, &self.token.1)).await
    }

    async fn approvers(&self, merged: &Merged) -> Answer<Vec<String>> {
        let (project, number) = (self.project.as_str(), merged.number);
        let approvals = MergeRequestApprovals::builder().project(project).merge_request(number).build();
        let (request, approvals) = (self.merge_request(number).await?, self.call(approvals).await?);
        let given = array(&approvals["approved_by"])?;
        // An approval has no commit, and on older servers no time either.
        let last_push = match given.iter().any(|one| time(&one["approved_at"]).is_some()) {
            true => last_change(self.read_all(&format!("merge_requests/{number}/versions"), None).await?),
            false => None,
        };
        let people = given
            .iter()
            .filter(|one| time(&one["approved_at"]).is_none_or(|at| Some(at) >= last_push))
            .map(|one| &one["user"]["username"])
            .filter(|name| **name != request["author"]["username"]);
        people.map(text).collect()
    }

    async fn freezes(&self) -> Answer<Vec<Window>> {
        let periods = self.read_all("freeze_periods", None).await?;
        let window = |one: &Value| {
            let field = |name| one[name].as_str();
            Window::cron(field("freeze_start")?, field("freeze_end")?, field("cron_timezone")?)
        };
        Ok(periods.iter().filter_map(window).collect())
    }
}

fn commit(one: &Value) -> Answer<Commit> {
    let parents = one["parent_ids"].as_array().into_iter().flatten();
    Ok(Commit {
        id: text(&one["id"])?,
        parents: parents.filter_map(|parent| text(parent).ok()).collect(),
        message: text(&one["message"]).unwrap_or_default(),
        committer: String::new(),
    })
}

/// When the request got the diff that it has now. A plain rebase keeps its patch ID.
fn last_change(mut versions: Vec<Value>) -> Option<Timestamp> {
    versions.sort_by_key(|version| std::cmp::Reverse(time(&version["created_at"])));
    let patch = &versions.first()?["patch_id_sha"];
    let alike = versions.iter().take_while(|version| patch.is_string() && version["patch_id_sha"] == *patch);
    time(&alike.last().or(versions.first())?["created_at"])
}

/// A GET of a path for which the gitlab crate has no endpoint.
struct Reading(String);

impl Endpoint for Reading {
    fn method(&self) -> http::Method {
        http::Method::GET
    }

    fn endpoint(&self) -> std::borrow::Cow<'static, str> {
        self.0.clone().into()
    }
}
