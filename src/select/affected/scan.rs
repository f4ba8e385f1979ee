//! What one file's text may make Ansible read, and whether it can tie one host to another.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::text::regex;

/// Words by which one host's plan can depend on another host, or on which hosts are in the run.
const CROSS_HOST: &[&str] = &[
    "hostvars",
    "play_hosts",
    "play_batch",
    "run_once",
    "delegate_to",
    "local_action",
    "ansible_limit",
    "add_host",
    "end_play",
    "end_batch",
];
/// Lookups that read no file.
const PURE: &str = "config dict env flattened indexed_items inventory_hostnames items list nested cartesian \
                    random_choice sequence subelements together varnames vars";
/// Lookups whose terms are the files that they read.
const BY_PATH: &str = "file template fileglob filetree unvault first_found";
/// Actions whose first word, or whose `file` or `dir`, is a file on the controller.
const LOADING: &str = "include include_tasks import_tasks include_vars script vars_files import_playbook";
/// Actions that can read any file of the project when they run on the controller.
const READING: &str = "command shell raw script expect slurp stat find archive make terraform";
/// Actions whose `src` is on the host.
const REMOTE_SOURCE: &str = "file mount slurp fetch";

static LOOKUP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\b(?:lookup|query|q)\s*\(\s*(?:\\?["']+([\w.]+)\\?["']+\s*(?:,\s*\\?["']+([^"'\\]*)\\?["']+\s*(\)|,\s*\w+\s*=))?)?"#,
    )
});
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\{%[-+]?\s*(?:include|import|from|extends)\b\s*(?:["']([^"']*)["']\s*(?:-?%\}|as|import|ignore|with))?"#,
    )
});
/// Expressions that stand for a plain name, which cannot lead out of a folder.
static PLAIN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\{\{\s*(?:inventory_hostname\w*|ansible_(?:facts\W+)?(?:os_family|distribution\w*|architecture|system|pkg_mgr|service_mgr)\W*?)\s*(?:\|\s*lower\s*)?\}\}"#,
    )
});
static PLAIN_PREFIX: LazyLock<Regex> = LazyLock::new(|| regex(r"^\{\{\s*(?:role_path|playbook_dir)\s*\}\}/"));
static ITEM: LazyLock<Regex> = LazyLock::new(|| regex(r"\{\{\s*item(?:\.(\w+))?\s*\}\}"));
static LOOKS_AT_FILES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\|\s*(?:ansible\.builtin\.)?fileglob\b|\bis\s+(?:not\s+)?(?:ansible\.builtin\.)?(?:exists|file|directory|link)\s*(?:[-)}%\n'\x22]|and\b|or\b|else\b|$)",
    )
});
static INPUT_OUTPUT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:open|glob|subprocess|os|pathlib|_?loader|hostvars)\b"));

#[derive(Debug, Default, PartialEq)]
pub struct Scan {
    /// Files and folders, as they are written. `*` stands for a part that is only known to be a plain name.
    pub reads: Vec<String>,
    /// What it does that could read any file at all, and the words by which to find that line.
    pub unresolved: Option<(String, String)>,
    /// It reads a variable that each commit changes.
    pub names_the_release: bool,
    pub crosses_hosts: Option<&'static str>,
    /// It names a role that Ansible may only come to at run time.
    pub imports_role: bool,
    /// Its first module of `READING`.
    pub reads_where_it_runs: Option<String>,
    /// It sends a whole play, or tasks of another file, to the controller.
    pub moves_to_the_controller: bool,
}

fn among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| name.rsplit('.').next() == Some(word))
}

impl Scan {
    /// `has_tasks`: Ansible reads it as plays or tasks.
    pub fn of(path: &Path, text: &str, has_tasks: bool) -> Self {
        let mut scan = Self {
            crosses_hosts: CROSS_HOST.iter().copied().find(|word| text.contains(word)),
            names_the_release: ["playgate_commit", "playgate_version"].iter().any(|name| text.contains(name)),
            imports_role: text.contains("import_role"),
            ..Self::default()
        };
        for word in ["group_by", "include_role"].into_iter().filter(|word| text.contains(word)) {
            scan.doubt(&format!("`{word}`"), word);
        }
        for call in LOOKUP.captures_iter(text) {
            match (call.get(1).map_or("", |name| name.as_str()), call.get(2)) {
                (name, _) if among(PURE, name) => {}
                (name, Some(term)) if among(BY_PATH, name) => scan.read(term.as_str(), &call[0]),
                _ => scan.doubt("a lookup that may read any file", &call[0]),
            }
        }
        for tag in INCLUDE.captures_iter(text) {
            scan.read(tag.get(1).map_or("{{ computed }}", |name| name.as_str()), &tag[0]);
        }
        if let Some(found) = LOOKS_AT_FILES.find(text) {
            scan.doubt("a filter or test that looks for files", found.as_str());
        }
        let on_controller = path.iter().any(|part| part.to_string_lossy().ends_with("plugins"));
        let is_python = path.extension().is_some_and(|end| end == "py");
        if let Some(found) = INPUT_OUTPUT.find(text).filter(|_| on_controller && is_python) {
            scan.doubt("a plugin that may read any file", found.as_str());
        }
        let is_yaml = path.extension().is_none_or(|end| end == "yml" || end == "yaml" || end == "json");
        match (has_tasks || is_yaml).then(|| serde_saphyr::from_str::<Value>(text)) {
            Some(Ok(Value::Array(tasks))) => tasks.iter().for_each(|task| scan.task(task, false)),
            Some(Err(fault)) if has_tasks && is_yaml => {
                let line = fault
                    .location()
                    .and_then(|place| text.lines().nth((place.line() as usize).checked_sub(1)?));
                scan.doubt("YAML that playgate cannot follow", line.unwrap_or_default())
            }
            _ => {}
        }
        scan
    }

