//! The `python` folder, which the binary carries: the package for Ansible, and the programs for the hosts.

mod untyped;

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use untyped::untyped;

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/python");

/// Where the files are written, in the private folder.
pub const ROOT: &str = "python";
pub const CONTROLLER: &str = "python/playgate/controller";
/// What begins each message, as in `python/host/wire.py`.
pub const MARK: &str = "playgate-says ";
/// Starts every program on a host, as `python -c START playgate-NAME`. The program and its settings then come as one
/// line of input, since some login shells take no line break. The first step keeps the login's folder from standing
/// in for a standard module.
pub const START: &str = concat!(
    "import sys; sys.path[:] = filter(None, sys.path); import json, os; ",
    r#"os.write(1, b"\nplaygate-says {}\n"); "#,
    r#"given = json.loads(sys.stdin.readline()); exec(given[0]["load"]); main(*given)"#
);

fn sources(dir: &'static Dir) -> Vec<(&'static str, &'static str)> {
    let own = dir.files().filter_map(|file| file.path().to_str().zip(file.contents_utf8()));
    let own = own.filter(|(path, _)| path.ends_with(".py") || path.ends_with(".yml"));
    own.chain(dir.dirs().flat_map(sources)).collect()
}

/// By its path below `python/host`, each file there as it is sent.
fn for_hosts(wanted: impl Fn(&str) -> bool) -> BTreeMap<&'static str, String> {
    let files =
        sources(&FOLDER).into_iter().filter_map(|(path, text)| Some((path.strip_prefix("host/")?, text)));
    let sent = |path: &str, text: &str| if path.starts_with("view/") { text.into() } else { untyped(text) };
    files.filter(|(path, _)| wanted(path)).map(|(path, text)| (path, sent(path, text))).collect()
}

/// The program in that folder of `python/host`, as `START` takes it.
pub fn program(name: &str) -> Value {
    let is_shared = |path: &str| ["__init__.py", "wire.py", "load.py"].contains(&path);
    let mut sources = for_hosts(|path| is_shared(path) || path.split('/').next() == Some(name));
    json!({"name": name, "start": START, "load": sources.remove("load.py"), "sources": sources})
}

/// All that Ansible needs, each file with its path in the private folder.
pub fn files() -> impl Iterator<Item = (String, String)> {
    let package =
        sources(&FOLDER).into_iter().map(|(path, text)| (format!("{ROOT}/playgate/{path}"), text.into()));
    let programs =
        ["resident", "view"].map(|name| (format!("{ROOT}/{name}.json"), program(name).to_string()));
    let marker = for_hosts(|path| path == "release_marker.py").into_values();
    package
        .chain(programs)
        .chain(marker.map(|text| (format!("{CONTROLLER}/playbooks/library/playgate_marker.py"), text)))
}
