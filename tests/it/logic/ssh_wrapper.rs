//! What the stand-in for `ssh` passes on, as the real `ssh -G` reports it. No connection is made.

use crate::support::*;

#[test]
fn a_keep_alive_is_added_unless_the_project_has_its_own() {
    let project = Project::empty();
    project.link("ssh", env!("CARGO_BIN_EXE_playgate"));
    for (config, flags, interval) in [
        ("", "", 15),
        ("", "-o BatchMode=yes", 15),
        ("BatchMode yes", "", 15),
        ("ServerAliveInterval 300", "", 300),
        ("ServerAliveInterval 300", "-o BatchMode=yes", 300),
        ("ServerAliveInterval 40", "-o BatchMode=yes", 40),
        ("", "-o ServerAliveInterval=0", 0),
    ] {
        let mut ssh = project.write("config", config).tool(project.dir.join("ssh"));
        ssh.args(["-G", "-F", "config"]).args(flags.split_whitespace()).arg("localhost");
        let settings = output(&mut ssh);
        has(&settings, &format!("\nserveraliveinterval {interval}\n"));
        assert_eq!(settings.contains("\nbatchmode yes\n"), [config, flags].concat().contains("BatchMode"));
    }
}
