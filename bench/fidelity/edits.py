"""Holds plans from the record against live plans and applies, for a series of edits to each role."""

import base64
import collections
import contextlib
import gzip
import hashlib
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml
from hosts import HERE, Project, serving

SERIES = yaml.safe_load((HERE / "edits.yml").read_text())
CONFIG = """inventory: hosts
ssh: {credentials: HOST, known_hosts: known_hosts}
vault_password: {env: VAULT_PASSWORD}
"""
PASSWORD = "the-password-of-the-vault"
# Each with its host.
Task = tuple[str, str]


def _chosen(wanted: list[str]) -> list[str]:
    return [name for name in SERIES if {"edits", f"edits/{name}"} & set(wanted)]


def _git(folder: pathlib.Path, *words: str) -> None:
    identity = ["-c", "user.name=fidelity", "-c", "user.email=fidelity@example.test"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


class Series:
    def __init__(self, top: pathlib.Path, binary: str) -> None:
        self.top, self.project = top, Project(top / "project", binary)
        self.variables: dict[str, Any] = {}
        self.vault: dict[str, Any] = {}
        self.logins: dict[str, str] = {}

    def playgate(self, name: str, *words: str, has_secrets: bool = True) -> None:
        secrets = {"HOST_SSH_KEY": (self.top / "id").read_text(), "VAULT_PASSWORD": PASSWORD}
        command = [self.project.binary, *words, "--out", str(self.top / name)]
        self.project.run(f"../{name}", command, **(secrets if has_secrets else {}))

    def edit(self, edit: dict[str, Any], number: int) -> None:
        folder, files = self.project.folder, dict(edit.get("write", {}))
        self.variables |= edit.get("vars", {})
        files["group_vars/all/main.yml"] = yaml.safe_dump(self.variables)
        for name, old, new in edit.get("replace", ()):
            text = files.get(name) or (folder / name).read_text()
            if old not in text:
                sys.exit(f"{name} no longer has {old!r}.")
            files[name] = text.replace(old, new, 1)
        for name, text in edit.get("append", {}).items():
            files[name] = (folder / name).read_text() + text
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.format(**self.logins) if name == "hosts" else text)
        if "vault" in edit:
            self.vault |= edit["vault"]
            (folder / "group_vars/all/vault.yml").write_text(yaml.safe_dump(self.vault))
            command = [
                "ansible-vault",
                "encrypt",
                "--vault-password-file=../password",
                "group_vars/all/vault.yml",
            ]
            self.project.run("../vault", command)
        _git(folder, "add", "-A")
        _git(folder, "commit", "-qm", edit.get("name", "Start"))
        _git(folder, "tag", f"edit-{number}")

    def record(self, number: int) -> None:
        self.playgate(f"{number}-record", "record", "--output", f"../{number}.json.gz")


def _source(role: str) -> pathlib.Path:
    namespace, collection, name = role.split(".")
    tops = [os.environ["ANSIBLE_COLLECTIONS_PATH"], *sys.path]
    places = (pathlib.Path(top, "ansible_collections", namespace, collection, "roles", name) for top in tops)
    return next(place for place in places if place.is_dir())


