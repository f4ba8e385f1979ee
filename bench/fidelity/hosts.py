"""A project on hosts of its own, and what bare Ansible and playgate make of it."""

import contextlib
import dataclasses
import json
import os
import pathlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import yaml

HERE = pathlib.Path(__file__).resolve().parent


@dataclasses.dataclass
class Run:
    passed: bool
    seconds: float
    tasks: set[str]
    paths: set[str]
    failed_hosts: set[str]
    unknown: set[str]
    # The lines of its diffs.
    lines: list[str] = dataclasses.field(default_factory=list)
    as_planned: bool = False


class Project:
    def __init__(self, folder: pathlib.Path, binary: str) -> None:
        self.folder, self.binary = folder, binary
        self.environment = {
            "PATH": f"{pathlib.Path(sys.executable).parent}:{os.defpath}",
            "HOME": str(folder.parent),
            "LANG": "C.UTF-8",
            # Some of the roles were written before 2.19.
            "ANSIBLE_ALLOW_BROKEN_CONDITIONALS": "1",
            "ANSIBLE_COLLECTIONS_PATH": os.environ["ANSIBLE_COLLECTIONS_PATH"],
        }

    def run(self, name: str, command: list[str], **variables: str) -> tuple[bool, float]:
        began = time.monotonic()
        with open(self.folder / f"{name}.log", "w") as log:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            done = subprocess.run(command, cwd=self.folder, env={**self.environment, **variables}, **streams)
        return done.returncode == 0, time.monotonic() - began

    def bare(self, name: str, *options: str) -> Run:
        changes = self.folder / f"{name}.jsonl"
        changes.touch()
        passed, seconds = self.run(
            name,
            ["ansible-playbook", "--diff", "-ihosts", "--private-key=id", *options, "site.yml"],
            ANSIBLE_CALLBACK_PLUGINS=str(HERE / "callback_plugins"),
            ANSIBLE_PIPELINING="1",
            ANSIBLE_SSH_COMMON_ARGS="-oUserKnownHostsFile=known_hosts",
            FIDELITY_CHANGES=str(changes),
        )
        recap = (self.folder / f"{name}.log").read_text().rpartition("PLAY RECAP")[2].splitlines()
        failed = {line.split()[0] for line in recap if "failed=1" in line}
        return Run(
            passed, seconds, *_changed(map(json.loads, changes.read_text().splitlines())), failed, set()
        )

    def plan(self, arguments: list[str] | None) -> Run:
        if arguments is None:
            return self.bare("check", "--check")
        name, key = "".join(arguments).partition("=")[0], (self.folder / "id").read_text()
        passed, seconds = self.run(name, [self.binary, *arguments, "--out", name], HOST_SSH_KEY=key)
        report = json.loads((self.folder / name / "report.json").read_text())
        playbook, review = report["playbooks"][0], report.get("review")
        failed = {host["name"] for host in playbook["hosts"] if host["status"] == "failed"}
        unknown = {task["task"] for task in playbook["unknown_until_apply"] or []}
        lines = [line for change in playbook["changes"] for line in (change["diff"] or "").splitlines()]
        as_planned = passed and bool(review) and not (review["unplanned"] or review["not_applied"])
        return Run(passed, seconds, *_changed(playbook["changes"]), failed, unknown, lines, as_planned)


def _changed(changes: Any) -> tuple[set[str], set[str]]:
    listed = list(changes)
    paths = {os.path.normpath(change["path"]) for change in listed if change["path"]}
    return {change["task"].strip() for change in listed}, paths


@contextlib.contextmanager
def serving(folder: pathlib.Path, key: pathlib.Path, kind: str = "throwaway") -> Iterator[tuple[str, str]]:
    """Starts a host that lets `key` in. Gives its variables, and its line for `known_hosts`."""
    folder.mkdir(exist_ok=True)
    for new in (folder / "host", key):
        if not new.exists():
            subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", new], check=True)
    shutil.copy(f"{key}.pub", folder / "authorized")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    login = f"ansible_host=127.0.0.1 ansible_port={port} ansible_user=deploy"
    (folder / "log").touch()
    with subprocess.Popen([HERE.parents[1] / f"scripts/{kind}-host", folder, str(port)], env={}) as host:
        try:
            while "Server listening" not in (log := (folder / "log").read_text()):
                if host.poll() is not None:
                    sys.exit(f"The {kind} host did not start: {log}")
                time.sleep(0.1)
            known = f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}"
            yield f"{login} ansible_python_interpreter=/usr/bin/python3", known
        finally:
            host.kill()


@contextlib.contextmanager
def fresh_host(
    folder: pathlib.Path, binary: str, hosts: list[str], play: Any, kind: str = "throwaway"
) -> Iterator[Project]:
    with serving(folder, folder / "id", kind) as (login, known):
        files = {
            "hosts": "".join(f"{name} {login}\n" for name in hosts),
            "playgate.yml": "inventory: hosts\nssh: {credentials: HOST, known_hosts: known_hosts}\n",
            "site.yml": yaml.safe_dump([{"hosts": "all", "become": True, **play}]),
            "known_hosts": known,
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        yield Project(folder, binary)
