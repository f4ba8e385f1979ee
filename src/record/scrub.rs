//! What of a host's answers may be given to everyone who can push.
//!
//! A secret that only the host has can look like any word. So apart from the facts that Ansible itself
//! gathers, a value is withheld unless something shows that it is no secret.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::vocabulary::{self, Vocabulary};
use crate::redact::{Redactor, is_secret_name, names_a_secret};
use crate::text::regex;

/// In place of a value, or at the start of a key. `python/controller/record/stand_ins.py` has the same.
const WITHHELD: &str = "\0";
/// Enough for a host's public RSA key.
const MAX_TEXT: usize = 1000;
const MAX_LINES: usize = 200;

/// From the most trusted to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// One of Ansible's own facts: all is kept that is not known to be a secret.
    Fact,
    /// A module's field: plain values, and the repository's own words.
    Field,
    /// The same, where the keys are data too.
    Data,
    /// What a command prints: plain values alone.
    Output,
    /// Only switches, and what is empty.
    Secret,
}

/// Small numbers, versions, addresses, and what programs say of a state. A PIN has more digits.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:-?[0-9]{1,3}|v?(?:[0-9]:)?[0-9]{1,4}(?:\.[0-9]{1,4}){1,3}(?:[-+~][0-9]{1,3}(?:[-+~.]?(?:deb|u|ubuntu|el|b|dfsg)?[0-9]{1,3}){0,4})?",
        r"|(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?:/[0-9]{1,2}|:[0-9]{1,5})?|::1?",
        r"|(?i-u:yes|no|on|off|true|false|none|null|ok|(?:in)?active|(?:en|dis)abled|static|masked|running|stopped|dead|failed",
        r"|present|absent|installed|loaded|not-found|unknown|enforcing|permissive|file|directory|link|base64|root",
        r"|x86_64|amd64|aarch64|arm64|linux|utc|c|c\.utf-?8|en_us\.utf-?8))$"
    ))
});
/// The folders of a system, which no repository need name.
const FOLDERS: &[&str] = &[
    "bash", "bin", "etc", "games", "home", "lib", "local", "log", "nologin", "opt", "root", "run", "sbin",
    "sh", "share", "snap", "srv", "tmp", "usr", "var",
];
/// They would let a guess at a file's content be tried, or tell one machine's identity.
static TELLING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i-u:^(?:cmd|msg|content|size|blocks|pin)$|checksum|md5|sha[0-9]|digest|hash|etag|salt|_pin$|machine_id|serial$|product_uuid|shadow)",
    )
});
/// Facts that the host's owner fills, and Ansible only passes on.
static OWN_FACTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:ansible_(?:env|local|cmdline|proc_cmdline|net_\w+)|(?:ansible_)?(?:facter|ohai)\w*)$")
});
static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z_][A-Za-z0-9_]{0,80}$"));
const TRUSTED_FACTS: &[&str] = &["packages", "services", "getent_passwd", "getent_group"];
const OUTPUTS: &[&str] =
    &["stdout", "stderr", "stdout_lines", "stderr_lines", "json", "query_result", "out", "err"];
/// Their numbers are no secret, however long.
const NUMBERED: &[&str] = &["mode", "uid", "gid", "group", "port", "rc", "status"];

/// An account's password field, and the one with its owner's name and telephone numbers.
fn without_the_personal(fact: &str, mut value: Value) -> Value {
    let fields: &[usize] = match fact {
        "getent_passwd" => &[0, 3],
        "getent_group" => &[0],
        _ => &[],
    };
    for account in value.as_object_mut().into_iter().flat_map(Map::values_mut) {
        for at in fields {
            account.get_mut(at).into_iter().for_each(|field| *field = WITHHELD.into());
        }
    }
    value
}

pub struct Scrubber<'a> {
    redactor: &'a Redactor,
    vocabulary: &'a Vocabulary,
    /// Hosts repeat each other's texts.
    secrets: RefCell<HashMap<String, bool>>,
}

impl<'a> Scrubber<'a> {
    pub fn new(redactor: &'a Redactor, vocabulary: &'a Vocabulary) -> Self {
        Self { redactor, vocabulary, secrets: RefCell::default() }
    }

    fn is_secret(&self, text: &str) -> bool {
        if let Some(known) = self.secrets.borrow().get(text) {
            return *known;
        }
        let redactor = self.redactor;
        let found = !redactor.is_public(text) && (redactor.is_in(text) || redactor.finds_secret(text));
        self.secrets.borrow_mut().insert(text.into(), found);
        found
    }