    fn doubt(&mut self, what: &str, words: &str) {
        self.unresolved.get_or_insert_with(|| (what.into(), words.into()));
    }

    /// `written` is how the file has it.
    fn read(&mut self, path: &str, written: &str) {
        let path = PLAIN_PREFIX.replace_all(path.trim(), "");
        let path = PLAIN_NAME.replace_all(&path, "*");
        match path.contains("{{") || path.contains("{%") {
            true => self.doubt("a path that is computed", written),
            false => self.reads.push(path.into()),
        }
    }

    /// A play or a block counts as a task too.
    fn task(&mut self, task: &Value, is_local: bool) {
        let Some(task) = task.as_object() else { return };
        let said = |key: &str| task.get(key).and_then(Value::as_str).unwrap_or_default();
        let is_local = is_local
            || said("connection").ends_with("local")
            || ["localhost", "127.0.0.1"].contains(&said("delegate_to"));
        let reads = |module: &str| among(READING, module);
        let local_action = task
            .get("local_action")
            .map(|action| action["module"].as_str().or(action.as_str()).unwrap_or_default());
        let reader = task.keys().find(|key| reads(key)).map(|module| format!("{module}:"));
        self.reads_where_it_runs = self.reads_where_it_runs.take().or(reader.clone());
        self.moves_to_the_controller |= is_local
            && task.keys().any(|key| key == "hosts" || among(LOADING, key) || among("import_role", key));
        if (is_local && reader.is_some())
            || local_action.and_then(|line| line.split(' ').next()).is_some_and(reads)
        {
            let name = Some(said("name")).filter(|name| !name.is_empty());
            self.doubt(
                "a task on the controller that may read any file",
                name.or(reader.as_deref()).unwrap_or("local_action"),
            );
        }
        for (key, value) in task {
            match (key.as_str(), value) {
                (
                    "block" | "rescue" | "always" | "tasks" | "pre_tasks" | "post_tasks" | "handlers",
                    Value::Array(tasks),
                ) => tasks.iter().for_each(|task| self.task(task, is_local)),
                ("name" | "vars" | "loop" | "when" | "environment", _) => {}
                ("module_defaults" | "action" | "local_action", _) if mentions_a_file(value) => {
                    self.doubt(&format!("a file named in `{key}`"), &format!("{key}:"))
                }
                _ => match key.strip_prefix("with_") {
                    Some(lookup) if among(PURE, lookup) => {}
                    Some(lookup) if among(BY_PATH, lookup) => {
                        strings(value).iter().for_each(|path| self.read(path, path))
                    }
                    Some(_) => self.doubt("a lookup that may read any file", key),
                    None => self.arguments(task, key, value),
                },
            }
        }
    }

    fn arguments(&mut self, task: &Map<String, Value>, module: &str, arguments: &Value) {
        let loads =
            among(LOADING, module) || (module == "args" && task.keys().any(|key| among(LOADING, key)));
        let wanted = |key: &str| match key {
            "src" => !among(REMOTE_SOURCE, module),
            "file" | "dir" | "cmd" => loads,
            _ => false,
        };
        let paths = match arguments {
            Value::Object(fields) if fields.get("remote_src") == Some(&Value::Bool(true)) => Vec::new(),
            Value::Object(fields) => {
                fields.iter().filter(|(key, _)| wanted(key)).flat_map(|(_, path)| strings(path)).collect()
            }
            // All of the arguments may be one expression.
            Value::String(line)
                if line.starts_with("{{") && (loads || among("args copy template", module)) =>
            {
                vec![line.clone()]
            }
            Value::String(line) => {
                let named = words(line).into_iter().filter_map(|word| {
                    let (key, path) = word.split_once('=')?;
                    wanted(key).then(|| path.trim_matches(['"', '\'']).to_owned())
                });
                named.chain(words(line).into_iter().take(usize::from(loads))).collect()
            }
            _ if loads => strings(arguments),
            _ => Vec::new(),
        };
        let first_word = |path: &String| {
            if among("script", module) { words(path).into_iter().next() } else { Some(path.clone()) }
        };
        for path in paths.iter().filter_map(first_word) {
            for_each_item(task, &path).iter().for_each(|filled| self.read(filled, &path));
        }
    }
}

