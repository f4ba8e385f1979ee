"""The binary away from its checkout, on a bare system, and with sops."""

import os
import platform
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from conftest import BINARY, CACHE, NEW_PYTHON, ROOT, WHEELS


def cargo(*args):
    # The usual folder, so that the dependencies are not built again.
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    subprocess.run(
        ["cargo", *map(str, args), "--offline", "--locked", "--target-dir", target], check=True, cwd=ROOT
    )
    return target


@pytest.mark.parametrize("source", ["package", "git"])
def test_cargo_install_gives_a_binary_that_does_the_main_job(project, source):
    # Cargo fetches no git URL offline, so scripts/conformance has installed that one.
    installed = CACHE / "from-git/bin/playgate"
    if source == "package":
        crates = (cargo("package", "--no-verify", "--allow-dirty") / "package").glob("*.crate")
        crate = max(crates, key=os.path.getmtime)
        with tarfile.open(crate) as archive:
            archive.extractall(project.scratch, filter="data")
        cargo("install", "--debug", "--root", project.scratch, "--path", project.scratch / crate.stem)
        installed = project.scratch / "bin/playgate"
    project.run(installed, "init", "--forge", "github", "--action", "o/r@v1")
    project.run(installed, "ci", **project.github("pull_request", {"number": 7}))
    assert "2 hosts would change" in (project.dir / "playgate-out/comment.md").read_text()


@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
def test_the_wheel_installs_outside_the_checkout_and_plans(project, installer):
    home, python = project.scratch / "home", NEW_PYTHON / "python"
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": WHEELS, "PIP_NO_COMPILE": "1"}
    folder = home / ".local/bin"
    if installer == "pip":
        folder = home / "venv/bin"
        project.run(python, "-m", "venv", folder.parent)
        project.run(folder / "pip", "install", "playgate", "ansible-core", **offline)
    elif installer == "pipx":
        project.run("pipx", "install", "--backend=pip", "--python", python, "playgate[ansible]", **offline)
    else:
        links = [f"--find-links={path}" for path in WHEELS.split()]
        project.run(
            "uv", "tool", "install", "--offline", "--no-index", *links, "-p", python, "playgate[ansible]"
        )
    # Neither playgate's folder nor any Ansible is on the PATH.
    assert "2 hosts would change" in project.run(folder / "playgate", "plan", PATH="/usr/bin:/bin")


def test_the_wheel_of_a_release_installs_on_alpine_too(project):
    wheel = Path(shutil.copy(next((CACHE / "wheel").glob("*.whl")), project.scratch))
    project.run(ROOT / "scripts/tag-wheel", wheel)
    alpine = (
        "--platform",
        f"musllinux_1_1_{platform.machine()}",
        "--only-binary=:all:",
        "--target",
        "alpine",
    )
    project.run("pip", "install", "--no-index", *alpine, next(project.scratch.glob("*.whl")))
    assert (project.dir / "alpine/bin/playgate").exists()


def test_a_system_with_no_ca_store_still_comments(project, serve):
    sent = []

    def answer(method, path, _):
        sent.append((method, path))
        return 200, b'{"id": 1}' if path == "/user" or method == "POST" else b"[]"

    job = {
        "GITLAB_CI": "true",
        "CI_MERGE_REQUEST_IID": "7",
        "CI_PROJECT_ID": "1",
        "GITLAB_TOKEN": "dummy-token",
    }
    hide = 'mount -t tmpfs none /etc/ssl && exec "$@"'
    project.run("unshare", "--mount", "sh", "-c", hide, "-", BINARY, "ci", CI_API_V4_URL=serve(answer), **job)
    assert ("POST", "/projects/1/merge_requests/7/notes") in sent


def add_sops_collection(project):
    with zipfile.ZipFile(next((CACHE / "wheels").glob("ansible-[0-9]*.whl"))) as wheel:
        members = [
            name for name in wheel.namelist() if name.startswith("ansible_collections/community/sops/")
        ]
        wheel.extractall(project.dir / "collections", members)


