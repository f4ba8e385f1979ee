"""What `init` writes for GitLab, under gitlab-ci-local."""

import hashlib
import json
import re
from pathlib import Path

import pytest
import yaml
from conftest import BINARY, CACHE, CONFIG, NEW_PYTHON, ROOT, TRIES, WHEELS, WITH_EXTRAS

REQUEST = {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_BRANCH": ""}


@pytest.fixture
def pipeline(project, forge, request):
    project.write("playgate.yml", getattr(request, "param", CONFIG))
    project.playgate("init", "--forge", "gitlab", "--vendor", "--runner", "fleet")
    # For a job with an image, gitlab-ci-local names the container's folder, even on its shell executor.
    relocate = "default:\n  before_script: [export CI_PROJECT_DIR=$PWD]\n"
    # A cache for all jobs, which those with the apply key must not take.
    relocate += "  cache: {key: everyone, paths: [site.yml]}\n"
    project.write(".gitlab-ci.yml", (project.dir / ".gitlab-ci.yml").read_text() + relocate)

    def run(*args, code=0, **variables):
        project.commit()
        variables = {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": forge,
            "PLAYGATE_TOKEN": "dummy-token",
            **variables,
        }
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
    assert "playgate-not-applied" in jobs(pipeline, CI_PIPELINE_SOURCE="api")


def test_plan_apply_runbook_and_drift(project, pipeline):
    assert "2 hosts would change" in pipeline(**REQUEST)
    assert not (project.state / "a").exists()
    pipeline()
    assert (project.state / "a").read_text() == "one\n"
    runbook = ("--manual", "playgate-run-note", "playgate-run-note")
    pipeline(*runbook, CI_JOB_MANUAL="true", PLAYGATE_INPUT_TEXT="two words")
    assert (project.state / "a").read_text() == "two words\n"
    form = ("--input", "runbook_inputs={text: from the form}")
    assert "playgate-apply" not in pipeline(*form, *runbook[:2], CI_PIPELINE_SOURCE="web")
    assert (project.state / "a").read_text() == "from the form\n"
    assert "WARN" in pipeline(CI_PIPELINE_SOURCE="schedule")


def test_only_a_requests_job_has_a_cache_or_a_kept_checkout(pipeline):
    merged = yaml.safe_load(pipeline("--preview").partition("---\n")[2])
    jobs = {name: job for name, job in merged.items() if name.startswith("playgate")}
    assert len(jobs) >= 5
    for name, job in jobs.items():
        is_plan = name == "playgate-plan"
        assert (bool(job["cache"]), job["variables"]["GIT_STRATEGY"] == "fetch") == (is_plan, is_plan), name
        assert job["tags"] == ["fleet"], name


def test_drift_keeps_its_exit_code_as_older_runners_start_a_script(project):
    text = (ROOT / "ci-templates/gitlab/playgate.yml").read_text().split("\n---\n")[1]
    script = yaml.safe_load(text)[".$[[ inputs.name ]]"]["script"][1]
    job = {"BINARY": BINARY, "COMMAND": "drift", "DIRECTORY": ".", "OUT": "out"}
    job = {f"PLAYGATE_JOB_{name}": value for name, value in job.items()}
    older = 'set -eo pipefail; : | eval "$SCRIPT"'
    project.run("bash", "-c", older, code=4, SCRIPT=script + "true", CI_PROJECT_DIR=str(project.dir), **job)


STAGES = """
playbooks: {site: {path: site.yml, converge: true}}
environments:
  staging: {inventory: hosts.ini, branch: main, vars: {text: staging}}
  live: {inventory: hosts.ini, branch: main, vars: {text: live}}
  lab: {inventory: hosts.ini, branch: develop}
"""


@pytest.mark.parametrize("pipeline", [STAGES], indirect=True, ids=["stages"])
def test_each_environment_has_its_own_jobs_in_the_configs_order(project, pipeline):
    assert list(jobs(pipeline, CI_COMMIT_BRANCH="develop")) == ["playgate-lab-apply"]
    plans = jobs(pipeline, **REQUEST, CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    assert {"playgate-live-plan", "playgate-staging-plan"} == plans.keys() - {"playgate-mergeable"}
    # A request for any other branch needs a pipeline too, also where the plan is divided.
    project.write(".gitlab/shards.yml", (ROOT / "ci-templates/gitlab/playgate-shards.yml").read_text())
    text = (project.dir / ".gitlab-ci.yml").read_text()
    shards = "  - local: .gitlab/shards.yml\n    inputs: {name: playgate-live}\n"
    project.write(".gitlab-ci.yml", text.replace("\n.playgate", shards + "\n.playgate", 1))
    stacked = pipeline(**REQUEST, CI_MERGE_REQUEST_TARGET_BRANCH_NAME="feature")
    assert re.findall(r"PASS +(\S+)", stacked) == ["playgate-mergeable"], stacked
    log = pipeline()
    assert log.index("Apply for `staging`") < re.search(r"playgate-live-apply +>", log).start()
    assert "environment: { name: live" in log and (project.state / "a").read_text() == "live\n"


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
    project.env["PATH"] = f"{NEW_PYTHON}:{project.env['PATH'].split(':', 1)[1]}"
    assert "PASSED" in pipeline(PIP_NO_INDEX="1", PIP_FIND_LINKS=CACHE / "wheels", **REQUEST)


def test_shards_are_planned_apart_and_gated_once(project, pipeline):
    project.write(".gitlab/shards.yml", (ROOT / "ci-templates/gitlab/playgate-shards.yml").read_text())
    include = "  - local: .gitlab/shards.yml\n    inputs: {shards: 3}\n"
    text = (project.dir / ".gitlab-ci.yml").read_text()
    project.write(".gitlab-ci.yml", text.replace("\n.playgate:", include + "\n.playgate:"))
    # Each shard is within this limit, and their sum is not.
    project.write("playgate.yml", CONFIG + "gate: {max_changed: 1}")
    log = pipeline(code=1, **REQUEST)
    assert "shard 2/3: 1 host would change" in log
    assert "Plan: blocked by `gate.max_changed`, 2 hosts would change" in log


@pytest.mark.parametrize("pipeline", [WITH_EXTRAS], indirect=True, ids=["extras"])
def test_an_event_and_a_rollback(project, pipeline):
    project.write("inputs.yml", json.dumps({"event": "noted", "payload": '{"text": "by event"}'}))
    log = pipeline("--inputs-file", "inputs.yml", CI_PIPELINE_SOURCE="trigger")
    assert "PASSED" in log, log
    assert (project.state / "a").read_text() == "by event\n"
    job = ("--manual", "playgate-rollback", "playgate-rollback")
    assert "Rollback to" in pipeline(*job, CI_JOB_MANUAL="true", PLAYGATE_JOB_TO="HEAD")
    assert (project.state / "a").read_text() == "one\n"


def test_the_jobs_install_the_pinned_wheel_and_only_a_plan_finds_it_there_again(project, pipeline):
    project.run("rm", "-r", "ci")
    set_inputs(project, requirements="requirements.txt")
    project.playgate("init", "--forge", "gitlab")
    project.env["PATH"] = f"{NEW_PYTHON}:{project.env['PATH']}"
    assert "see Installing in its manual" in pipeline(code=1, PIP_NO_INDEX="1", **REQUEST)
    assert "PASSED" in pipeline(PIP_NO_INDEX="1", PIP_FIND_LINKS=WHEELS, **REQUEST)
    assert "PASSED" in pipeline(PIP_NO_INDEX="1", **REQUEST)
    assert "pip could not install" in pipeline(code=1, PIP_NO_INDEX="1")


@pytest.mark.parametrize("pipeline", [TRIES], indirect=True, ids=["tries"])
def test_a_try_has_jobs_on_the_default_branch_alone_and_applies_nothing_else(pipeline):
    assert jobs(pipeline) == {
        "playgate-apply": ("on_success", False),
        "playgate-try-staging": ("manual", True),
        "playgate-free-staging": ("on_success", False),
    }
    assert list(jobs(pipeline, **REQUEST)) == ["playgate-plan"]
    web = {"CI_PIPELINE_SOURCE": "web", "GITLAB_USER_ID": "5"}
    assert jobs(pipeline, CI_COMMIT_BRANCH="feature", PLAYGATE_TRY="7", **web) == {}
    # This forge knows no member, which is as far as the number gets.
    log = pipeline("--input", "try=7 staging", code=1, **web)
    assert "may not write to this repository" in log and "playgate-apply" not in log
