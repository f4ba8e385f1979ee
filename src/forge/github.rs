//! GitHub, through octocrab's raw requests: its models reject a reply that lacks any field, and
//! its `update_comment` sends the wrong method.

use async_trait::async_trait;
use http::Method;
use http_body_util::{BodyExt, Full};
use octocrab::{FromResponse, Octocrab, Page};
use reqwest::Url;
use serde_json::{Value, json};

use super::http::{MAX_PAGES, Reply, Transport, array, content, segment, text, time};
use super::{Answer, Api, Fault, Merged, Pipeline, Place, Post, Request, State};
use crate::model::commit::Commit;
use crate::system::env::Env;

pub struct Github {
    transport: Transport,
    client: Octocrab,
    base: Url,
    repository: String,
    graphql: Option<String>,
    author: String,
    /// The value of the header, for downloads.
    bearer: String,
}

impl Github {
    pub fn new(
        transport: Transport,
        base: Url,
        repository: String,
        token: Option<String>,
        env: &Env,
        author: Option<&str>,
    ) -> Answer<Self> {
        let token = token.ok_or_else(|| Fault::unauthorised("there is no token"))?;
        let bearer = format!("Bearer {token}");
        // Only the origin, because an enterprise server's GraphQL is not under its REST path.
        let builder = Octocrab::builder().personal_token(token).base_uri(base.origin().ascii_serialization());
        let client = builder
            .and_then(|builder| builder.build_with_reqwest(transport.client.clone()))
            .map_err(|cause| Fault::transport(&cause))?;
        Ok(Self {
            repository: format!("{base}repos/{repository}"),
            graphql: env.owned("GITHUB_GRAPHQL_URL"),
            author: author.unwrap_or("github-actions[bot]").into(),
            bearer,
            transport,
            client,
            base,
        })
    }

    async fn send(&self, method: Method, url: &str, body: Option<Value>) -> Answer<Reply> {
        let once = async || {
            let response = match method {
                Method::POST => self.client._post(url, body.as_ref()).await,
                Method::PATCH => self.client._patch(url, body.as_ref()).await,
                _ => self.client._get(url).await,
            };
            let response = response.map_err(|cause| Fault::transport(&cause))?;
            let (status, headers) = (response.status(), response.headers().clone());
            let body =
                self.client.body_to_string(response).await.map_err(|cause| Fault::transport(&cause))?;
            Ok(Reply { status, headers, body })
        };
        self.transport.persist(&method, once).await
    }

    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Answer<Value> {
        let url = match path.strip_prefix('/') {
            Some(path) => format!("{}{path}", self.base),
            None => format!("{}/{path}", self.repository).trim_end_matches('/').into(),
        };
        self.send(method, &url, body).await?.json()
    }

    async fn page(&self, url: &str) -> Answer<Page<Value>> {
        let Reply { headers, body, .. } = self.send(Method::GET, url, None).await?;
        let mut response = http::Response::new(Full::from(body).map_err(|never| match never {}));
        *response.headers_mut() = headers;
        let page = Page::from_response(response).await;
        page.map_err(|_| Fault::local("the answer was not a list; check the API address and any proxy"))
    }

    async fn all(&self, path: &str, filter: &str) -> Answer<Vec<Value>> {
        let (mut items, mut query) = (Vec::new(), format!("{filter}per_page=100"));
        for _ in 0..MAX_PAGES {
            let page = self.page(&format!("{}/{path}?{query}", self.repository)).await?;
            items.extend(page.items);
            // Only the link's query is taken, so that the token goes nowhere else.
            match page.next.as_ref().and_then(|next| next.query()) {
                Some(next) => query = next.into(),
                None => return Ok(items),
            }
        }
        Err(Fault::local("the list has no end"))
    }

    async fn viewer(&self) -> Option<String> {
        let reply = self
            .send(Method::POST, self.graphql.as_ref()?, Some(json!({"query": "{ viewer { login } }"})))
            .await;
        text(&reply.ok()?.json().ok()?["data"]["viewer"]["login"]).ok()
    }
}

#[async_trait(?Send)]
impl Api for Github {
    async fn me(&self) -> Answer<String> {
        match self.read("/user").await {
            // The workflow's own token, like any app's, is not a user.
            Err(fault) if fault.is_refusal() => {
                Ok(self.viewer().await.unwrap_or_else(|| self.author.clone()))
            }
            user => text(&user?["login"]),
        }
    }

