//! Which of a run's outputs may be published.

use serde_json::Value;

use crate::config::data;
use crate::model::event::Output;
use crate::model::report::Report;
use crate::redact::{Redactor, names_a_secret};

const MAX_BYTES: usize = 1 << 20;

/// A later value replaces an earlier one of the same name.
pub fn add(report: &mut Report, outputs: &[Output], redactor: &Redactor) {
    for Output { name, value, hidden, glued } in outputs {
        let name = redactor.text(name, 200).replace('\n', " ");
        if *glued {
            report.warn(format!(
                "the output `{name}` is one value for each host, glued together. Give its `set_stats` `run_once: true` or `aggregate: false`."
            ));
        }
        report.outputs.remove(&name);
        if *hidden {
            withhold(report, name);
        } else if data::text(value).len() > MAX_BYTES {
            report.warn(format!("the output `{name}` is left out, because it is larger than 1 MiB."));
        } else {
            report.withheld_outputs.retain(|other| *other != name);
            report.outputs.insert(name, value.clone());
        }
    }
    withhold_secrets(report, redactor);
}

pub fn withhold_secrets(report: &mut Report, redactor: &Redactor) {
    let secret = |(name, value): &(&String, &Value)| {
        // A name such as `db_password` tells as much as the value does.
        let leaks =
            |(keys, text): &(Vec<&str>, String)| names_a_secret(name, keys) || redactor.finds_secret(text);
        redactor.finds_secret(&data::text(value)) || data::leaves(value).iter().any(leaks)
    };
    let names: Vec<String> = report.outputs.iter().filter(secret).map(|(name, _)| name.clone()).collect();
    names.into_iter().for_each(|name| withhold(report, name));
}

fn withhold(report: &mut Report, name: String) {
    report.warn(format!("the output `{name}` is withheld, because it holds a secret."));
    report.outputs.remove(&name);
    if !report.withheld_outputs.contains(&name) {
        report.withheld_outputs.push(name);
    }
}