def collect(work: pathlib.Path, binary: str, wanted: list[str]) -> None:
    """Plans each edit live, applies it, and records the hosts."""

    def go_through(name: str) -> None:
        series, listed = Series(work / f"edits-{name}", binary), SERIES[name]
        top, folder = series.top, series.project.folder
        folder.mkdir(parents=True)
        for role in listed.get("roles", ()):
            shutil.copytree(_source(role), folder / "roles" / role.rpartition(".")[2])
        (top / "password").write_text(PASSWORD)
        with contextlib.ExitStack() as stack:
            hosts = {
                host: stack.enter_context(serving(top / host, top / "id"))
                for host in listed.get("hosts", ["one"])
            }
            series.logins = {host: login for host, (login, _) in hosts.items()}
            roles = [role.rpartition(".")[2] for role in listed.get("roles", ())][:1]
            start = {
                "playgate.yml": CONFIG,
                "known_hosts": "".join(known for _, known in hosts.values()),
                "hosts": "one {one}\n",
                "site.yml": yaml.safe_dump([{"hosts": "all", "become": True, "roles": roles}]),
                ".gitignore": "secret\n.playgate\n",
            }
            _git(folder, "init", "-q")
            series.edit(
                {"vault": {}, **listed["start"], "write": start | listed["start"].get("write", {})}, 0
            )
            # Some roles only settle at their second run.
            for _ in range(2):
                series.playgate("0-apply", "apply")
            series.record(0)
            for number, edit in enumerate(listed["edits"], 1):
                series.edit(edit, number)
                series.playgate(f"{number}-live", "plan")
                series.playgate(f"{number}-apply", "apply")
                if edit.get("fails"):
                    _git(folder, "revert", "--no-edit", "HEAD")
                series.record(number)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(go_through, _chosen(wanted)))


def _report(top: pathlib.Path, name: str) -> dict[str, Any]:
    return dict(json.loads((top / name / "report.json").read_text()))


def _each(report: dict[str, Any], *lists: str) -> list[tuple[Task, dict[str, Any]]]:
    items = (one for playbook in report["playbooks"] for name in lists for one in playbook[name] or ())
    return [((one["task"], host), one) for one in items for host in one["hosts"]]


def _path(task: Task, change: dict[str, Any]) -> str:
    return os.path.normpath(str(change["path"]).replace("{host}", task[1]))


def _is_alike(one: str, other: str) -> bool:
    """Apart from the lines that either masks."""
    lines = [text.splitlines() for text in (one, other)]
    return len(lines[0]) == len(lines[1]) and all(
        a == b or "***" in a + b for a, b in zip(*lines, strict=True)
    )


def _compare(top: pathlib.Path, number: int, counts: collections.Counter[str]) -> list[str]:
    plan, live, apply = (_report(top, f"{number}-{name}") for name in ("plan", "live", "apply"))
    planned, notes = _each(plan, "changes"), []
    said, unsure = (
        {task for task, _ in planned},
        {task for task, _ in _each(plan, "unknown_until_apply", "not_previewed")},
    )
    counts.update(edits=1, same_verdict=plan["status"] == live["status"])
    if plan["status"] != live["status"]:
        notes.append(f"it {plan['status']}, and the live plan {live['status']}")
    if apply["status"] != "passed":
        return notes
    paths = {(task, _path(task, one)) for task, one in planned}
    made = {(task, _path(task, one)) for task, one in _each(apply, "changes")}
    pathless = {task for task, path in paths if path == "None" or "***" in path or not path.startswith("/")}
    missed = {
        one
        for one in made
        if one[0] not in unsure | pathless
        and one not in paths
        and (one[0] not in said or one[1].startswith("/"))
    }
    changed, foreseen = {task for task, _ in made}, {task for task, _ in _each(live, "changes")}
    counts.update(applied=len(made), missed=len(missed), live=len(foreseen), foretold=len(foreseen & said))
    counts.update(
        said=len(said), in_vain=len(said - changed), unknown=len(_each(plan, "unknown_until_apply"))
    )
    notes += [f"missed: {one}" for one in sorted(missed)]
    notes += [f"not foretold: {one}" for one in sorted(foreseen - said)]
    notes += [f"in vain: {one}" for one in sorted(said - changed)]
    diffs = {
        (task, _path(task, one)): one
        for task, one in _each(live, "changes")
        if str(one["diff"]).startswith("@@")
    }
    for task, one in planned:
        if str(one["diff"]).startswith("@@") and (theirs := diffs.get((task, _path(task, one)))):
            kind = (
                "unseen"
                if one["diff"].startswith("@@ -0,0") and not theirs["diff"].startswith("@@ -0,0")
                else "diffs"
            )
            is_alike = _is_alike(one["diff"], theirs["diff"])
            counts.update({kind: 1, "equal": is_alike})
            notes += [f"another diff ({kind}): {one['path']}"] * (not is_alike)
    return notes


