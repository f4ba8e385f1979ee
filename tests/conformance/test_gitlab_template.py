"""What `init` writes for GitLab, under gitlab-ci-local."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from conftest import BINARY, CACHE, CONFIG, ROOT, WITH_EXTRAS

REQUEST = {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_BRANCH": ""}


@pytest.fixture
def pipeline(project, request):
    project.write("playgate.yml", getattr(request, "param", CONFIG))
    project.playgate("init", "--forge", "gitlab")
    # For a job with an image, gitlab-ci-local names the container's folder, even on its shell executor.
    relocate = "default:\n  before_script: [export CI_PROJECT_DIR=$PWD]\n"
    project.write(".gitlab-ci.yml", relocate + (project.dir / ".gitlab-ci.yml").read_text())

    def run(*args, code=0, **variables):
        project.commit()
        variables = {"GITLAB_CI": "true", "CI_API_V4_URL": "http://127.0.0.1:1", **variables}
        options = [f"--variable={name}={value}" for name, value in variables.items()]
        home = ["--home", project.scratch / "home", "--force-shell-executor", "--shell-isolation"]
        return project.run("gitlab-ci-local", *args, *home, "--no-color", *options, code=code)

    return run


def set_inputs(project, **inputs):
    lines = "".join(f"      {name}: {json.dumps(value)}\n" for name, value in inputs.items())
    text = (project.dir / ".gitlab-ci.yml").read_text()
    project.write(".gitlab-ci.yml", text.replace("      binary: ci/playgate\n", lines))


def jobs(pipeline, **variables):
    listed = json.loads(re.search(r"^\[$.*^\]$|^\[\]$", pipeline("--list-json", **variables), re.M | re.S)[0])
    return {job["name"]: (job["when"], job["allow_failure"]) for job in listed if job["when"] != "never"}


def test_each_pipeline_has_its_jobs_and_a_runbook_blocks_nothing(pipeline):
    assert jobs(pipeline, **REQUEST) == {"playgate-plan": ("on_success", False)}
    assert jobs(pipeline) == {"playgate-apply": ("on_success", False), "playgate-run-note": ("manual", True)}
    assert list(jobs(pipeline, CI_PIPELINE_SOURCE="schedule")) == ["playgate-drift"]
    assert jobs(pipeline, CI_COMMIT_BRANCH="feature") == {}


def test_plan_apply_runbook_and_drift(project, pipeline):
    assert "2 hosts would change" in pipeline(**REQUEST)
    assert not (project.state / "a").exists()
    pipeline()
    assert (project.state / "a").read_text() == "one\n"
    pipeline(
        "--manual",
        "playgate-run-note",
        "playgate-run-note",
        CI_JOB_MANUAL="true",
        PLAYGATE_INPUT_TEXT="two words",
    )
    assert (project.state / "a").read_text() == "two words\n"
    assert "WARN" in pipeline(CI_PIPELINE_SOURCE="schedule")


def test_a_failed_plan_is_red_and_keeps_its_artifacts(project, pipeline):
    project.write("playgate.yml", CONFIG + "gate: {max_changed: 0}")
    later = """
later:
  stage: deploy
  rules: [{if: $CI_MERGE_REQUEST_IID, when: always}]
  script: ['echo "status $PLAYGATE_STATUS"', grep -c gate.max_changed playgate-out/junit.xml]
"""
    project.write(".gitlab-ci.yml", (project.dir / ".gitlab-ci.yml").read_text() + later)
    log = pipeline(code=1, **REQUEST)
    assert "status failed" in log and re.search(r"PASS +later", log), log


def test_a_download_is_verified_and_ansible_is_installed(project, pipeline, serve):
    binary = Path(BINARY).read_bytes()
    served = [binary + b"tampered"]
    set_inputs(project, url=serve(lambda *_: (200, served[0])), sha256=hashlib.sha256(binary).hexdigest())
    assert "PASSED" not in pipeline(code=1, **REQUEST)
    served[0] = binary
    project.env["PATH"] = project.env["PATH"].split(":", 1)[1]
    assert "PASSED" in pipeline(PIP_NO_INDEX="1", PIP_FIND_LINKS=CACHE / "wheels", **REQUEST)


def test_shards_are_planned_apart_and_gated_once(project, pipeline):
    project.write(".gitlab/shards.yml", (ROOT / "ci-templates/gitlab/playgate-shards.yml").read_text())
    include = "  - local: .gitlab/shards.yml\n    inputs: {shards: 3}\n"
    project.write(".gitlab-ci.yml", (project.dir / ".gitlab-ci.yml").read_text() + include)
    # Each shard is within this limit, and their sum is not.
    project.write("playgate.yml", CONFIG + "gate: {max_changed: 1}")
    log = pipeline(code=1, **REQUEST)
    assert "shard 2/3: 1 host would change" in log
    assert "Plan: blocked by `gate.max_changed`, 2 hosts would change" in log


@pytest.mark.parametrize("pipeline", [WITH_EXTRAS], indirect=True, ids=["extras"])
def test_an_event_and_a_rollback(project, pipeline):
    pipeline(CI_PIPELINE_SOURCE="trigger", PLAYGATE_EVENT="noted", PLAYGATE_PAYLOAD='{"text": "by event"}')
    assert (project.state / "a").read_text() == "by event\n"
    job = ("--manual", "playgate-rollback", "playgate-rollback")
    assert "Rollback to" in pipeline(*job, CI_JOB_MANUAL="true", PLAYGATE_JOB_ARGS="--to HEAD")
    assert (project.state / "a").read_text() == "one\n"
