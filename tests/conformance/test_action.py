"""The action and what `init` writes for GitHub, under act."""

import hashlib
import json
import os
import platform
import signal
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from conftest import BINARY, CACHE, CONFIG, NEW_PYTHON, ROOT, SITE, WHEELS, WITH_EXTRAS

REPOSITORY = {"repository": {"default_branch": "main", "private": True}}


@pytest.fixture
def act(project, forge, request):
    project.write("playgate.yml", getattr(request, "param", CONFIG))
    project.playgate("init", "--forge", "github", "--vendor")
    for path in (project.dir / ".github/workflows").iterdir():
        workflow = yaml.safe_load(path.read_text())
        workflow["on"] = workflow.pop(True)
        for job in workflow["jobs"].values():
            # act does not know `deployment`.
            if isinstance(job.get("environment"), dict):
                assert job["environment"].pop("deployment") is False
            # Uploading and caching need GitHub. In their place, a step shows the action's outputs.
            gate = next(step for step in job["steps"] if step["uses"].startswith("./"))
            gate["id"] = "gate"
            # The Ansible on the PATH serves.
            del gate["with"]["ansible-version"]
            shown = {"run": 'echo "got $ALL"', "env": {"ALL": "${{ toJSON(steps.gate.outputs) }}"}}
            job["steps"] = [job["steps"][0], gate, shown]
        path.write_text(yaml.safe_dump(workflow))
    project.commit()

    def run(event, workflow, payload, code=0):
        (project.scratch / "event.json").write_text(json.dumps({**REPOSITORY, **payload}))
        return project.run(
            *("act", event, "-W", f".github/workflows/{workflow}.yml", "-e", project.scratch / "event.json"),
            *("-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"),
            *("--container-daemon-socket", "-", "-s", "GITHUB_TOKEN=dummy-token"),
            *("--env", f"GITHUB_API_URL={forge}", "--env", "PLAYGATE_FORGE_TIMEOUT=1s"),
            code=code,
            ACT_DISABLE_VERSION_CHECK="1",
            DOCKER_HOST=f"unix://{project.scratch}/no.sock",
        )

    return run


def test_plan_apply_and_outputs(project, act):
    log = act("pull_request", "playgate", {"number": 7, "pull_request": {"number": 7}})
    for output in ('"status": "passed"', '"mode": "plan"', '"changed": "2"', "playgate-out/report.json"):
        assert output in log
    assert not (project.state / "a").exists()
    act("push", "playgate", {"ref": "refs/heads/main"})
    assert (project.state / "a").read_text() == "one\n"


def test_a_runbooks_inputs_reach_no_shell(project, act):
    text = f"$(touch {project.state}/pwned); `id` 'x'"
    inputs = {"runbook": "note", "inputs": json.dumps({"text": text}), "plan": False}
    act("workflow_dispatch", "playgate-runbook", {"inputs": inputs})
    assert (project.state / "a").read_text() == text + "\n"
    assert not (project.state / "pwned").exists()
    act("workflow_dispatch", "playgate-runbook", {"inputs": {**inputs, "inputs": ""}}, code=1)


@pytest.mark.parametrize("act", [WITH_EXTRAS], indirect=True, ids=["extras"])
def test_an_event_with_outputs_and_a_rollback(project, act):
    project.write("note.yml", SITE + '    - {set_stats: {data: {lines: "one\\ntwo"}}, run_once: true}\n')
    log = act(
        "repository_dispatch", "playgate-events", {"action": "noted", "client_payload": {"text": "by event"}}
    )
    assert (project.state / "a").read_text() == "by event\n"
    assert json.dumps(json.dumps({"lines": "one\ntwo"}, separators=(",", ":"))) in log
    act("workflow_dispatch", "playgate-rollback", {"inputs": {"to": "HEAD", "plan": False}})
    assert (project.state / "a").read_text() == "one\n"