def _spellings(secret: str) -> list[str]:
    data = [secret.encode(), f"{secret}\n".encode()]
    digests = [hashlib.new(name, one).hexdigest() for name in ("md5", "sha1", "sha256") for one in data]
    encoded = [base64.b64encode(b"xx"[:shift] + data[0]).decode()[4:-4] for shift in range(3)]
    return [
        secret,
        secret[::-1],
        secret.upper(),
        data[0].hex(),
        *digests,
        *(one for one in encoded if len(one) > 5),
    ]


def _inspect_records(
    top: pathlib.Path, listed: dict[str, Any], counts: collections.Counter[str]
) -> list[str]:
    planted = set(re.findall(r"\w*planted\w*", json.dumps(listed))) | {PASSWORD, *listed.get("weak", ())}
    generated = (path for path in (top / "project/secret").rglob("password") if path.is_file())
    planted |= {path.read_text().split()[0] for path in generated}
    records = {path.name: gzip.decompress(path.read_bytes()).decode() for path in top.glob("*.json.gz")}
    found = {
        one for one in planted for text in records.values() if any(form in text for form in _spellings(one))
    }
    counts.update(planted=len(planted), leaked=len(found))
    for text in records.values():
        for host in json.loads(text)["hosts"].values():
            tasks = sum(len(entry["answers"]) for entry in host["playbooks"].values())
            size = len(gzip.compress(json.dumps(host, separators=(",", ":")).encode()))
            if size > counts["bytes"]:
                counts["bytes"], counts["tasks"] = size, tasks
    return [f"leaked: {one}" for one in sorted(found)]


def judge(work: pathlib.Path, binary: str, wanted: list[str]) -> None:
    """Plans each edit from the record before it, in a fresh clone that has no secret."""

    def go_through(name: str) -> tuple[collections.Counter[str], list[str]]:
        series, counts, notes = Series(work / f"edits-{name}", binary), collections.Counter[str](), []
        top, series.project.folder = series.top, series.top / "clone"
        shutil.rmtree(top / "clone", ignore_errors=True)
        _git(top, "clone", "-q", "project", "clone")
        for number, edit in enumerate(SERIES[name]["edits"], 1):
            _git(top / "clone", "checkout", "-q", f"edit-{number}")
            words = ["plan", f"--record=../{number - 1}.json.gz", "--base=HEAD^"]
            series.playgate(f"{number}-plan", *words, has_secrets=False)
            notes += [f"{name} {number}, {edit['name']}: {note}" for note in _compare(top, number, counts)]
        return counts, notes + _inspect_records(top, SERIES[name], counts)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(go_through, _chosen(wanted)))
    if not results:
        return
    print("\n".join(note for _, notes in results for note in notes), file=sys.stderr)
    n = sum((counts for counts, _ in results), collections.Counter[str]())
    largest = max((counts for counts, _ in results), key=lambda counts: counts["bytes"])
    print(f"""
| Over {n["edits"]} edits | From the record |
|---|--:|
| The verdict is the live plan's | {n["same_verdict"]} of {n["edits"]} |
| Changes of the apply that are neither shown nor marked | {n["missed"]} of {n["applied"]} |
| The live plan's changed tasks that are foretold as changes | {n["foretold"]} of {n["live"]} |
| Tasks called changed that the apply leaves alone | {n["in_vain"]} of {n["said"]} |
| Tasks that are unknown until apply | {n["unknown"]} |
| Diffs of files that equal the live plan's, apart from secrets | {n["equal"]} of {n["diffs"]} |
| Files that a package had brought, and that are shown whole | {n["unseen"]} |
| Planted secrets found in a record | {n["leaked"]} of {n["planted"]} |
| The largest host, compressed | {largest["bytes"] / 1000:.1f} KB, {largest["tasks"]} tasks |""")
