"""How much of a real apply each kind of plan foretells, for public roles and common services."""

import argparse
import contextlib
import dataclasses
import json
import os
import pathlib
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml

HERE = pathlib.Path(__file__).resolve().parent
PLANS = {"Bare check mode": None, "`plan`": ["plan"], "`plan --rehearse`": ["plan", "--rehearse"]}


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
def fresh_host(
    folder: pathlib.Path, binary: str, hosts: list[str], play: Any, kind: str = "throwaway"
) -> Iterator[Project]:
    folder.mkdir()
    for key in ("host", "id"):
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", folder / key], check=True)
    shutil.copy(folder / "id.pub", folder / "authorized")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    login = f"ansible_host=127.0.0.1 ansible_port={port} ansible_user=deploy"
    login += " ansible_python_interpreter=/usr/bin/python3"
    files = {
        "hosts": "".join(f"{name} {login}\n" for name in hosts),
        "playgate.yml": "inventory: hosts\nssh: {credentials: HOST, known_hosts: known_hosts}\n",
        "site.yml": yaml.safe_dump([{"hosts": "all", "become": True, **play}]),
        "log": "",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    with subprocess.Popen([HERE.parents[1] / f"scripts/{kind}-host", folder, str(port)], env={}) as host:
        try:
            while "Server listening" not in (log := (folder / "log").read_text()):
                if host.poll() is not None:
                    sys.exit(f"The {kind} host did not start: {log}")
                time.sleep(0.1)
            (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
            yield Project(folder, binary)
        finally:
            host.kill()


def _share(found: int, of: int) -> str:
    return f"{100 * found // of}%" if of else "-"


def _cell(pairs: list[tuple[Run, Run]]) -> str:
    tasks, paths = (
        _share(
            sum(len(getattr(plan, what) & getattr(apply, what)) for plan, apply in pairs),
            sum(len(getattr(apply, what)) for _, apply in pairs),
        )
        for what in ("tasks", "paths")
    )
    green = sum(plan.passed for plan, _ in pairs)
    verdict = f"{green} of {len(pairs)} green" if len(pairs) > 1 else "green" if green else "**red**"
    return f"{verdict}, {tasks}, {paths}"


def roles(work: pathlib.Path, binary: str, wanted: list[str]) -> None:
    def measure(role: str) -> tuple[list[Run], Run]:
        play = {"roles": [role], "vars": listed[role]}
        with fresh_host(work / role, binary, ["host"], play) as project:
            return [project.plan(arguments) for arguments in PLANS.values()], project.bare("apply")

    listed = yaml.safe_load((HERE / "roles.yml").read_text())
    chosen = [role for role in listed if {"roles", role.rsplit(".", 1)[-1]} & set(wanted)]
    if not chosen:
        return
    print(f"| Role | Tasks, paths changed | {' | '.join(PLANS)} |\n|---|--:|{'---|' * len(PLANS)}")
    applied = []
    with ThreadPoolExecutor(2) as pool:
        for role, (plans, apply) in zip(chosen, pool.map(measure, chosen), strict=True):
            cells = [_cell([(plan, apply)]) for plan in plans]
            changed = f"{len(apply.tasks)}, {len(apply.paths)}" if apply.passed else "the apply fails"
            print(f"| `{role}` | {changed} | {' | '.join(cells)} |", flush=True)
            for missed in sorted(apply.tasks - plans[-1].tasks):
                print(f"Not foretold by the rehearsal: {missed}", file=sys.stderr)
            applied += [(plans, apply)] if apply.passed else []
    totals = [_cell([(plans[at], apply) for plans, apply in applied]) for at in range(len(PLANS))]
    sizes = [sum(len(getattr(apply, what)) for _, apply in applied) for what in ("tasks", "paths")]
    print(f"| All | {sizes[0]}, {sizes[1]} | {' | '.join(totals)} |\n")
    for at, name in enumerate([*PLANS, "Bare apply"]):
        print(f"{name}: {sum([*plans, apply][at].seconds for plans, apply in applied):.0f} s")
    for at, name in list(enumerate(PLANS))[1:]:
        lines = [line for plans, _ in applied for line in plans[at].lines]
        whole = sum("***" not in line for line in lines)
        print(f"{name}: {whole} of {len(lines)} diff lines have no mask.")


def services(work: pathlib.Path, binary: str, wanted: list[str]) -> None:
    """The apply is playgate's own here, since it says whether it went as each plan said."""

    def measure(name: str) -> str:
        play = {"gather_facts": False, **listed[name]}
        with fresh_host(work / name, binary, ["host"], play, "booted") as project:
            plans = [project.plan(arguments) for arguments in PLANS.values() if arguments]
            apply = project.plan(["apply", "--reviewed=plan--rehearse/report.json"])
        pairs.append((plans, apply))
        cells = " | ".join(_cell([(plan, apply)]) for plan in plans)
        went = "as rehearsed" if apply.as_planned else "**not as rehearsed**" if apply.passed else "**fails**"
        for missed in sorted(apply.tasks - plans[-1].tasks):
            print(f"Not foretold by the rehearsal: {missed}", file=sys.stderr)
        return f"| {name} | {len(apply.tasks)}, {len(apply.paths)} | {cells} | {went} |"

    listed = yaml.safe_load((HERE / "services.yml").read_text())
    pairs: list[tuple[list[Run], Run]] = []
    if not {"services", *listed} & set(wanted):
        return
    print(
        "| Service | Tasks, paths changed | `plan` | `plan --rehearse` | The apply |\n|---|--:|---|---|---|"
    )
    with ThreadPoolExecutor(2) as pool:
        for row in pool.map(measure, [name for name in listed if name in wanted or "services" in wanted]):
            print(row, flush=True)
    totals = [_cell([(plans[at], apply) for plans, apply in pairs]) for at in range(2)]
    sizes = [sum(len(getattr(apply, what)) for _, apply in pairs) for what in ("tasks", "paths")]
    print(f"| All | {sizes[0]}, {sizes[1]} | {' | '.join(totals)} | |\n")


def errors(work: pathlib.Path, binary: str) -> None:
    """Each error has a host name of its own. Only those count that fail in the apply."""
    seeded = yaml.safe_load((HERE / "errors.yml").read_text())
    wrong = [
        {"when": f"inventory_hostname == '{name}'", "block": [{"name": name, **task}]}
        for name, task in seeded["errors"].items()
    ]
    # They are one machine, which an apply must change for one at a time.
    throttle = "{{ 3 if ansible_check_mode else 1 }}"
    play = {"gather_facts": False, "throttle": throttle, "tasks": seeded["request"] + wrong}
    with fresh_host(work / "errors", binary, ["control", *seeded["errors"]], play) as project:
        plans = {name: project.plan(arguments) for name, arguments in PLANS.items() if arguments}
        true_errors = project.bare("apply").failed_hosts
    print(f"\nOf {len(wrong)} seeded errors, {len(true_errors)} fail the apply.")
    for name, plan in plans.items():
        green = sorted(true_errors - plan.failed_hosts)
        control = "red" if "control" in plan.failed_hosts else "green"
        print(f"{name}: {len(green)} turn green {green}; the request without an error is {control}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument(
        "parts", nargs="*", help="`roles`, `services`, `errors`, or some by name; by default, all"
    )
    options = parser.parse_args()
    work = pathlib.Path(tempfile.mkdtemp(prefix="playgate-fidelity-"))
    print(f"Logs and reports: {work}", file=sys.stderr)
    parts = options.parts or ["roles", "services", "errors"]
    roles(work, options.binary, parts)
    services(work, options.binary, parts)
    if "errors" in parts:
        errors(work, options.binary)


if __name__ == "__main__":
    main()
