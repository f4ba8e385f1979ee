//! Execution images, with real podman. Only the registry is stood in for.

use crate::support::*;
use rustix::process::{Pid, Signal, kill_process};

const LOST: &str = "may not have come back";

/// Starts a job, and waits until its task has got to `sleep 600`.
fn asleep(project: &Project, job: Run) -> Running {
    let mut running = job.start();
    wait_for("the task", || {
        assert!(!running.ended(), "{}", running.log());
        processes(project.dir.to_str().unwrap()).iter().any(|(_, line)| line.starts_with("sleep 600"))
    });
    running
}

#[test]
fn the_example_runs_in_an_image_that_is_pulled_once() {
    let project = Project::copy_of("examples/image");
    let (sshd, podman) = (Sshd::serving(&project, "[web]\nweb1"), Podman::of(&project));
    project.write(
        "../outside/hosts.ini",
        project
            .read("hosts.ini")
            .replace("{{ ansible_playbook_python }}", "/usr/bin/python3")
            .replace("[all:", "[web:"),
    );
    project.edit("playgate.yml", "inventory.ini", "../outside/hosts.ini");
    project
        .write("../outside/group_vars/all.yml", "")
        .write("../shared/web.yml", "tier: front")
        .write("stale.txt", "");
    std::os::unix::fs::symlink("../../shared/web.yml", project.outside("outside/group_vars/web.yml"))
        .unwrap();
    project.write("was-folder/inner", "").write("playgate-out/hosts.txt", "localhost\nweb1\n");
    project.edit("playgate.yml", "playbooks:", "playbooks:\n  unrelated: {path: site.yml, needs_env: OTHER}");

    let role = Project::empty();
    role.write("meta/main.yml", "dependencies: []\ngalaxy_info: {}")
        .write("tasks/main.yml", "- debug: {msg: 'tier={{ tier }} other={{ lookup(\"env\", \"OTHER\") }}.'}")
        .commit();
    role.git(&[
        "archive",
        "--prefix=shared/",
        "-o",
        project.dir.join("shared.tar.gz").to_str().unwrap(),
        "HEAD",
    ]);
    project.write("requirements.yml", "roles: [{name: shared, src: shared.tar.gz}]");
    project.edit("site.yml", "  tasks:", "  roles: [shared]\n  tasks:");
    project
        .write("render.yml", project.read("render.yml") + "    - shell: rm -r stale.txt was-folder; for f in was-folder playgate-out/made ../outside/group_vars/all.yml; do echo {} >$f; done\n");

    // docker has no daemon, and podman's `pull` imports.
    let import = Podman::importing().map(|word| format!("'{word}'")).join(" ");
    let engine = format!(
        "#!/bin/sh\necho \"$*\" >>../calls\n[ \"$1\" != pull ] || set -- {import}\nexec /usr/bin/podman \"$@\"\n"
    );
    project.script("../bin/podman", &engine).script("../bin/docker", "#!/bin/sh\nexit 1\n");
    let job = |line| {
        let path = format!("{}:/usr/bin:/bin:/usr/sbin", project.outside("bin").display());
        let job = podman.job(project.playgate(line)).without("PLAYGATE_CONTAINER_ENGINE").env("PATH", path);
        job.env("DEPLOY_SSH_KEY", &sshd.key)
            .env("API_TOKEN", "planted-token")
            .env("SITE_NAME", "the shop")
            .env("OTHER", "leaked")
    };

    let outcome = job("apply --limit @playgate-out/hosts.txt").exits(0);
    outcome
        .hosts("localhost=changed | web1=changed")
        .says("tier=front other=.")
        .never_says("planted-token")
        .never_says("warning");
    assert_eq!(
        std::fs::read_to_string(sshd.state("web1.conf")).unwrap(),
        "Welcome to the shop\nplanted-token\n"
    );
    assert_eq!(project.read("banner.txt"), "Welcome to the shop\n");
    assert!(!project.dir.join("stale.txt").exists());
    assert_eq!(
        ["was-folder", "playgate-out/made", "../outside/group_vars/all.yml"].map(|file| project.read(file)),
        ["{}\n"; 3]
    );
    let (image, id) =
        (&outcome.report()["playbooks"][1]["image"], podman.ask(["inspect", "--format={{.Id}}", IMAGE]));
    assert_eq!(
        (image["reference"].as_str(), image["id"].as_str()),
        (Some(IMAGE), Some(&*format!("sha256:{id}")))
    );
    assert_eq!(outcome.report()["playbooks"][1]["changes"][0]["file"], "site.yml");

    let calls = project.read("../calls");
    assert_eq!(calls.matches("pull ").count(), 1);
    for run in calls.lines().filter(|call| call.starts_with("run ")) {
        has(run, &id);
        ["planted", IMAGE, "--volume", "--env"].iter().for_each(|word| lacks(run, word));
    }
    assert_eq!(podman.containers(), "");

    job("validate --lint").exits(2).says("fqcn").says("ansible-lint has findings");
    job("plan --local-ssh").exits(2).says("do not reach into the image");
    job("plan")
        .env("DEPLOY_SSH_KEY", keygen(&project.outside("locked"), &["-N", "a passphrase"]))
        .exits(3)
        .says("has a passphrase");
    project.script("../bin/podman", "#!/bin/sh\necho 'no such image'\n[ \"$1\" = version ]\n");
    job("plan").exits(3).says("could not pull the image").says("no such image");
}

