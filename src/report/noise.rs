//! The lines of config that would accept a drift check's restless changes as noise.

use indexmap::IndexSet;

use crate::model::report::{Finding, Report};
use crate::redact::MASK;

const MOST: usize = 50;

pub fn to_paste(report: &Report) -> Option<String> {
    let has_a_path =
        |one: &&Finding| one.path.as_ref().is_some_and(|path| path.starts_with('/') && !path.contains(MASK));
    let (by_path, by_task): (Vec<_>, Vec<_>) = report.restless.iter().partition(has_a_path);
    let list = |name: &str, texts: IndexSet<&String>| {
        let lines =
            String::from_iter(texts.iter().take(MOST).map(|text| format!("\n    - {}", pattern(text))));
        if texts.is_empty() { lines } else { format!("\n  {name}:{lines}") }
    };
    let tasks = list("tasks", by_task.iter().map(|one| &one.task).collect());
    let paths = list("paths", by_path.iter().flat_map(|one| &one.path).collect());
    (!report.restless.is_empty()).then(|| format!("noise:{tasks}{paths}"))
}

/// Quoted for YAML.
fn pattern(text: &str) -> String {
    let any = text.replace("{host}", MASK).replace("{address}", MASK);
    let literal = |part: &str| globset::escape(part).replace('\\', "\\\\");
    serde_json::Value::from(Vec::from_iter(any.split(MASK).map(literal)).join("*")).to_string()
}