    /// Whether each of its words is plain or the repository's.
    pub fn is_known(&self, text: &str) -> bool {
        let is_known = |word| PLAIN.is_match(word) || FOLDERS.contains(&word) || self.vocabulary.has(word);
        text.len() <= MAX_TEXT
            && vocabulary::words(text).all(|word| is_known(word) && !self.is_secret(word))
            && !self.is_secret(text)
    }

    fn may_keep(&self, text: &str, source: Source) -> bool {
        let is_a_path = text.starts_with('/') && !text.contains(' ');
        let is_safe = match source {
            _ if text.len() > MAX_TEXT || text.contains(char::is_control) => false,
            Source::Fact => true,
            Source::Secret => false,
            _ if PLAIN.is_match(text) || self.redactor.is_public(text) => true,
            Source::Output => is_a_path && self.is_known(text),
            Source::Field | Source::Data => self.vocabulary.has(text) || (is_a_path && self.is_known(text)),
        };
        text.is_empty() || (is_safe && !self.is_secret(text))
    }

    /// What `setup` has gathered.
    pub fn facts(&self, facts: Map<String, Value>) -> Map<String, Value> {
        let scrubbed = facts.into_iter().filter(|(name, _)| !self.is_secret(name)).map(|(name, value)| {
            let value = match (&*name, OWN_FACTS.is_match(&name)) {
                ("ansible_env", _) => self.under(&name, value, Source::Field),
                (_, true) => self.under(&name, value, Source::Data),
                (_, false) => self.under(&name, value, Source::Fact),
            };
            (name, value)
        });
        scrubbed.collect()
    }

    /// `asked` are the task's arguments. If they hold a secret, any part of the result may be made from it.
    pub fn result(&self, result: Map<String, Value>, asked: &str) -> Map<String, Value> {
        let floor = if self.redactor.is_in(asked) || self.redactor.finds_secret(asked) {
            Source::Secret
        } else {
            Source::Field
        };
        let field = |(name, value): (String, Value)| {
            let value = match (&*name, value) {
                ("rc", code @ Value::Number(_)) => code,
                ("ansible_facts", Value::Object(facts)) => {
                    Value::from_iter(facts.into_iter().map(|(name, value)| {
                        let is_trusted = floor == Source::Field && TRUSTED_FACTS.contains(&&*name);
                        let value = if is_trusted {
                            self.value(without_the_personal(&name, value), Source::Fact)
                        } else {
                            self.under(&name, value, floor.max(Source::Data))
                        };
                        (name, value)
                    }))
                }
                (_, value) if OUTPUTS.contains(&&*name) => self.output(value, floor.max(Source::Output)),
                (_, value) => self.under(&name, value, floor),
            };
            (name, value)
        };
        result
            .into_iter()
            .filter(|(name, _)| NAME.is_match(name) && !self.is_secret(name))
            .map(field)
            .collect()
    }

    /// All of its lines or none, since the plain lines of a file are still its content.
    fn output(&self, value: Value, source: Source) -> Value {
        let is_plain = |line: &str| self.may_keep(line.trim(), source);
        match value {
            Value::String(text) if text.lines().count() <= MAX_LINES && text.lines().all(is_plain) => {
                text.into()
            }
            Value::Array(lines) if lines.iter().all(Value::is_string) => {
                let is_kept =
                    lines.len() <= MAX_LINES && lines.iter().filter_map(Value::as_str).all(is_plain);
                if is_kept { lines.into() } else { vec![WITHHELD; lines.len().min(MAX_LINES)].into() }
            }
            other => self.value(other, source),
        }
    }

    /// Its name may say that a value is secret.
    pub fn under(&self, name: &str, value: Value, source: Source) -> Value {
        let is_named = || names_a_secret(name, &[]) || (is_secret_name(name) && !name.contains("_public"));
        // A package or an account may be called anything.
        let is_a_name = source == Source::Fact && !name.starts_with("ansible_");
        match &value {
            _ if !is_a_name && (TELLING.is_match(name) || is_named()) => self.value(value, Source::Secret),
            Value::Number(number)
                if NUMBERED.contains(&name)
                    && source <= Source::Data
                    && !self.is_secret(&number.to_string()) =>
            {
                value
            }
            Value::String(mode)
                if name == "mode"
                    && source <= Source::Data
                    && mode.len() == 4
                    && mode.starts_with('0')
                    && !self.is_secret(mode) =>
            {
                value
            }
            _ => self.value(value, source),
        }
    }