    async fn posts(&self, place: Place<'_>, me: &str) -> Answer<Vec<Post>> {
        let (items, id) = match place {
            Place::Request(number) => (self.all(&format!("issues/{number}/comments"), "").await?, "id"),
            Place::Issues { .. } => {
                let creator = if me.is_empty() { String::new() } else { format!("creator={}&", escaped(me)) };
                (self.all("issues", &format!("state=open&{creator}")).await?, "number")
            }
        };
        let post = |item: &Value| {
            Some(Post {
                id: item[id].as_u64()?,
                author: text(&item["user"]["login"]).ok()?,
                body: text(&item["body"]).ok()?,
                updated: time(&item["updated_at"]),
            })
        };
        Ok(items.iter().filter(|item| item["pull_request"].is_null()).filter_map(post).collect())
    }

    async fn create(&self, place: Place<'_>, body: &str) -> Answer<()> {
        let (path, fields) = match place {
            Place::Request(number) => (format!("issues/{number}/comments"), json!({"body": body})),
            Place::Issues { title } => ("issues".into(), json!({"title": title, "body": body})),
        };
        self.call(Method::POST, &path, Some(fields)).await.map(drop)
    }

    async fn edit(&self, place: Place<'_>, id: u64, body: &str) -> Answer<()> {
        let (path, fields) = match place {
            Place::Request(_) => (format!("issues/comments/{id}"), json!({"body": body})),
            Place::Issues { title } => (format!("issues/{id}"), json!({"title": title, "body": body})),
        };
        self.call(Method::PATCH, &path, Some(fields)).await.map(drop)
    }

    async fn close_issue(&self, id: u64) -> Answer<()> {
        self.call(Method::PATCH, &format!("issues/{id}"), Some(json!({"state": "closed"}))).await.map(drop)
    }

    async fn request(&self, number: u64) -> Answer<Request> {
        let pull = self.read(&format!("pulls/{number}")).await?;
        let state = match pull["state"].as_str() {
            Some("open") => State::Open,
            _ if pull["merged"] == true => State::Merged,
            _ => State::Closed,
        };
        // A deleted fork is null.
        let [head, base] = ["head", "base"].map(|side| pull[side]["repo"]["id"].as_u64());
        Ok(Request { head: text(&pull["head"]["sha"])?, state, is_from_fork: head.is_none() || head != base })
    }

    async fn may_write(&self, login: &str) -> Answer<bool> {
        match self.read(&format!("collaborators/{}/permission", escaped(login))).await {
            Err(fault) if fault.is_not_found() => Ok(false),
            // Gitea has `owner` too.
            access => Ok(matches!(access?["permission"].as_str(), Some("admin" | "write" | "owner"))),
        }
    }

    async fn branch_head(&self, branch: &str) -> Answer<Commit> {
        commit(&self.read(&format!("branches/{}", escaped(branch))).await?["commit"])
    }

    async fn commits_between(&self, from: &str, to: &str) -> Answer<Vec<Commit>> {
        let [from, to] = [from, to].map(escaped);
        let answer = self.read(&format!("compare/{from}...{to}")).await?;
        // Without paging, GitHub gives the last 250.
        let is_whole = |listed: &&Vec<Value>| answer["total_commits"].as_u64() <= Some(listed.len() as u64);
        let listed = answer["commits"].as_array().filter(is_whole);
        listed.ok_or_else(|| Fault::local("it did not list all of the commits"))?.iter().map(commit).collect()
    }

    async fn last_commits(&self, tip: &str) -> Answer<Vec<Commit>> {
        let answer = self.read(&format!("commits?sha={}&per_page=50", escaped(tip))).await?;
        array(&answer)?.iter().rev().map(commit).collect()
    }