/// The path for each item, where the loop lists them outright.
fn for_each_item(task: &Map<String, Value>, path: &str) -> Vec<String> {
    let Some(items) = ["loop", "with_items"].iter().find_map(|key| task.get(*key)?.as_array()) else {
        // The files that such a loop finds are counted where it names them.
        let finds =
            task.keys().any(|key| key.strip_prefix("with_").is_some_and(|lookup| among(BY_PATH, lookup)));
        let is_item = ITEM.find_iter(path).any(|found| found.as_str() == path);
        return Vec::from_iter((!(finds && is_item)).then(|| path.to_owned()));
    };
    let with = |value: &Value| {
        let filled = ITEM.replace_all(path, |found: &regex::Captures| {
            let field = found.get(1).map_or(value, |key| &value[key.as_str()]);
            field.as_str().unwrap_or(&found[0]).to_owned()
        });
        filled.into_owned()
    };
    items.iter().map(with).collect()
}

/// Splits a line at the blanks that are outside of Jinja's braces.
fn words(line: &str) -> Vec<String> {
    let mut depth = 0;
    let parts = line.split(|letter: char| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter.is_whitespace() && depth <= 0
    });
    parts.filter(|word| !word.is_empty()).map(Into::into).collect()
}

fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn mentions_a_file(value: &Value) -> bool {
    let text = value.to_string();
    LOADING.split(' ').chain(["src"]).any(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(tasks: &str) -> Scan {
        Scan::of(Path::new("tasks/main.yml"), tasks, true)
    }

    #[test]
    fn a_path_that_is_written_out_is_followed() {
        let cases = [
            ("- template: {src: a.j2, dest: '{{ anywhere }}'}", "a.j2"),
            ("- ansible.builtin.copy: src=a dest={{ b }}", "a"),
            ("- block: [{include_vars: {dir: all}}]", "all"),
            ("- include_vars: '{{ ansible_facts[''os_family''] | lower }}.yml'", "*.yml"),
            ("- script: run.sh {{ argument }}", "run.sh"),
            ("- {copy: {src: '{{ role_path }}/x/{{ item.from }}'}, loop: [{from: a}, {from: b}]}", "x/a x/b"),
            ("- {copy: {src: '{{ item }}'}, with_fileglob: ['conf/*']}", "conf/*"),
            ("- {hosts: all, vars_files: [a.yml, [b.yml]]}", "a.yml b.yml"),
            ("- debug: {msg: \"{{ lookup('file', 'a', rstrip=false) }} {% include 'b' %}\"}", "a b"),
            ("- file: {src: '{{ target }}', state: link}\n- debug: msg={{ lookup('env', name) }}", ""),
            ("- copy: {src: '{{ there }}', remote_src: true}", ""),
        ];
        for (tasks, reads) in cases {
            assert_eq!(
                (scan(tasks).reads.join(" "), scan(tasks).unresolved),
                (reads.into(), None),
                "{tasks}"
            );
        }
    }

    #[test]
    fn any_other_may_be_any_file() {
        let cases = [
            "- template: {src: '{{ folder }}/a.j2'}",
            "- copy: src={{ folder }}/a dest=b",
            "- copy: '{{ arguments }}'",
            "- {include_vars: '{{ item }}', loop: '{{ files }}'}",
            "- {include_tasks: '{{ item }}', loop: ['{{ a }}']}",
            "- {debug: {}, with_lines: cat a}",
            "- debug: {msg: \"{{ lookup('file', folder ~ '/a') }}\"}",
            "- debug: {msg: \"{{ lookup('file', 'a' ~ more) }}\"}",
            "- debug: {msg: \"{{ lookup('file', 'a', 'b') }}\"}",
            "- debug: {msg: \"{{ q('pipe', 'cat a') }}\"}",
            "- debug: {msg: \"{{ lookup(kind, 'a') }}\"}",
            "- debug: {msg: '{% include name %}'}",
            "- action: template src=a",
            "- include_role: {name: a}",
            "- [",
        ];
        for tasks in cases {
            assert!(scan(tasks).unresolved.is_some(), "{tasks}");
        }
    }
}
