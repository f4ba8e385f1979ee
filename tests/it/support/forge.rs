//! Stateful stand-ins for the GitLab and GitHub APIs, both served under a sub-path.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use super::Kind;
use super::artifacts::{self, Job, Served};

pub const TOKEN: &str = "forge-token-0123456789";
pub const BOT: u64 = 1;
/// When every post was last edited.
const POSTED_AT: &str = "2030-01-01T10:00:00Z";
/// GitLab's ID for `stranger`.
pub const STRANGER: &str = "66";

pub struct Forge {
    pub url: String,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Default)]
pub struct Post {
    pub id: u64,
    pub author: u64,
    pub body: String,
    /// Only an issue has one.
    pub title: Option<String>,
    pub closed: bool,
    /// A comment on request 8, and not on 7.
    pub is_on_8: bool,
    /// GitLab pages over notes that the token may not read, and then leaves them out.
    pub unreadable: bool,
}

#[derive(Clone)]
pub enum Fault {
    Status(u16),
    RateLimit {
        status: u16,
        seconds: u32,
    },
    /// Carried out, and then answered with 502.
    LostReply,
    /// Everything is deleted just before this request is served.
    Deleted,
    Silence,
}

#[derive(Default)]
pub struct State {
    pub posts: Vec<Post>,
    /// `METHOD /path`, and the body.
    pub requests: Vec<(String, String)>,
    /// A method, part of a path, what goes wrong and how often.
    faults: Vec<(&'static str, &'static str, Fault, usize)>,
    held: Vec<Request>,
    pub request_head: String,
    /// By request, where it is not that.
    pub heads: BTreeMap<u64, String>,
    /// `closed` or `merged`, once request 7 is no longer open. Request 8 always is, with the same head.
    pub request_end: Option<&'static str>,
    pub is_from_fork: bool,
    pub branch_head: String,
    /// Commits after the job's, oldest first, as `history` makes them.
    commits: Vec<Value>,
    /// Each commit that has a pipeline, with GitLab's word for how its job stands. `None` refuses the list.
    pub pipelines: Option<Vec<(String, &'static str)>>,
    /// The commit that merging request 8 made, if it was merged.
    pub merge_of_8: String,
    /// The commit that merging request 7 made.
    pub merge_commit: String,
    /// The login of GitHub's token, which is refused `GET /user`.
    pub app: String,
    /// Of request 7, oldest first: who, and GitHub's word for it. `author` wrote it, and `stranger` may only read.
    pub reviews: Vec<(&'static str, &'static str)>,
    /// Those of them whose approval came before the last push.
    pub early_reviewers: Vec<&'static str>,
    /// How often GitHub is still to say that no request has the merge commit.
    pub lag: usize,
    /// Further answers to `GET`, by the end of the path. Any other setting is refused.
    pub settings: Vec<(&'static str, Value)>,
    /// Those that have finished, oldest first.
    pub jobs: Vec<Job>,
    next_id: u64,
}

type Reply = (u16, Vec<(&'static str, String)>, Value);

impl Forge {
    pub fn start(kind: Kind) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State {
            app: "github-actions[bot]".into(),
            next_id: 10_000,
            ..State::default()
        }));
        let forge = Self {
            url: format!("http://{}/sub", server.server_addr()),
            server: server.clone(),
            state: state.clone(),
        };
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|request| state.lock().unwrap().serve(kind, request))
        });
        forge
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn fail(&self, method: &'static str, path: &'static str, fault: Fault, times: usize) {
        self.state().faults.push((method, path, fault, times));
    }

    pub fn set(&self, path: &'static str, answer: Value) -> &Self {
        self.state().settings.push((path, answer));
        self
    }

    pub fn merge(&self, head: &str, merge_commit: &str) {
        let mut state = self.state();
        (state.request_head, state.merge_commit, state.branch_head) =
            (head.into(), merge_commit.into(), merge_commit.into());
    }

    /// Keeps the artifacts of a job of `main`.
    pub fn keep(&self, name: &str, source: &str, commit: &str, ran: &super::Outcome) {
        self.state().jobs.push(Job::new(name, source, commit, &ran.out));
        let _ = std::fs::remove_dir_all(ran.out.join("records"));
    }

    /// The branch goes on from `start`, through these commits and their messages.
    pub fn history(&self, kind: Kind, start: &str, commits: &[(&str, &str)]) {
        let parents = [start].into_iter().chain(commits.iter().map(|(id, _)| *id));
        let commit = |(parent, (id, message)): (&str, &(&str, &str))| {
            kind.pick(
                json!({"id": id, "message": message, "parent_ids": [parent]}),
                json!({"sha": id, "commit": {"message": message}, "parents": [{"sha": parent}]}),
            )
        };
        let mut state = self.state();
        state.commits = parents.zip(commits).map(commit).collect();
        state.branch_head = commits.last().map_or(start, |(id, _)| id).into();
    }

    /// Adds one commit to the branch.
    pub fn extend(&self, kind: Kind, parent: &str, commit: &str) {
        let earlier = std::mem::take(&mut self.state().commits);
        self.history(kind, parent, &[(commit, "")]);
        self.state().commits.splice(..0, earlier);
    }

    /// The bodies of the bot's comments, oldest first.
    pub fn comments(&self) -> Vec<String> {
        self.state()
            .posts
            .iter()
            .filter(|post| post.author == BOT && post.title.is_none())
            .map(|post| post.body.clone())
            .collect()
    }

    pub fn issues(&self) -> Vec<Post> {
        self.state().posts.iter().filter(|post| post.title.is_some()).cloned().collect()
    }

    /// How many requests changed, or tried to change, something.
    pub fn writes(&self) -> usize {
        self.state()
            .requests
            .iter()
            .filter(|(line, _)| !line.starts_with("GET") && !line.contains("graphql"))
            .count()
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn form(text: &str) -> HashMap<String, String> {
    reqwest::Url::parse(&format!("http://form/?{text}")).unwrap().query_pairs().into_owned().collect()
}

fn message(status: u16, text: &str) -> Reply {
    (status, Vec::new(), json!({"message": text}))
}

impl State {
    fn serve(&mut self, kind: Kind, mut request: Request) {
        let mut body = String::new();
        request.as_reader().read_to_string(&mut body).unwrap();
        let (method, url) = (request.method().to_string(), request.url().to_owned());
        self.requests.push((format!("{method} {url}"), body.clone()));
        let due = self
            .faults
            .iter_mut()
            .find(|(verb, path, _, left)| method.starts_with(verb) && url.contains(path) && *left > 0);
        let fault = due.map(|(.., fault, left)| (fault.clone(), *left -= 1).0);
        let header = |name: &'static str| {
            request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name))
                .map(|header| header.value.to_string())
        };
        let authorised = header(kind.pick("PRIVATE-TOKEN", "Authorization"))
            == Some(format!("{}{TOKEN}", kind.pick("", "Bearer ")));
        // GitLab's job token may list branches and requests, fetch a branch's artifact, and nothing more that we use.
        let job_may = header("JOB-TOKEN").is_some()
            && method == "GET"
            && ["/branches?", "/merge_requests", "/jobs/artifacts/"].iter().any(|part| url.contains(part));
        let stored = url.strip_prefix("/store/").filter(|_| header("Authorization").is_none());
        let served = match stored {
            Some(id) => Some(Served::Bytes(self.jobs[id.parse::<usize>().unwrap() - 1000].zipped())),
            None => self.artifact(kind, &url).filter(|_| fault.is_none() && (authorised || job_may)),
        };
        if let Some(served) = served {
            return drop(
                request.respond(match served {
                    Served::Json(value) => Response::from_data(value.to_string()),
                    Served::Bytes(bytes) => Response::from_data(bytes),
                    Served::Missing => Response::from_data("{}").with_status_code(404),
                    Served::Elsewhere(path) => Response::from_data("")
                        .with_status_code(302)
                        .with_header(Header::from_bytes("Location", path).unwrap()),
                }),
            );
        }

        let (status, headers, answer) = match fault {
            Some(Fault::Silence) => return self.held.push(request),
            Some(Fault::Status(status)) => message(status, &format!("refused {TOKEN}")),
            Some(Fault::RateLimit { status, seconds }) => {
                (status, vec![("Retry-After", seconds.to_string())], json!({"message": "slow down"}))
            }
            _ if !authorised && !job_may => message(401, "401 Unauthorized"),
            _ => {
                if matches!(fault, Some(Fault::Deleted)) {
                    self.posts.clear();
                }
                let (path, query) = url.split_once('?').unwrap_or((&url, ""));
                let path = path.split_once("/sub/api/").map_or("", |(_, rest)| rest);
                let fields = kind.pick(json!(form(&body)), serde_json::from_str(&body).unwrap_or_default());
                let reply =
                    self.route(kind, &method, &path.split('/').collect::<Vec<_>>(), &form(query), &fields);
                if matches!(fault, Some(Fault::LostReply)) { message(502, "Bad Gateway") } else { reply }
            }
        };
        let response = Response::from_string(answer.to_string()).with_status_code(status);
        let _ = request.respond(headers.iter().fold(response, |response, (name, value)| {
            response.with_header(Header::from_bytes(*name, &**value).unwrap())
        }));
    }

    fn artifact(&self, kind: Kind, url: &str) -> Option<Served> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = Vec::from_iter(path.split('/').skip(kind.pick(6, 7)));
        artifacts::serve(kind, &self.jobs, &path, &|name| form(query).remove(name))
    }

    fn route(
        &mut self,
        kind: Kind,
        method: &str,
        path: &[&str],
        query: &HashMap<String, String>,
        fields: &Value,
    ) -> Reply {
        let ok = |value| (200, Vec::new(), value);
        let bare = json!({kind.pick("id", "sha"): self.branch_head});
        let head = self.commits.last().filter(|last| last[kind.pick("id", "sha")] == self.branch_head);
        let branch = json!({"name": "main", "commit": head.unwrap_or(&bare)});
        let setting =
            self.settings.iter().rev().find(|(end, _)| method == "GET" && path.join("/").ends_with(end));
        if let Some((_, answer)) = setting {
            return ok(answer.clone());
        }
        let is_early = |who: &str| self.early_reviewers.contains(&who);
        let rest = match (kind, path) {
            (Kind::Gitlab, ["v4", "user"]) => return ok(json!({"id": BOT})),
            (Kind::Github, ["v3", "user"]) => return message(403, "Resource not accessible by integration"),
            (Kind::Github, ["graphql"]) => return ok(json!({"data": {"viewer": {"login": self.app}}})),
            (Kind::Gitlab, ["v4", "projects", "42" | "o%2Fr", rest @ ..])
            | (Kind::Github, ["v3", "repos", "o", "r", rest @ ..]) => rest,
            _ => return message(404, "Not Found"),
        };
        match (kind, method, rest) {
            (Kind::Gitlab, "GET", ["merge_requests", number @ ("7" | "8")])
            | (Kind::Github, "GET", ["pulls", number @ ("7" | "8")]) => ok(self.request(kind, number)),
            (Kind::Gitlab, "GET", ["merge_requests", _]) | (Kind::Github, "GET", ["pulls", _]) => {
                message(404, "Not Found")
            }
            (Kind::Gitlab, "GET", ["members", "all", who]) => {
                ok(json!({"access_level": if *who == STRANGER { 20 } else { 30 }}))
            }
            (Kind::Gitlab, "GET", ["merge_requests", "7", "approvals"]) => {
                let verdicts: BTreeMap<_, _> =
                    self.reviews.iter().filter(|(_, state)| *state != "COMMENTED").copied().collect();
                let standing = verdicts.iter().filter(|(_, state)| **state == "APPROVED");
                let approval = |who: &str| {
                    json!({"user": {"username": who}, "approved_at": if is_early(who) { "2030-01-01T10:30:00.000Z" } else { "2030-01-01T11:30:00.000Z" }})
                };
                ok(json!({"approved_by": Vec::from_iter(standing.map(|(who, _)| approval(who)))}))
            }
            // The last is a plain rebase, which voids no approval.
            (Kind::Gitlab, "GET", ["merge_requests", "7", "versions"]) => ok([(12, "b"), (11, "b"), (10, "a")]
                .map(|(hour, patch)| json!({"created_at": format!("2030-01-01T{hour}:00:00.000Z"), "patch_id_sha": patch}))
                .into()),
            (Kind::Github, "GET", ["pulls", "7", "reviews"]) => {
                let commit = |who| if is_early(who) { "0000000" } else { &self.request_head };
                let review = |&(who, state): &(&'static str, &str)| json!({"user": {"login": who}, "state": state, "commit_id": commit(who)});
                ok(self.reviews.iter().map(review).collect())
            }
            (Kind::Github, "GET", ["commits", _, "pulls"]) if self.lag > 0 => {
                self.lag -= 1;
                ok(json!([]))
            }
            (Kind::Github, "GET", ["collaborators", who, "permission"]) => {
                ok(json!({"permission": if *who == "stranger" { "read" } else { "write" }}))
            }
            (Kind::Gitlab, "GET", ["repository", "compare"]) | (Kind::Github, "GET", ["compare", _]) if !self.commits.is_empty() => {
                ok(json!({"total_commits": self.commits.len(), "commits": self.commits}))
            }
            (Kind::Gitlab, "GET", ["repository", "commits"]) | (Kind::Github, "GET", ["commits"]) => {
                ok(self.commits.iter().rev().cloned().collect())
            }
            (Kind::Gitlab, "GET", ["pipelines", ..]) | (Kind::Github, "GET", ["actions", "runs"]) if self.pipelines.is_some() => {
                ok(self.pipelines(kind, rest, query))
            }
            (Kind::Gitlab, "GET", ["freeze_periods"]) => {
                // The second is under way for all of the year but its last second.
                ok(json!([
                    {"freeze_start": "every friday", "freeze_end": "0 8 * * 1", "cron_timezone": "UTC"},
                    {"freeze_start": "0 0 1 1 *", "freeze_end": "59 59 23 31 12 *", "cron_timezone": "Asia/Tokyo"},
                ]))
            }
            (Kind::Gitlab, "GET", ["repository", "branches"]) => {
                ok(json!([{"name": "main-old", "commit": {"id": "0"}}, branch]))
            }
            (Kind::Gitlab, "GET", ["repository", "branches", _]) | (Kind::Github, "GET", ["branches", _]) => {
                ok(branch)
            }
            (Kind::Gitlab, "GET", ["repository", "commits", sha, "merge_requests"])
            | (Kind::Github, "GET", ["commits", sha, "pulls"]) => {
                let request = |number, merged: bool| {
                    let head = self.heads.get(&number).unwrap_or(&self.request_head);
                    kind.pick(
                    json!({"iid": number, "state": if merged { "merged" } else { "opened" }, "target_branch": "main", "sha": head}),
                    json!({"number": number, "merged_at": merged.then_some("2030-01-01T00:00:00Z"), "base": {"ref": "main"}, "head": {"sha": head}}),
                )
                };
                ok(json!([request(8, *sha == self.merge_of_8), request(7, *sha == self.merge_commit)]))
            }
            (Kind::Gitlab, "GET", ["merge_requests", number @ ("7" | "8"), "notes"])
            | (Kind::Github, "GET", ["issues", number @ ("7" | "8"), "comments"]) => self.page(kind, Some(number), query),
            (_, "GET", ["issues"]) => self.page(kind, None, query),
            (Kind::Gitlab, "POST", ["merge_requests", "7" | "8", "notes"])
            | (Kind::Github, "POST", ["issues", "7" | "8", "comments"])
            | (_, "POST", ["issues"]) => {
                let is_on_8 = rest.get(1) == Some(&"8");
                self.next_id += 1;
                self.posts.push(Post { id: self.next_id, author: BOT, is_on_8, ..Post::default() });
                (201, Vec::new(), self.update(kind, self.next_id, fields).2)
            }
            (Kind::Gitlab, "PUT", ["merge_requests", "7" | "8", "notes", id] | ["issues", id])
            | (Kind::Github, "PATCH", ["issues", "comments", id] | ["issues", id]) => {
                self.update(kind, id.parse().unwrap(), fields)
            }
            (_, "GET", _) => message(403, "Forbidden"),
            _ => message(405, "Method Not Allowed"),
        }
    }

    fn pipelines(&self, kind: Kind, path: &[&str], query: &HashMap<String, String>) -> Value {
        let all = self.pipelines.iter().flatten().enumerate();
        if let ["pipelines", id, "jobs"] = path {
            let jobs = all.filter(|(at, (_, status))| at.to_string() == *id && *status != "skipped");
            return jobs.map(|(_, (_, status))| json!({"name": "apply", "status": status})).collect();
        }
        let own = all.filter(|(_, (commit, _))| *commit == query[kind.pick("sha", "head_sha")]);
        let run = |(_, (commit, status)): (usize, &(String, &str))| {
            let conclusion = (*status != "running").then_some(status);
            (*status != "skipped")
                .then(|| json!({"head_sha": commit, "event": "push", "conclusion": conclusion}))
        };
        match kind {
            Kind::Gitlab => own.map(|(id, (commit, status))| json!({"id": id, "sha": commit, "status": status, "source": "push"})).collect(),
            Kind::Github => json!({"workflow_runs": Vec::from_iter(own.filter_map(run))}),
        }
    }

    fn request(&self, kind: Kind, number: &str) -> Value {
        let head = self.heads.get(&number.parse().unwrap()).unwrap_or(&self.request_head);
        let (end, source) =
            (self.request_end.filter(|_| number == "7"), if self.is_from_fork { 99 } else { 42 });
        kind.pick(
            json!({"sha": head, "author": {"username": "author"}, "state": end.unwrap_or("opened"),
                "source_project_id": source, "target_project_id": 42}),
            json!({"state": end.map_or("open", |_| "closed"), "merged": end == Some("merged"),
                "head": {"sha": head, "repo": {"id": source}}, "base": {"repo": {"id": 42}}}),
        )
    }

    fn update(&mut self, kind: Kind, id: u64, fields: &Value) -> Reply {
        let Some(post) = self.posts.iter_mut().find(|post| post.id == id) else {
            return message(404, "Not Found");
        };
        if let Some(body) = fields["body"].as_str().or(fields["description"].as_str()) {
            let quick_action = kind == Kind::Gitlab && body.lines().any(|line| line.starts_with('/'));
            let refused = quick_action || body.len() > kind.pick(1_000_000, 65_536);
            post.body = if refused {
                "THE FORGE WOULD NOT HAVE TAKEN THIS AS TEXT".into()
            } else {
                body.trim().into()
            };
        }
        post.title = fields["title"].as_str().map(Into::into).or(post.title.take());
        post.closed |= fields["state"] == "closed" || fields["state_event"] == "close";
        (200, Vec::new(), json!({"id": id}))
    }

    /// Of a request's comments, or of the open issues.
    fn page(&self, kind: Kind, request: Option<&str>, query: &HashMap<String, String>) -> Reply {
        let issues = request.is_none();
        let number =
            |name: &str, default: usize| query.get(name).map_or(default, |text| text.parse().unwrap());
        let (page, size) = (number("page", 1), number("per_page", kind.pick(20, 30)).min(100));
        let mut posts: Vec<&Post> =
            self.posts.iter().filter(|post| post.title.is_some() == issues && !post.closed).collect();
        posts.retain(|post| post.is_on_8 == (request == Some("8")));
        if kind == Kind::Gitlab {
            posts.reverse();
        }
        let shape = |post: &&Post| {
            kind.pick(
            json!({"id": post.id, "iid": post.id, "author": {"id": post.author}, "system": false, "updated_at": POSTED_AT, (if issues { "description" } else { "body" }): post.body}),
            json!({"id": post.id, "number": post.id, "updated_at": POSTED_AT, "user": {"login": if post.author == BOT { &self.app } else { "mallory" }}, "body": post.body}),
        )
        };
        let items: Vec<Value> = posts
            .iter()
            .skip((page - 1) * size)
            .take(size)
            .filter(|post| !post.unreadable)
            .map(shape)
            .collect();
        let link =
            format!("<http://127.0.0.1:1/repositories/1/x?per_page={size}&page={}>; rel=\"next\"", page + 1);
        let next = (page * size < posts.len())
            .then(|| kind.pick(("x-next-page", (page + 1).to_string()), ("Link", link)));
        (200, next.into_iter().collect(), items.into())
    }
}
