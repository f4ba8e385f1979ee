//! `init --update`, on what the first release wrote.

use serde_json::{Value, json};

use crate::support::*;

const WORKFLOW: &str = ".github/workflows/playgate.yml";

fn data(project: &Project, path: &str) -> Value {
    serde_saphyr::from_str(&project.read(path)).unwrap()
}

fn doctor(project: &Project, forge: &str) -> Outcome {
    project.playgate(&format!("doctor --forge {forge}")).env("PATH", "/nonexistent").exits(1)
}

#[test]
fn untouched_files_become_what_init_writes_today() {
    for (forge, folder) in [("github", ".github"), ("gitlab", ".gitlab")] {
        let (old, new) = (Project::copy_of("tests/fixtures/ci-v1"), Project::empty());
        new.write("playgate.yml", old.read("playgate.yml"))
            .playgate(&format!("init --forge {forge}"))
            .exits(0);
        doctor(&old, forge).says("These are out of date").says("playgate init --update");
        old.playgate(&format!("init --forge {forge}")).exits(0).says("Run `playgate init --update`");
        old.playgate(&format!("init --update --forge {forge}")).exits(0).says("updated");
        let meaning = |project: &Project| {
            let lines = |text: &str| {
                let bare = text.lines().map(|line| line.split(" # zizmor").next().unwrap().to_owned());
                Vec::from_iter(bare.filter(|line| !line.trim().starts_with('#')))
            };
            Vec::from_iter(tree(&project.dir.join(folder)).iter().map(|(_, text)| lines(text)))
        };
        assert_eq!(meaning(&old), meaning(&new));
        doctor(&old, forge).never_says("out of date");
        old.playgate(&format!("init --update --forge {forge}")).exits(0).never_says("updated");
        assert_eq!(old.read("requirements.txt"), "playgate==0.1.0+static\nansible-core==2.19.15\n");
    }
}

#[test]
fn a_workflow_keeps_what_its_user_put_in_and_took_out() {
    let project = Project::copy_of("tests/fixtures/ci-v1");
    let vpn = "      # Only the VPN reaches the hosts.\n      - name: Join\n        run: |\n          # up\n          vpn up\n";
    let step = "      - uses: ./.github/actions/playgate\n        with:\n          requirements: requirements.txt\n          command: ci\n";
    project
        .edit(WORKFLOW, "runs-on: ubuntu-latest", "runs-on: [self-hosted, fleet]\n    timeout-minutes: 90")
        .edit(WORKFLOW, step, &format!("{vpn}{step}          args: --verify\n"))
        .edit(WORKFLOW, "17 5 * * *", "0 3 * * 1");
    let without_drift = project.read(WORKFLOW).split("\n  drift:").next().unwrap().to_owned();
    let own = without_drift + "\n  lint:\n    runs-on: ubuntu-latest\n    steps:\n    - run: make lint\n";
    project.write(WORKFLOW, own.replace('\n', "\r\n"));

    let mut expected = data(&project, WORKFLOW);
    expected["jobs"]["apply"]["permissions"] =
        json!({"actions": "read", "contents": "read", "issues": "write", "pull-requests": "write"});
    expected["jobs"]["plan"]["permissions"]["actions"] = "read".into();
    for (job, step) in [("plan", 3), ("apply", 2)] {
        expected["jobs"][job]["steps"][step]["env"]["PLAYGATE_RECORD_KEY"] =
            "${{ secrets.PLAYGATE_RECORD_KEY }}".into();
    }
    project.playgate("init --update --forge github").exits(0);
    let form = data(&project, WORKFLOW)["on"]["workflow_dispatch"].clone();
    assert_eq!(form["inputs"]["all"]["type"], "boolean");
    expected["on"]["workflow_dispatch"] = form;
    assert_eq!(data(&project, WORKFLOW), expected);
    has(&project.read(WORKFLOW), vpn);
    assert_eq!(project.read(&format!(".playgate/replaced/{WORKFLOW}")), own.replace('\n', "\r\n"));

    // A second environment gets a job with the same runners and steps, and with its own key alone.
    project.edit("playgate.yml", "allow_try: true", "allow_try: true, branch: develop");
    project.playgate("init --update --forge github").exits(0);
    let jobs = &data(&project, WORKFLOW)["jobs"];
    let names = Vec::from_iter(jobs.as_object().unwrap().keys().cloned());
    assert_eq!(names, ["plan", "apply-production", "apply-staging", "lint"]);
    assert_eq!(jobs["apply-staging"]["runs-on"], json!(["self-hosted", "fleet"]));
    assert_eq!(jobs["apply-production"]["timeout-minutes"], 90);
    assert_eq!(jobs["apply-staging"]["steps"][2]["with"]["args"], "--verify");
    assert_eq!(jobs["apply-staging"]["steps"][2]["with"]["environment"], "staging");
    has(&jobs["apply-staging"].to_string(), "vpn up");
    lacks(&jobs["apply-staging"].to_string(), "DEPLOY_SSH_KEY");
    has(&data(&project, WORKFLOW)["on"].to_string(), "[\"main\",\"develop\"]");
}