def test_setup_verifies_its_release_and_installs_the_ansible_that_is_named(project, serve):
    binary, asset = (
        Path(BINARY).read_bytes(),
        f"/o/r/releases/download/v1/playgate-{platform.machine()}-linux",
    )
    files = {
        asset: binary + b"tampered",
        f"{asset}.sha256": hashlib.sha256(binary).hexdigest().encode() + b"  x\n",
    }
    outputs = project.scratch / "outputs"
    env = {
        **{"ACTION_BINARY": "", "ACTION_ANSIBLE": "2.21.6", "ACTION_REPOSITORY": "o/r", "ACTION_REF": "v1"},
        "GITHUB_SERVER_URL": serve(lambda _, path, __: (200, files[path]) if path in files else (404, b"")),
        **{"GITHUB_OUTPUT": str(outputs), "RUNNER_TEMP": str(project.scratch)},
        **{"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(CACHE / "wheels")},
    }
    setup = ("bash", ROOT / "action/setup")
    # The runner's `python3` may be too old for that Ansible, and the set-up then finds the newer one.
    project.env["PATH"] += f":{NEW_PYTHON}"
    assert "does not match its checksum" in project.run(*setup, code=3, **env)
    assert "has no release" in project.run(*setup, code=3, **{**env, "ACTION_REF": "main"})
    # A private repository serves its release only through the API.
    api, names = env["GITHUB_SERVER_URL"], {"/1": binary, "/2": files[f"{asset}.sha256"]}
    assets = [{"name": Path(name).name, "url": api + url} for name, url in zip(files, names, strict=True)]
    files.clear()
    files |= {**names, "/repos/o/r/releases/tags/v1": json.dumps({"assets": assets}).encode()}
    assert "release-token" in project.run(*setup, code=3, GITHUB_API_URL=api, **env)
    project.run(*setup, GITHUB_API_URL=api, ACTION_RELEASE_TOKEN="dummy-token", **env)
    found = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
    # The runner has one of its own.
    assert found["tools"].startswith(str(project.scratch))
    assert "PASSED" in project.run(found["binary"], "plan", PATH=f"{found['tools']}:/usr/bin:/bin")


def test_setup_installs_the_pinned_wheel_and_needs_no_index_when_warm(project):
    project.playgate("init", "--forge", "github")
    project.env["PATH"] += f":{NEW_PYTHON}"
    env = {"ACTION_BINARY": "", "ACTION_REQUIREMENTS": "requirements.txt", "GITHUB_OUTPUT": "outputs"}
    env |= {"RUNNER_TEMP": str(project.scratch), "PIP_NO_INDEX": "1"}
    project.run("bash", ".github/actions/playgate/action/setup", PIP_FIND_LINKS=WHEELS, **env)
    project.run("bash", ".github/actions/playgate/action/setup", **env)
    assert (project.dir / "outputs").read_text().count(
        f"binary={project.scratch}/playgate/tools/bin/playgate"
    ) == 2


def test_a_cancel_sent_to_the_steps_shell_reaches_playgate(project):
    project.write("site.yml", "- {hosts: a, tasks: [{shell: 'touch {{ state }}/began; sleep 600'}]}")
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][1]
    env = {**project.env, **dict.fromkeys(step["env"], ""), "GITHUB_ACTION_PATH": str(ROOT)}
    env |= {
        "ACTION_BINARY": BINARY,
        "ACTION_COMMAND": "apply",
        "ACTION_DIRECTORY": ".",
        "ACTION_ARGS": "--out 'a b'",
    }
    shell = subprocess.Popen(["bash", "-c", step["run"] + "\ntrue"], cwd=project.dir, env=env)
    while not (project.state / "began").exists() and shell.poll() is None:
        time.sleep(0.1)
    shell.send_signal(signal.SIGINT)
    assert shell.wait(60) == 130
    assert json.loads((project.dir / "a b/report.json").read_text())["status"] == "cancelled"


def test_setup_builds_its_own_checkout_where_the_ref_has_no_release(project):
    # A one-line crate stands in for playgate's source, whose release build takes minutes.
    project.write("Cargo.toml", '[package]\nname = "playgate"\nversion = "0.0.0"\nedition = "2024"\n')
    project.write("Cargo.lock", 'version = 4\n[[package]]\nname = "playgate"\nversion = "0.0.0"\n')
    project.write("src/main.rs", 'fn main() { println!("built"); }')
    project.write("action/setup", (ROOT / "action/setup").read_text())
    env = {"ACTION_BINARY": "", "ACTION_REPOSITORY": "o/r", "ACTION_REF": "", "GITHUB_OUTPUT": "outputs"}
    env |= {"RUNNER_TEMP": str(project.scratch), "PATH": f"{project.env['PATH']}:{os.environ['PATH']}"}
    project.run(
        "bash", "action/setup", RUSTUP_HOME=os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")), **env
    )
    assert project.run((project.dir / "outputs").read_text().strip().removeprefix("binary=")) == "built\n"
