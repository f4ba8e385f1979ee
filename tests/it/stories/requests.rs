//! The main job, from the first merge request to a runbook, on three SSH hosts.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const SSH: &str = "ssh: {credentials: FLEET, plan_credentials: fleet-plan, known_hosts: known_hosts}\n";

/// The example fleet, on a real sshd.
fn fleet(groups: &str) -> (Project, Sshd) {
    let project = Project::copy_of("examples/fleet");
    let sshd = Sshd::serving(&project, groups);
    project.edit("playgate.yml", "inventory: inventory.ini\n", &format!("inventory: hosts.ini\n{SSH}"));
    (project, sshd)
}

fn story(kind: Kind) {
    let (project, sshd) = fleet("[web]\nweb001\nweb002\n[db]\ndb001");
    project.edit("playgate.yml", "gate:", kind.pick("gate:", "tuning: mitogen\ngate:"));
    // Under Mitogen it also covers the start of Python, which a busy machine draws out.
    project.write("ansible.cfg", "[defaults]\ntimeout = 120");
    let forge = Forge::start(kind);
    let plan_key = STANDARD.encode(sshd.authorise("plan", &[]));
    let request = |sha, pipeline| project.playgate("ci").ci(&kind.request().commit(sha, pipeline).on(&forge));
    project
        .playgate("apply")
        .env("FLEET_SSH_KEY", &sshd.key)
        .exits(0)
        .hosts("db001=changed web001=changed web002=changed");

    // The first push changes a setting, and adds a host that is down.
    project.edit(NGINX, "keepalive_timeout 65", "keepalive_timeout 30").edit(
        "hosts.ini",
        "[db]",
        "[new]\ndown ansible_port=1\n[db]",
    );
    let before = tree(&sshd.state(""));
    let first = request("1111111a", 1).env("FLEET_PLAN_SSH_KEY_B64", &plan_key).exits(1);
    first.is("failed").hosts("db001=ok down=unreachable web001=changed web002=changed");
    assert_eq!(first.junit(), ["site/db001=ok", "site/down=error", "site/web001=ok", "site/web002=ok"]);
    assert_eq!(first.report()["totals"]["converged"], 3);
    first
        .says(kind.pick(":playgate_plan_site[collapsed=true]\r\x1b[0KPlan site", "::group::Plan site"))
        .says(kind.pick("section_end:", "::endgroup::"));
    let [comment] = &forge.comments()[..] else { panic!("{:?}", forge.comments()) };
    assert_eq!(comment, first.comment().trim());
    has(comment, "### ❌ Plan: 1 host unreachable, 2 would change");
    has(comment, "| `web001` | 🟡 would change | 10 | 1 | 0 | 0 | 1 |");
    has(comment, "Connection refused");
    has(
        comment,
        &format!("https://forge.test/o/r/{}blob/1111111a/roles/web/tasks/main.yml#L1", kind.pick("-/", "")),
    );
    assert_eq!(comment.matches("-  keepalive_timeout 65;\n+  keepalive_timeout 30;").count(), 1);
    if kind == Kind::Github {
        first.says("::error file=site.yml,line=1,title=Gathering Facts on down::");
        has(&project.read("../GITHUB_STEP_SUMMARY"), "1 host unreachable");
        has(
            &project.read("../GITHUB_OUTPUT"),
            "status=failed\nmode=plan\ntotal=4\nconverged=3\nchanged=2\nfailed=0\nunreachable=1\n",
        );
    }

    // The second push edits the same comment.
    project.edit("hosts.ini", "down ansible_port=1", "");
    let second = request("2222222b", 2).env("FLEET_PLAN_SSH_KEY_B64", &plan_key).exits(0);
    assert_eq!(second.tasks("not_previewed"), ["web : Reload the web server"]);
    assert_eq!(second.tasks("ran_for_real"), ["base : Read the kernel release"]);
    assert_eq!(forge.comments().len(), 1);
    has(&forge.comments()[0], "### 🟡 Plan: 2 of 3 hosts would change");
    assert_eq!(tree(&sshd.state("")), before, "a plan changed a file");

    // A squash merge applies, and is reported in a comment of its own.
    forge.merge("2222222b", "3333333c");
    let main = kind.push("main").commit("3333333c", 3).on(&forge);
    project.playgate("ci").ci(&main).env("FLEET_SSH_KEY", &sshd.key).exits(0).is("passed");
    has(&std::fs::read_to_string(sshd.state("web002/etc/nginx.conf")).unwrap(), "keepalive_timeout 30");
    assert_eq!(forge.comments().len(), 2);
    has(&forge.comments()[0], "would change");
    has(&forge.comments()[1], "### ✅ Apply: 2 of 3 hosts changed, as planned");
    assert!(!sshd.state("web001/notice").exists(), "`ci` ran a runbook");

    // Without the key, nothing is contacted.
    let logins = sshd.log();
    request("4444444d", 4)
        .env("FLEET_SSH_KEY", "")
        .exits(0)
        .is("skipped")
        .says("FLEET_PLAN_SSH_KEY")
        .says("Not planned");
    assert_eq!(sshd.log(), logins);

    // A person starts a runbook.
    let runbook = project.playgate("run announce -e").arg("message=two words").ci(&kind.by_hand().on(&forge));
    runbook.env("FLEET_SSH_KEY", &sshd.key).exits(0).hosts("web001=changed web002=changed");
    assert_eq!(std::fs::read_to_string(sshd.state("web001/notice")).unwrap(), "two words\n");
}

#[test]
fn on_gitlab() {
    story(Kind::Gitlab);
}

#[test]
fn on_github_with_mitogen() {
    story(Kind::Github);
}

#[test]
fn a_role_whose_branch_moves_is_planned_anew_and_never_applied_unreviewed() {
    let (project, role, forge) =
        (Project::with(&play("a", "roles: [moving]", "[]")), Project::empty(), Forge::start(Kind::Gitlab));
    let release = |text: &str| {
        role.write("meta/main.yml", "{}").write("tasks/main.yml", WRITE.replace("one", text)).commit()
    };
    release("first");
    let source = format!("[{{src: 'git+file://{}', version: main, name: moving}}]", role.dir.display());
    project.write("requirements.yml", source);
    forge.merge("aaaaaaa1", "mmmmmmm");
    let plan = || project.playgate("ci").ci(&Kind::Gitlab.request().on(&forge)).exits(0);
    let apply = |code| {
        project.playgate("ci").ci(&Kind::Gitlab.push("main").commit("mmmmmmm", 2).on(&forge)).exits(code)
    };

    plan().says("+first");
    release("second");
    apply(1).says("have changed since its plan was reviewed");
    assert!(!project.work("a.conf").exists());
    plan().says("+second");
    apply(0).says("as planned");
}