    pub fn value(&self, value: Value, source: Source) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value,
            Value::Number(ref number) if self.may_keep(&number.to_string(), source) => value,
            Value::String(ref text) if self.may_keep(text, source) => value,
            // From a vault's shape: the variables that its template names.
            Value::String(text) if text.strip_prefix(WITHHELD).is_some_and(|names| self.is_known(names)) => {
                text.into()
            }
            Value::Number(_) | Value::String(_) => WITHHELD.into(),
            Value::Array(parts) => parts.into_iter().map(|part| self.value(part, source)).collect(),
            Value::Object(parts) => {
                Value::from_iter(parts.into_iter().enumerate().map(|(at, (key, part))| {
                    let part = self.under(&key, part, source);
                    (if self.may_keep_key(&key, source) { key } else { format!("{WITHHELD}{at}") }, part)
                }))
            }
        }
    }

    fn may_keep_key(&self, key: &str, source: Source) -> bool {
        let is_a_field = source == Source::Field && NAME.is_match(key) && !self.is_secret(key);
        is_a_field || self.may_keep(key, source.min(Source::Data))
    }

    /// The plugin has withheld its values already. The names at its top are those of variables.
    pub fn vault(&self, shape: Map<String, Value>) -> Map<String, Value> {
        let variables = shape.into_iter().filter(|(name, _)| NAME.is_match(name) && !self.is_secret(name));
        variables.map(|(name, value)| (name, self.value(value, Source::Secret))).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn scrubbed(secrets: &[&str], scrub: impl Fn(&Scrubber) -> Map<String, Value>) -> Value {
        let (mut redactor, mut vocabulary) = (Redactor::default(), Vocabulary::default());
        secrets.iter().for_each(|secret| redactor.learn(secret));
        vocabulary.add("name: nginx\ndest: /etc/shop");
        scrub(&Scrubber::new(&redactor, &vocabulary)).into()
    }

    fn map(value: &Value) -> Map<String, Value> {
        value.as_object().unwrap().clone()
    }

    #[test]
    fn a_result_keeps_plain_values_and_the_repositorys_words() {
        let kept = json!({
            "rc": 2, "stdout": "1.22.1-9+deb12u3\nactive", "stdout_lines": ["/etc/shop/nginx.conf", "10.0.0.1"],
            "name": "nginx", "stat": {"exists": true, "mode": "0640", "uid": 1000},
        });
        assert_eq!(scrubbed(&[], |own| own.result(map(&kept), "")), kept);
        let told = json!({"stdout": "active\nnginx", "stat": {"size": 7, "checksum": "1.2"}, "content": "yes", "n": 4815});
        let withheld =
            json!({"stdout": "\0", "stat": {"size": "\0", "checksum": "\0"}, "content": "\0", "n": "\0"});
        assert_eq!(scrubbed(&[], |own| own.result(map(&told), "")), withheld);
    }

    #[test]
    fn an_account_is_kept_without_its_owners_details() {
        let account = |password, owner| json!({"ansible_facts": {"getent_passwd": {"app": [password, "1000", "1000", owner, "/home/app"]}}});
        let kept = scrubbed(&[], |own| own.result(map(&account("x", "Room 4,555-0100")), ""));
        assert_eq!(kept, account(WITHHELD, WITHHELD));
    }

    #[test]
    fn a_known_secret_is_withheld_however_plain_and_so_is_all_that_may_be_made_of_it() {
        let told = json!({"rc": 0, "stdout": "12", "changed": true});
        let result = scrubbed(&["10.9.8.7"], |own| own.result(map(&told), "echo 10.9.8.7 | wc -c"));
        assert_eq!(result, json!({"rc": 0, "stdout": "\0", "changed": true}));
        let facts = json!({"ansible_dns": ["10.9.8.7", "ns.example"], "ansible_machine_id": "abc"});
        let kept = json!({"ansible_dns": ["\0", "ns.example"], "ansible_machine_id": "\0"});
        assert_eq!(scrubbed(&["10.9.8.7"], |own| own.facts(map(&facts))), kept);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_secret_that_only_the_host_knows_is_kept_nowhere(secret in "zq[a-z0-9]{2,12}|[1-9][0-9]{3,9}") {
            let number = secret.parse::<u64>().map_or(json!(null), Value::from);
            let data = json!({&secret: [secret, number], "inner": {"value": format!("/etc/{secret}")}});
            let result = json!({
                "stdout": secret, "stdout_lines": ["ok", secret], "json": data, "dest": secret, "ansible_facts": {"own": data},
            });
            let facts = json!({"ansible_env": {"MOTTO": secret}, "ansible_local": data, "ansible_cmdline": data});
            let all = [scrubbed(&[], |own| own.result(map(&result), "")), scrubbed(&[], |own| own.facts(map(&facts)))];
            prop_assert!(!json!(all).to_string().contains(&secret), "{all:?}");
        }
    }
}
