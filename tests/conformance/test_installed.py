"""The binary away from its checkout, on a bare system, and with sops."""

import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from conftest import BINARY, CACHE, ROOT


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


def test_a_system_with_no_ca_store_still_comments(project, serve):
    sent = []

    def answer(method, path, _):
        sent.append(method)
        return 200, b'{"id": 1}' if path == "/user" or method == "POST" else b"[]"

    job = {
        "GITLAB_CI": "true",
        "CI_MERGE_REQUEST_IID": "7",
        "CI_PROJECT_ID": "1",
        "GITLAB_TOKEN": "dummy-token",
    }
    hide = 'mount -t tmpfs none /etc/ssl && exec "$@"'
    project.run("unshare", "--mount", "sh", "-c", hide, "-", BINARY, "ci", CI_API_V4_URL=serve(answer), **job)
    assert sent[-1] == "POST"


def test_what_sops_decrypts_is_masked(project):
    with zipfile.ZipFile(next((CACHE / "wheels").glob("ansible-[0-9]*.whl"))) as wheel:
        members = [
            name for name in wheel.namelist() if name.startswith("ansible_collections/community/sops/")
        ]
        wheel.extractall(project.dir / "collections", members)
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
