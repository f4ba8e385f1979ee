use std::path::Path;

use serde_json::{Value, json};

use super::{Forge, STRANGER, TOKEN};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Gitlab,
    Github,
}

/// The variables, and on GitHub the payload, that a runner gives a job.
#[derive(Clone)]
pub struct Ci {
    kind: Kind,
    set: Vec<(String, String)>,
    pub payload: Value,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Gitlab, Self::Github];

    pub fn pick<T>(self, gitlab: T, github: T) -> T {
        if self == Self::Gitlab { gitlab } else { github }
    }

    /// A pipeline on a branch, with the trigger's name on each forge.
    pub fn event(self, gitlab: &str, github: &str, branch: &str) -> Ci {
        let payload = json!({"repository": {"default_branch": "main", "private": true}});
        let reference = format!("refs/heads/{branch}");
        let set = self.pick(
            [
                ("GITLAB_CI", "true"),
                ("CI_PIPELINE_SOURCE", gitlab),
                ("CI_COMMIT_BRANCH", branch),
                ("CI_PROJECT_ID", "42"),
                ("CI_DEFAULT_BRANCH", "main"),
                ("CI_PROJECT_URL", "https://forge.test/o/r"),
                ("CI_JOB_URL", "https://forge.test/o/r/-/jobs/1"),
            ],
            [
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_EVENT_NAME", github),
                ("GITHUB_REF", &reference),
                ("GITHUB_REPOSITORY", "o/r"),
                ("GITHUB_WORKFLOW", "playgate"),
                ("GITHUB_SERVER_URL", "https://forge.test"),
                ("GITHUB_RUN_ID", "1"),
            ],
        );
        Ci { kind: self, set: set.map(|(name, value)| (name.into(), value.into())).into(), payload }
            .commit("aaaaaaa1", 1)
    }

    pub fn push(self, branch: &str) -> Ci {
        self.event("push", "push", branch)
    }

    pub fn by_hand(self) -> Ci {
        self.event("web", "workflow_dispatch", "main")
    }

    pub fn schedule(self) -> Ci {
        self.event("schedule", "schedule", "main")
    }

    /// Request 7, into `target`.
    pub fn request_into(self, target: &str) -> Ci {
        let mut ci = self
            .event("merge_request_event", "pull_request", "")
            .set("GITHUB_REF", "refs/pull/7/merge")
            .set("GITHUB_BASE_REF", target);
        ci.payload["pull_request"] = json!({"number": 7, "head": {"sha": "aaaaaaa1", "repo": {"full_name": "o/r"}}, "base": {"ref": target}});
        let own = [
            ("IID", "7"),
            ("PROJECT_ID", "42"),
            ("SOURCE_PROJECT_ID", "42"),
            ("TARGET_BRANCH_NAME", target),
            ("SOURCE_BRANCH_SHA", ""),
        ];
        own.iter().fold(ci, |ci, (name, value)| ci.set(&format!("CI_MERGE_REQUEST_{name}"), value))
    }

    pub fn request(self) -> Ci {
        self.request_into("main")
    }

    /// `ada` comments `/playgate VERB WORDS` on a request, or fills in GitLab's form to that effect.
    pub fn command(self, request: u64, verb: &str, words: &str) -> Ci {
        let first = if verb == "try" { request.to_string() } else { verb.into() };
        let mut ci = self.event("web", "issue_comment", "main").asked_at("2030-01-01T11:00:00Z").by("ada");
        ci.payload["action"] = "created".into();
        ci.payload["issue"] = json!({"number": request, "pull_request": {}});
        ci.payload["comment"]["body"] = format!("/playgate {verb} {words}").into();
        self.pick(ci.clone().set("PLAYGATE_TRY", &format!("{first} {words}")), ci)
    }
}

impl Ci {
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.set.push((name.into(), value.into()));
        self
    }

    fn either(self, gitlab: &str, github: &str, value: &str) -> Self {
        let name = self.kind.pick(gitlab, github);
        self.set(name, value)
    }

    pub fn commit(mut self, sha: &str, pipeline: u64) -> Self {
        if self.payload["pull_request"].is_object() {
            self.payload["pull_request"]["head"]["sha"] = sha.into();
        }
        self.either("CI_COMMIT_SHA", "GITHUB_SHA", sha).either(
            "CI_PIPELINE_ID",
            "GITHUB_RUN_ID",
            &pipeline.to_string(),
        )
    }

    pub fn base(mut self, sha: &str) -> Self {
        self.payload["pull_request"]["base"]["sha"] = sha.into();
        self.set("CI_MERGE_REQUEST_DIFF_BASE_SHA", sha)
    }

    /// The branch's head before the push.
    pub fn after(mut self, sha: &str) -> Self {
        self.payload["before"] = sha.into();
        self.set("CI_COMMIT_BEFORE_SHA", sha)
    }

    pub fn job(self, name: &str) -> Self {
        self.either("CI_JOB_NAME", "GITHUB_JOB", name)
    }

    pub fn by(mut self, login: &str) -> Self {
        self.payload["comment"]["user"]["login"] = login.into();
        let id = if login == "stranger" { STRANGER } else { "5" };
        self.set("GITLAB_USER_ID", id).set("GITLAB_USER_LOGIN", login)
    }

    pub fn asked_at(mut self, time: &str) -> Self {
        self.payload["comment"]["created_at"] = time.into();
        self.set("CI_PIPELINE_CREATED_AT", time)
    }

    pub fn number(mut self, request: u64) -> Self {
        self.payload["pull_request"]["number"] = request.into();
        self.set("CI_MERGE_REQUEST_IID", &request.to_string())
    }

    pub fn forked(mut self) -> Self {
        self.payload["pull_request"]["head"]["repo"]["full_name"] = "stranger/r".into();
        self.set("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "99")
    }

    pub fn public(mut self) -> Self {
        self.payload["repository"]["private"] = false.into();
        self.set("CI_PROJECT_VISIBILITY", "public")
    }

    pub fn api(self, url: &str) -> Self {
        let kind = self.kind;
        let ci =
            self.either("CI_API_V4_URL", "GITHUB_API_URL", &format!("{url}/api/{}", kind.pick("v4", "v3")));
        ci.set("GITHUB_GRAPHQL_URL", &format!("{url}/api/graphql")).either(
            "GITLAB_TOKEN",
            "GITHUB_TOKEN",
            TOKEN,
        )
    }

    pub fn on(self, forge: &Forge) -> Self {
        self.api(&forge.url)
    }

    /// GitHub's files go in `dir`.
    pub fn variables(&self, dir: &Path) -> Vec<(String, String)> {
        let foreign = self.kind.pick("GITHUB_", "CI_");
        let mut variables: Vec<_> =
            self.set.iter().filter(|(name, _)| !name.starts_with(foreign)).cloned().collect();
        let files = [
            ("GITHUB_EVENT_PATH", self.payload.to_string()),
            ("GITHUB_OUTPUT", String::new()),
            ("GITHUB_STEP_SUMMARY", String::new()),
        ];
        for (name, content) in files.iter().filter(|_| self.kind == Kind::Github) {
            std::fs::write(dir.join(name), content).unwrap();
            variables.push((name.to_string(), dir.join(name).to_str().unwrap().into()));
        }
        variables
    }
}