def test_what_sops_decrypts_is_masked(project):
    add_sops_collection(project)
    identity = project.playgate("secret", "keygen").split()
    recipient = next(word for word in identity if word.startswith("age1"))
    for name in ("group_vars/all.sops.yml", "looked-up.sops.yml", "loaded.sops.yml"):
        project.write(name, f"{name[:4]}: planted-{name[:4]}\n")
        project.run(
            "sops", "--encrypt", "--in-place", "--age", recipient, name, SOPS_DISABLE_VERSION_CHECK="1"
        )
    project.write("ansible.cfg", "[defaults]\nvars_plugins_enabled = host_group_vars, community.sops.sops\n")
    project.write(
        "site.yml",
        """
- hosts: a
  gather_facts: false
  tasks:
    - community.sops.load_vars: {file: loaded.sops.yml}
    - debug: {msg: "got {{ grou }} {{ load }} {{ (file | from_yaml).look }}"}
      vars: {file: "{{ lookup('community.sops.sops', 'looked-up.sops.yml') }}"}
    - copy: {content: "{{ grou }}", dest: "{{ state }}/a"}
""",
    )
    log = project.playgate("apply", SOPS_AGE_KEY=next(word for word in identity if word.startswith("AGE-")))
    assert "got *** *** ***" in log and (project.state / "a").read_text() == "planted-grou"
    files = [path.read_text() for path in (project.dir / "playgate-out").iterdir()]
    assert "planted" not in log + "".join(files)


def test_the_conductor_example(project):
    shutil.copytree(ROOT / "examples/conductor", project.scratch / "example")
    project.dir, state = project.scratch / "example/repository", project.scratch / "example/state"
    add_sops_collection(project)
    key = {"SOPS_AGE_KEY": (project.dir / "../example-identity.txt").read_text()}
    assert "nothing in `SOPS_AGE_KEY`" in project.playgate("plan")

    project.playgate("run", "stage", "-e", "target=edge", "--tags", "provision", **key)
    assert sorted(path.name for path in state.rglob("*")) == ["edge1", "edge2"]
    log = project.playgate("apply", **key)
    assert "+login ***" in log and "made-up" not in log
    assert (state / "core1/config").read_text() == "login made-up-for-the-example\n"

    project.write(
        "../inventory/hosts.yml", (project.dir / "../inventory/hosts.yml").read_text() + "    edge3:\n"
    )
    assert "expect: no_changes" in project.playgate("plan", "generated", code=1, **key)
    assert "+edge3" in (project.dir / "playgate-out/comment.md").read_text()
    project.playgate("run", "generated", **key)
    project.playgate("plan", "generated", **key)


def test_targets_and_variables_from_real_opentofu(project):
    shutil.copytree(ROOT / "examples/rollout/infra", project.dir / "infra")
    project.write("infra/secret.tf", 'output "login" {\n  value = "planted-login"\n  sensitive = true\n}\n')
    project.run("tofu", "-chdir=infra", "apply", "-auto-approve", "-var=port=2222")
    project.write("all.json", project.run("tofu", "-chdir=infra", "output", "-json"))
    project.write("one.json", project.run("tofu", "-chdir=infra", "output", "-json", "hosts"))
    task = "{debug: {msg: '{{ inventory_hostname }}:{{ ansible_port }} {{ login }}'}}"
    project.write("site.yml", f"- {{hosts: region_us_1, gather_facts: false, tasks: [{task}]}}")
    for source in ("{file: all.json, key: hosts}", "{file: one.json}"):
        site = "{path: site.yml, converge: true, vars_from: {file: all.json}}"
        project.write("playgate.yml", f"targets_from: {source}\nplaybooks: {{site: {site}}}")
        log = project.playgate("plan")
        assert "web4:2222 ***" in log and "no changes on 3 hosts" in log