    async fn pipelines(&self, branch: &str, commit: &str, job: &str) -> Answer<Vec<Pipeline>> {
        let [sha, name] = [commit, branch].map(escaped);
        let answer = self.read(&format!("actions/runs?head_sha={sha}&branch={name}&per_page=100")).await?;
        let runs = array(&answer["workflow_runs"])?;
        let standing = |run: &Value| {
            let is_ours =
                job.is_empty() || run["path"].as_str().is_none_or(|path| path.split('@').next() == Some(job));
            Some(match (run["event"].as_str().unwrap_or("push"), run["conclusion"].as_str()) {
                ("push" | "workflow_dispatch", None | Some("success")) if is_ours => Pipeline::Applies,
                ("push", _) if is_ours => Pipeline::Stalled,
                // A runbook or an event may have run a playbook of the converge set.
                ("workflow_dispatch" | "repository_dispatch", _) => Pipeline::Stalled,
                _ => return None,
            })
        };
        Ok(runs.iter().filter(|run| run["head_sha"] == commit).filter_map(standing).collect())
    }

    async fn file(&self, commit: &str, path: &str) -> Answer<Option<Vec<u8>>> {
        let [commit, path] = [commit, path].map(escaped);
        content(self.read(&format!("contents/{path}?ref={commit}")).await)
    }

    async fn merged_request(&self, commit: &str, branch: &str, patient: bool) -> Answer<Option<Merged>> {
        let path = format!("commits/{}/pulls", escaped(commit));
        // Just after a merge, GitHub may not yet know where the commit came from.
        for wait in [0, 1, 2, 4].into_iter().filter(|wait| patient || *wait == 0) {
            tokio::time::sleep(self.transport.moment() * wait).await;
            let pulls = self.all(&path, "").await?;
            if let Some(pull) =
                pulls.iter().find(|pull| pull["merged_at"].is_string() && pull["base"]["ref"] == branch)
            {
                return Ok(pull["number"]
                    .as_u64()
                    .map(|number| Merged { number, head: text(&pull["head"]["sha"]).ok() }));
            }
        }
        Ok(None)
    }

    async fn read(&self, path: &str) -> Answer<Value> {
        self.call(Method::GET, path, None).await
    }

    async fn read_all(&self, path: &str, key: Option<&str>) -> Answer<Vec<Value>> {
        let Some(key) = key else { return self.all(path, "").await };
        let mut items = Vec::new();
        for page in 1..MAX_PAGES {
            let answer = self.read(&format!("{path}?per_page=100&page={page}")).await?;
            let some = array(&answer[key])?;
            items.extend(some.iter().cloned());
            if some.is_empty() || Some(items.len() as u64) >= answer["total_count"].as_u64() {
                break;
            }
        }
        Ok(items)
    }

    async fn download(&self, path: &str) -> Answer<Option<Vec<u8>>> {
        self.transport.download(&format!("{}/{path}", self.repository), ("Authorization", &self.bearer)).await
    }

    async fn approvers(&self, Merged { number, head }: &Merged) -> Answer<Vec<String>> {
        // Oldest first. A mere comment leaves an earlier verdict standing.
        let mut verdicts = indexmap::IndexMap::new();
        for review in self.all(&format!("pulls/{number}/reviews"), "").await? {
            if let Ok(login) = text(&review["user"]["login"])
                && !["COMMENTED", "PENDING"].iter().any(|state| review["state"] == *state)
            {
                let is_current = review
                    .get("commit_id")
                    .is_none_or(|commit| head.as_ref().is_none_or(|head| commit == head));
                verdicts.insert(login, review["state"] == "APPROVED" && is_current);
            }
        }
        let mut approvers = Vec::new();
        for (login, _) in verdicts.into_iter().filter(|(_, approves)| *approves) {
            // Anyone who can read a repository can approve in it.
            approvers.extend(self.may_write(&login).await?.then_some(login));
        }
        Ok(approvers)
    }
}

/// Unlike `segment`, it leaves slashes as they are.
fn escaped(path: &str) -> String {
    segment(path).replace("%2F", "/")
}

fn commit(one: &Value) -> Answer<Commit> {
    let parents = one["parents"].as_array().into_iter().flatten();
    // Gitea's branch has a flatter one.
    let inner = one.get("commit").unwrap_or(one);
    Ok(Commit {
        id: text(&one["sha"]).or_else(|_| text(&one["id"]))?,
        parents: parents.filter_map(|parent| text(&parent["sha"]).ok()).collect(),
        message: text(&inner["message"]).unwrap_or_default(),
        committer: text(&inner["committer"]["name"]).unwrap_or_default(),
    })
}
