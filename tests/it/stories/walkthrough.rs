//! Types the commands of docs/walkthrough.md, and looks for the output that it shows.

use crate::support::*;

/// Each shown line must be there, in order. `…` stands for any text.
#[track_caller]
fn assert_shown(shown: &[&str], printed: &str) {
    let mut rest = printed;
    for piece in shown.iter().flat_map(|line| line.split('…')).map(str::trim) {
        let at = rest
            .find(piece)
            .unwrap_or_else(|| panic!("the page shows {piece:?}, which is not in:\n{printed}"));
        rest = &rest[at + piece.len()..];
    }
}

#[test]
fn from_an_existing_repository_to_the_first_comment() {
    let project = Project::copy_of("examples/walkthrough");
    let systemctl = std::fs::read_to_string(source("scripts/systemctl-stand-in")).unwrap();
    let sshds = ["web1", "web2"].map(|name| {
        project.script(&format!("../{name}/systemctl"), &systemctl);
        Sshd::start(project.outside(name))
    });
    let authorise =
        |keys: &str| sshds.iter().for_each(|sshd| std::fs::write(sshd.dir.join("authorized"), keys).unwrap());
    authorise(&project.read("../web1/authorized"));
    project.edit("inventory.ini", "web2", &format!("web2 ansible_port={}", sshds[1].port));
    project.write("inventory.ini", sshds[0].inventory(&project.read("inventory.ini")));
    project
        .write("../playgate-0.1.0+static-py3-none-manylinux_2_17_x86_64.whl", "init only copies it")
        .commit();
    project.git(&["remote", "add", "origin", "git@gitlab.example.com:ops/fleet.git"]);

    project.write("../home/.gitconfig", "[user]\nname = test\nemail = test@example.test");
    // The hosts already have what the repository says.
    project.write("../known_hosts", String::from_iter(sshds.iter().map(Sshd::known_hosts))).write(
        "../before.yml",
        "inventory: project/inventory.ini\nssh: {credentials: K, known_hosts: known_hosts}\nplaybooks: {site: {path: project/site.yml, converge: true}}",
    );
    project.playgate("apply --config ../before.yml --out ../before").env("K_SSH_KEY", &sshds[0].key).exits(0);

    let page = std::fs::read_to_string(source("docs/walkthrough.md")).unwrap();
    let sessions = page.split("```console\n").skip(1).map(|block| block.split("\n```").next().unwrap());
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_playgate")).parent().unwrap();
    let mut exports = format!("exec 2>&1; export NO_COLOR=1 PATH={}:$PATH\n", folder.display());
    for step in sessions.flat_map(|session| session[2..].split("\n$ ")) {
        let lines = Vec::from_iter(step.lines());
        let ran = project.tool("sh").args(["-c", &format!("{exports}{}", lines[0])]).output().unwrap();
        let printed = String::from_utf8_lossy(&ran.stdout);
        assert!(ran.status.success(), "`{}` failed:\n{printed}", lines[0]);
        assert_shown(&lines[1..], &printed);
        exports.extend(lines[0].starts_with("export ").then(|| format!("{}\n", lines[0])));
        // The reader puts the new public key on the hosts.
        let keys = tree(&project.outside("home"))
            .into_iter()
            .filter(|(path, _)| path.extension().is_some_and(|end| end == "pub"));
        authorise(&String::from_iter(keys.map(|(_, key)| key)));
    }

    let forge = Forge::start(Kind::Gitlab);
    let apply = |commit: &str| {
        let run = project.playgate("ci").ci(&Kind::Gitlab.push("main").commit(commit, 2).on(&forge));
        forge.keep(
            "apply",
            "push",
            commit,
            &run.env("DEPLOY_SSH_KEY", project.read("../home/apply-key")).exits(0),
        );
    };
    let head = project.commit();
    project.git(&["switch", "-q", "main"]);
    let base = project.git(&["rev-parse", "HEAD"]);
    forge.state().branch_head = base.clone();
    apply(&base);
    project.git(&["merge", "-q", "more-workers"]);
    let logins = sshds[0].log();
    project.playgate("ci").ci(&Kind::Gitlab.request().commit(&head, 1).base(&base).on(&forge)).exits(0);
    assert_eq!(sshds[0].log(), logins);
    forge.merge(&head, &head);
    apply(&head);
    let quoted = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix('>')));
    assert!(quoted.len() > 3);
    assert_shown(&quoted, &forge.comments().concat());
}
