"""Every YAML file that we ship or that `init` writes, through the forges' linters and schemas."""

import json
import re
import shutil

import pytest
import yaml
from conftest import ROOT, TRIES


def lint_workflows(project, top):
    workflows = sorted((top / ".github/workflows").glob("*.yml"))
    assert workflows
    project.run("actionlint", *workflows)
    project.run("check-jsonschema", "--builtin-schema", "vendor.github-workflows", *workflows)
    actions = list(top.glob("action.yml")) + list(top.glob(".github/actions/*/action.yml"))
    for action in actions:
        project.run("check-jsonschema", "--builtin-schema", "vendor.github-actions", action)
    # Our own action is named by whoever publishes it, so no hash of it can be written here.
    policies = {"YOUR-ORG/*": "ref-pin", "*": "hash-pin"}
    # The `$/` that zizmor prefers to `./` is unknown to actionlint and act.
    rules = {"unpinned-uses": {"config": {"policies": policies}}, "self-repository": {"disable": True}}
    project.write("zizmor.json", json.dumps({"rules": rules}))
    project.run("zizmor", "--offline", "--config", "zizmor.json", *workflows, *actions)


def lint_gitlab(project, path):
    """The schema knows nothing of inputs, so each is given its default first."""
    *header, text = path.read_text().split("\n---\n")
    inputs = yaml.safe_load(header[0])["spec"]["inputs"] if header else {}

    def fill(found):
        value = inputs[found[1]].get("default", "given")
        return value if isinstance(value, str) and value else json.dumps(value)

    for document in [*header, re.sub(r"\$\[\[ inputs\.(\w+) \]\]", fill, text)]:
        project.write("filled.yml", document)
        project.run(
            "check-jsonschema",
            "--builtin-schema",
            "vendor.gitlab-ci",
            "--data-transform",
            "gitlab-ci",
            "filled.yml",
        )


@pytest.mark.parametrize("top", [ROOT, ROOT / "examples/github"], ids=["own", "example"])
def test_github_files(project, top):
    lint_workflows(project, top)


def test_what_init_writes_for_github_and_the_templates_behind_it(project):
    (project.dir / "playgate.yml").unlink()
    project.commit()
    project.run("git", "remote", "set-url", "origin", "https://github.com/o/r.git")
    project.playgate("init", "--forge", "github")
    lint_workflows(project, project.dir)
    project.run("check-jsonschema", "--schemafile", ROOT / "schemas/config.schema.json", "playgate.yml")
    shutil.copytree(ROOT / "ci-templates/github", project.dir / ".github/workflows", dirs_exist_ok=True)
    lint_workflows(project, project.dir)


def test_what_init_writes_for_an_enterprise_server(project):
    project.commit()
    project.playgate("init", "--forge", "github")
    workflows = list((project.dir / ".github/workflows").iterdir())
    assert any("upload-artifact@v3" in path.read_text() for path in workflows)
    # Only github.com has retired that version.
    project.run("actionlint", "-ignore", "upload-artifact@v3.* is too old", *workflows)


def test_what_init_writes_for_a_try_on_github(project):
    project.write("playgate.yml", TRIES)
    project.playgate("init", "--forge", "github")
    lint_workflows(project, project.dir)
    workflow = (project.dir / ".github/workflows/playgate-try.yml").read_text()
    steps = [step for job in yaml.safe_load(workflow)["jobs"].values() for step in job["steps"]]
    assert "github.event" not in json.dumps(steps) and "cache" not in json.dumps(steps)


def test_gitlab_files(project):
    project.playgate("init", "--forge", "gitlab", "--image", "registry.example.test/playgate")
    pipelines = [project.dir / ".gitlab-ci.yml", ROOT / "examples/gitlab/.gitlab-ci.yml"]
    for path in [*pipelines, *(ROOT / "ci-templates/gitlab").iterdir()]:
        lint_gitlab(project, path)


def test_configs_and_reports_fit_our_schemas(project):
    configs = [
        *ROOT.glob("examples/*/playgate.yml"),
        ROOT / "examples/conductor/repository/playgate.yml",
        *ROOT.glob("tests/fixtures/v1/*-key*.yml"),
    ]
    project.run("check-jsonschema", "--schemafile", ROOT / "schemas/config.schema.json", *configs)
    project.playgate("plan")
    reports = ["playgate-out/report.json", ROOT / "tests/fixtures/v1/report.json"]
    project.run("check-jsonschema", "--schemafile", ROOT / "schemas/report.schema.json", *reports)
