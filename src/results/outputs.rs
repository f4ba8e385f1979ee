//! Which of a run's outputs may be published.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde_json::Value;

use crate::config::data;
use crate::model::event::Output;
use crate::redact::{Redactor, names_a_secret};

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Published {
    pub values: BTreeMap<String, Value>,
    /// The names of those that hold a secret.
    pub withheld: IndexSet<String>,
}

impl Published {
    /// A later value replaces an earlier one of the same name.
    pub fn add(&mut self, outputs: &[Output], redactor: &Redactor, warnings: &mut IndexSet<String>) {
        for Output { name, value, hidden, glued } in outputs {
            let name = redactor.text(name, 200).replace('\n', " ");
            if *glued {
                warnings.insert(format!(
                    "the output `{name}` is one value for each host, glued together. Give its `set_stats` `run_once: true` or `aggregate: false`."
                ));
            }
            self.values.remove(&name);
            if *hidden {
                self.withhold(name, warnings);
            } else if data::text(value).len() > MAX_BYTES {
                warnings.insert(format!("the output `{name}` is left out, because it is larger than 1 MiB."));
            } else {
                self.withheld.shift_remove(&name);
                self.values.insert(name, value.clone());
            }
        }
        self.withhold_secrets(redactor, warnings);
    }

    pub fn withhold_secrets(&mut self, redactor: &Redactor, warnings: &mut IndexSet<String>) {
        let secret = |(name, value): &(&String, &Value)| {
            // A name such as `db_password` tells as much as the value does.
            let leaks = |(keys, text): &(Vec<&str>, String)| {
                names_a_secret(name, keys) || redactor.finds_secret(text)
            };
            redactor.finds_secret(&data::text(value)) || data::leaves(value).iter().any(leaks)
        };
        let names: Vec<String> = self.values.iter().filter(secret).map(|(name, _)| name.clone()).collect();
        names.into_iter().for_each(|name| self.withhold(name, warnings));
    }

    fn withhold(&mut self, name: String, warnings: &mut IndexSet<String>) {
        warnings.insert(format!("the output `{name}` is withheld, because it holds a secret."));
        self.values.remove(&name);
        self.withheld.insert(name);
    }
}
