//! This process's living descendants, from `/proc`.

use std::collections::HashMap;
use std::path::Path;

use rustix::process::Pid;

pub fn descendants() -> Vec<Pid> {
    below(&[rustix::process::getpid()])
}

pub fn below(roots: &[Pid]) -> Vec<Pid> {
    if roots.is_empty() {
        return Vec::new();
    }
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if let Some(parent) = living_parent(&entry.path()) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found: Vec<i32> = roots.iter().map(|root| root.as_raw_pid()).collect();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found.into_iter().skip(roots.len()).filter_map(Pid::from_raw).collect()
}

/// The descendants whose command line names something in `dir`.
pub fn naming(dir: &Path) -> Vec<Pid> {
    descendants().into_iter().filter(|pid| says(*pid, &dir.to_string_lossy())).collect()
}

/// Whether its command line has that text.
pub fn says(pid: Pid, text: &str) -> bool {
    let line = std::fs::read(format!("/proc/{}/cmdline", pid.as_raw_pid())).unwrap_or_default();
    String::from_utf8_lossy(&line).contains(text)
}

fn living_parent(process: &Path) -> Option<i32> {
    let stat = std::fs::read(process.join("stat")).ok()?;
    // The name before them may hold anything, brackets too.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.next()?.parse().ok()
}
