//! A project in git on a forge, whose requests have no key and whose applies keep the record.

use std::io::Read;

use serde_json::Value;

use super::*;

pub struct Repository {
    pub project: Project,
    pub forge: Forge,
    pub kind: Kind,
    pub key: String,
    /// The head of the apply branch.
    pub main: String,
}

pub fn unpacked(bytes: &[u8]) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}

impl Repository {
    pub fn new(kind: Kind, project: Project, settings: &str) -> Self {
        project.settings(settings).write("known_hosts", "");
        let (key, main) = (keygen(&project.outside("key"), &[]), project.commit());
        Self { project, forge: Forge::start(kind), kind, key, main }
    }

    /// With no request.
    pub fn push(&mut self, file: &str, old: &str, new: &str) {
        self.main = self.project.edit(file, old, new).commit();
    }

    /// Plans the edits as request 7 or 8, and merges it.
    pub fn merge(&mut self, request: u64) -> Outcome {
        let (before, head) = (self.main.clone(), self.project.commit());
        self.forge.state().heads.insert(request, head.clone());
        let planned = self.request(self.kind.request().number(request).commit(&head, request)).exits(0);
        self.forge.extend(self.kind, &before, &head);
        let mut state = self.forge.state();
        *(if request == 7 { &mut state.merge_commit } else { &mut state.merge_of_8 }) = head.clone();
        self.main = head;
        planned
    }

    pub fn trusted(&self, ci: Ci) -> Run {
        self.forge.state().branch_head = self.main.clone();
        self.project.playgate("ci").ci(&ci.commit(&self.main, 1).on(&self.forge)).env("K_SSH_KEY", &self.key)
    }

    /// A job of the apply branch, whose artifacts the forge keeps.
    #[track_caller]
    pub fn keep(&self, run: Run, code: i32) -> Outcome {
        let ran = run.exits(code);
        self.forge.keep("apply", "push", &self.main, &ran);
        ran
    }

    #[track_caller]
    pub fn apply(&self, code: i32) -> Outcome {
        self.keep(self.trusted(self.kind.push("main")), code)
    }

    pub fn request(&self, ci: Ci) -> Run {
        self.project.playgate("ci").ci(&ci.base(&self.main).on(&self.forge))
    }

    #[track_caller]
    pub fn plan(&self) -> Outcome {
        self.request(self.kind.request()).exits(0)
    }

    pub fn newest(&self) -> Value {
        serde_json::from_str(&unpacked(&self.forge.state().jobs.last().unwrap().files[0].1)).unwrap()
    }
}