#[test]
fn a_container_shows_no_secret_and_never_outlives_its_job() {
    let project = Project::with(&play(
        "a",
        "",
        "- {shell: 'echo half >made.txt; sleep 600 # {{ s }}', vars: {ansible_pipelining: false}}",
    ));
    let (podman, key) = (Podman::of(&project), keygen(&project.outside("key"), &[]));
    podman.ask(Podman::importing());
    let config = |more: &str| {
        let site = format!(
            "path: site.yml, converge: true, image: '{IMAGE}', secret_vars: {{s: {{env: S}}}}, {more}"
        );
        project
            .config(&format!("ssh: {{credentials: K}}\npass_env: [PASSED]\nplaybooks:\n  site: {{{site}}}"));
    };
    let start = || {
        let job = podman.job(project.playgate("apply")).env("K_SSH_KEY", &key);
        asleep(&project, job.env("S", "planted-1").env("PASSED", "planted-2"))
    };
    config("");
    let running = start();
    let container = podman.containers();
    let description = podman.ask(["inspect", &container]);
    let layer = podman.ask(["inspect", "--format={{.GraphDriver.Data.UpperDir}}", &container]);
    let written: String = tree(layer.as_ref()).into_iter().map(|(_, content)| content).collect();
    for secret in ["planted", key.lines().nth(2).unwrap()] {
        lacks(&description, secret);
        lacks(&written, secret);
    }
    running.signal(Signal::TERM);
    running.exits(Some(143)).is("cancelled").hosts("a=interrupted").never_says(LOST);
    assert_eq!((podman.containers(), project.read("made.txt")), (String::new(), "half\n".into()));

    let running = start();
    running.signal(Signal::KILL);
    running.exits(None);
    wait_for("the container to go", || podman.containers().is_empty());

    config("timeout: 8s");
    podman
        .job(project.playgate("apply"))
        .env("K_SSH_KEY", &key)
        .env("S", "planted-1")
        .exits(1)
        .says("timed out");
    assert_eq!(podman.containers(), "");
}

#[test]
fn a_stop_brings_the_files_back_or_says_that_it_did_not() {
    // It outlasts the grace, and meanwhile sends more events than a pipe holds.
    let task = "
- shell: |
    exec >/dev/null 2>&1
    trap 'head -c 1000000 /dev/zero | tee /tmp/playgate-*/events; echo last >made.txt' TERM
    while :; do sleep 600; done";
    let project = Project::with(&play("a", "", task));
    let podman = Podman::of(&project);
    podman.ask(Podman::importing());
    project.site(&format!("image: '{IMAGE}'"));
    // podman sometimes dies of a signal that it is passing on, so it must get none.
    project.script("../engine", "#!/bin/sh\ntrap 'touch ../signalled' TERM CONT\npodman \"$@\"\n");
    let start = || {
        let job = podman.job(project.playgate("apply"));
        asleep(&project, job.env("PLAYGATE_CONTAINER_ENGINE", project.outside("engine")))
    };

    let removed = || wait_for("the container's removal", || podman.containers().is_empty());

    // A machine that stalls can use up the few seconds of grace. A blocked pipe does so each time.
    let came_back = (0..3).any(|_| {
        let running = start();
        running.signal(Signal::INT);
        running.exits(Some(130)).is("cancelled");
        removed();
        project.dir.join("made.txt").exists()
    });
    assert!(came_back && !project.outside("signalled").exists());
    assert_eq!(project.read("made.txt"), "last\n");

    let running = start();
    // With its monitor stopped too, podman never learns of the container's end.
    let stuck = podman.ask(["inspect", "--format={{.State.Pid}} {{.State.ConmonPid}}", &podman.containers()]);
    for pid in stuck.split(' ') {
        kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::STOP).unwrap();
    }
    running.signal(Signal::INT);
    running.exits(Some(130)).is("cancelled").says(LOST);
    removed();
}

#[test]
fn links_lead_to_the_same_files_in_an_image() {
    let project = Project::with(&play("a", "roles: [linked]", "[]"));
    let podman = Podman::of(&project);
    podman.ask(Podman::importing());
    project.write("live/hosts.ini", "a").write("../vars/v2.yml", "tier: chained");
    project.write("../common/tasks.yml", "- debug: {msg: 'got {{ tier }}'}");
    for (link, target) in [
        ("inventory", "live"),
        ("live/group_vars", "../shared"),
        ("shared/all.yml", "../../hop/current.yml"),
        ("../hop/current.yml", "../vars/v2.yml"),
        ("roles/linked", "../../role"),
        ("../role/tasks/main.yml", "../../common/tasks.yml"),
    ] {
        let link = project.dir.join(link);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, link).unwrap();
    }
    project.git(&["init", "-q", ".."]);
    project.write("playgate.yml", format!("inventory: inventory/hosts.ini\nimage: '{IMAGE}'"));
    podman.job(project.playgate("plan")).exits(0).says("got chained");
}
