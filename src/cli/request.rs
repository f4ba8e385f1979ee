//! What a command that runs playbooks asks for.

use super::{ApplyOptions, PlanOptions};
use crate::policy::decision::Asked;

/// A command that runs playbooks, as it was typed.
pub struct Request {
    pub asked: Asked,
    pub ids: Vec<String>,
    pub inputs: Vec<String>,
    pub payload: Option<std::path::PathBuf>,
    pub to: Option<String>,
    pub detailed_exitcode: bool,
    pub plan: PlanOptions,
    pub apply: ApplyOptions,
}

impl Request {
    pub fn new(asked: Asked, ids: Vec<String>) -> Self {
        Self {
            asked,
            ids,
            inputs: Vec::new(),
            payload: None,
            to: None,
            detailed_exitcode: false,
            plan: PlanOptions::default(),
            apply: ApplyOptions::default(),
        }
    }
}