#[test]
fn gitlabs_pipeline_and_a_changed_default_stay_the_users() {
    let project = Project::copy_of("tests/fixtures/ci-v1");
    let pipeline =
        project.edit(".gitlab/playgate.yml", "default: deploy", "default: ship").read(".gitlab-ci.yml");
    project.playgate("init --update --forge gitlab").exits(0).says("value: $[[ inputs.event ]]");
    assert_eq!(project.read(".gitlab-ci.yml"), pipeline);
    let template = std::fs::read_to_string(source("ci-templates/gitlab/playgate.yml")).unwrap();
    assert_eq!(project.read(".gitlab/playgate.yml"), template.replace("default: deploy", "default: ship"));
}

#[test]
fn an_update_does_not_start_a_pipeline_where_there_was_none() {
    let project = Project::copy_of("examples/gitlab");
    project.playgate("init --update --forge github").exits(2).says("none of playgate's CI files for GitHub");
    assert!(!project.dir.join(".github").exists());
}

#[test]
fn a_job_that_is_divided_leaves_its_environment_its_key_and_its_followers_to_one_heir() {
    let project = Project::copy_of("examples/github");
    let after = "  tell:\n    needs: [plan, apply]\n    if: needs.apply.result == 'success'\n    runs-on: any\n    steps:\n      - run: echo apply\n";
    let (before, apply) =
        project.read(WORKFLOW).split_once("\n  apply:").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    let apply = apply
        .replace("environment: production", "environment: prod-eu")
        .replace("secrets.DEPLOY_SSH_KEY", "secrets.ORG_KEY")
        .replacen("permissions:\n", "permissions:\n      id-token: write\n", 1);
    project.write(WORKFLOW, format!("{before}\n  apply:{apply}{after}"));
    let environments =
        "environments:\n  staging: {branch: develop, ssh: {credentials: STAGING}}\n  live: {branch: main}\n";
    project.write("playgate.yml", project.read("playgate.yml") + environments);
    project.edit(".github/workflows/playgate-runbook.yml", "      deployment: false\n", "");
    project.playgate("init --update --forge github").exits(0);
    let jobs = &data(&project, WORKFLOW)["jobs"];
    let (live, staging) = (&jobs["apply-live"], &jobs["apply-staging"]);
    assert_eq!([&live["environment"], &staging["environment"]], ["prod-eu", "staging"]);
    assert_eq!(live["permissions"]["id-token"], "write");
    assert_eq!([live, staging].map(|job| job.to_string().contains("ORG_KEY")), [true, false]);
    let tell = json!({"needs": ["plan", "apply-live"], "if": "needs.apply-live.result == 'success'", "runs-on": "any", "steps": [{"run": "echo apply"}]});
    assert_eq!(jobs["tell"], tell);
    lacks(&project.read(".github/workflows/playgate-runbook.yml"), "deployment: false");

    let project = Project::copy_of("examples/gitlab");
    project.write("playgate.yml", project.read("playgate.yml") + environments);
    doctor(&project, "gitlab").says(".gitlab-ci.yml has no job for the branch `develop`");
}
