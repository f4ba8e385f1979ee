//! Gives each test of the logic ring its recording in place of Ansible. `recorder.py` plays and makes them.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{ansible_folder, source};

const FOLDER: &str = "recorder";

thread_local! {
    static BEGUN: Cell<bool> = const { Cell::new(false) };
}

/// The folder that holds the stand-ins, unless this test is of another ring.
pub fn stand_in(scratch: &Path) -> Option<PathBuf> {
    let test = std::thread::current().name()?.strip_prefix("logic::")?.replace("::", "/");
    let (recording, folder) = (source(&format!("tests/recordings/{test}.jsonl")), scratch.join(FOLDER));
    let ansible = std::env::var_os("PLAYGATE_TEST_RECORD").map(|_| ansible_folder());
    if ansible.is_some() && !BEGUN.replace(true) {
        let _ = fs::remove_file(&recording);
    }
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("settings.json"), json!({"recording": recording, "ansible": ansible}).to_string())
        .unwrap();
    for program in ["ansible-playbook", "ansible-vault"] {
        std::os::unix::fs::symlink(source("tests/it/support/recorder.py"), folder.join(program)).unwrap();
    }
    Some(folder)
}

/// A missing recording makes Ansible seem to fail, which must not pass for a failure that the test expects.
#[track_caller]
pub fn assert_complete(scratch: &Path) {
    if let Ok(asked) = fs::read_to_string(scratch.join(FOLDER).join("missing")) {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        panic!(
            "playgate asked Ansible for something that was not recorded: {asked}\nIf it should, run `scripts/test --record {test}`."
        );
    }
}
