//! How the jobs get playgate and Ansible.

use std::path::Path;

use super::Writer;
use super::wiring::{ANSIBLE_VERSION, REQUIREMENTS, VENDORED, Wiring};
use crate::config::file::Tuning;
use crate::error::{Doing, Error, Result};

/// The wheel's version, as pyproject.toml has it.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+static");
const MITOGEN: &str = "mitogen==0.3.54";

/// Checks `--wheel`, before anything is written.
pub fn check(wheel: Option<&str>) -> Result<()> {
    let Some(wheel) = wheel else { return Ok(()) };
    match wheel.contains(".whl") && (is_address(wheel) || Path::new(wheel).is_file()) {
        true => Ok(()),
        false => Err(Error::usage(format!(
            "`--wheel {wheel}` is no wheel. Give the path or the `https://` address of the .whl file that `scripts/build` builds."
        ))),
    }
}

fn is_address(wheel: &str) -> bool {
    wheel.starts_with("https://") || wheel.starts_with("http://")
}

/// Returns what is left for the user to do.
pub fn arrange(writer: &Writer, wiring: &Wiring, root: &Path, is_published: bool) -> Result<Vec<String>> {
    if wiring.options.vendor {
        let binary = std::env::current_exe().and_then(std::fs::read).doing("read this binary")?;
        writer.create(&writer.repository.join(VENDORED), &binary)?;
    }
    if wiring.options.vendor || is_published {
        return Ok(Vec::new());
    }
    let pin = match wiring.options.wheel.as_deref() {
        None => format!("playgate=={VERSION}"),
        Some(address) if is_address(address) => format!("playgate @ {address}"),
        Some(file) => {
            let copy = Path::new("ci").join(Path::new(file).file_name().unwrap_or_default());
            writer.create(&root.join(&copy), &std::fs::read(file).doing(format_args!("read {file}"))?)?;
            format!("./{}", copy.display())
        }
    };
    let mitogen = wiring.projects.iter().any(|project| project.settings.tuning == Some(Tuning::Mitogen));
    let text = format!(
        "{pin}\nansible-core=={ANSIBLE_VERSION}\n{}",
        if mitogen { format!("{MITOGEN}\n") } else { String::new() }
    );
    let path = root.join(REQUIREMENTS);
    writer.create(&path, text.as_bytes())?;
    let written = std::fs::read_to_string(&path).unwrap_or_default();
    let line = written.lines().find(|line| line.contains("playgate"));
    let add =
        line.is_none().then(|| format!("Add this line to {REQUIREMENTS}, which the jobs install:\n{pin}"));
    let source = (!line.unwrap_or(&pin).contains(".whl")).then(|| {
        format!(
            "playgate is on no public index, so tell the jobs where its wheel is. Either upload it to your own index and set\n`PIP_EXTRA_INDEX_URL` in the jobs, or put its address or its path in place of its line in {REQUIREMENTS}."
        )
    });
    Ok(add.into_iter().chain(source).collect())
}
