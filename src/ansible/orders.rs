//! What the plugin is told once playgate has read the survey. `python/controller/given.py` has the same types.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::versions::TESTED;
use crate::config::values::Pattern;
use crate::model::report::{Mode, Tuned};
use crate::select::{Limit, Schedule, Unit};

const DEFAULT_VIEW_MIB: u32 = 2048;

/// By machine, what a plan would make there. Only the plugin can read it.
pub type Forecast = BTreeMap<String, Value>;

#[derive(Serialize)]
pub struct Orders {
    limit: Limit,
    start_at: Option<String>,
    tuning: Tuning,
    retries: bool,
    pub held: String,
    carry_on: bool,
    pub forecast: Forecast,
    rehearsal: Option<Rehearsal>,
    pub locks: Option<Locks>,
}

#[derive(Serialize)]
struct Tuning {
    pipelining: bool,
    forks: Option<usize>,
    ssh_args: Option<String>,
    internal_poll_interval: Option<f64>,
    warm_workers: bool,
    shortcuts: bool,
    threads: bool,
    resident_python: bool,
    strategy: Option<String>,
}

#[derive(Serialize)]
struct Rehearsal {
    max_mib: u32,
    ignore: Vec<String>,
    tested: Vec<u32>,
}

#[derive(Serialize)]
pub struct Locks {
    pub answers: PathBuf,
    pub owed: BTreeMap<String, Vec<String>>,
}

impl Orders {
    pub fn new(schedule: &Schedule, unit: &Unit, limit: &Limit, tuned: &[Tuned]) -> Self {
        let value = |name: &str| tuned.iter().find(|one| one.setting == name)?.value.clone();
        let is_the_projects = unit.builtin.is_none();
        let rehearsal = schedule.project.settings.rehearsal.clone().unwrap_or_default();
        Self {
            limit: limit.clone(),
            start_at: schedule.filter.start_at.clone().filter(|_| unit.starts_late && is_the_projects),
            tuning: Tuning {
                pipelining: value("pipelining").is_some(),
                forks: value("forks").and_then(|text| text.parse().ok()),
                ssh_args: value("ssh_args"),
                internal_poll_interval: value("internal_poll_interval").and_then(|text| text.parse().ok()),
                warm_workers: value("warm_workers").is_some(),
                shortcuts: value("shortcuts").is_some(),
                threads: value("threads").is_some(),
                resident_python: value("resident_python").is_some(),
                strategy: value("strategy"),
            },
            retries: unit.playbook.retries > 0 && is_the_projects,
            held: String::new(),
            carry_on: schedule.mode == Mode::Plan && is_the_projects,
            forecast: Forecast::new(),
            rehearsal: schedule.rehearses(unit).then(|| Rehearsal {
                max_mib: rehearsal.max_mib.map_or(DEFAULT_VIEW_MIB, u32::from),
                ignore: rehearsal
                    .ignore
                    .iter()
                    .flat_map(|list| list.iter())
                    .map(Pattern::text)
                    .map(Into::into)
                    .collect(),
                tested: TESTED.collect(),
            }),
            locks: None,
        }
    }
}
