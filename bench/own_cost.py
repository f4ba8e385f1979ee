"""What playgate itself costs: deciding, starting, stopping, and digesting events."""

import json
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Bench, Result, interleave

LOCAL = "a ansible_connection=local ansible_python_interpreter={{ansible_playbook_python}}\n"
CONFIG = "inventory: hosts.ini\ntuning: 'off'\n"
# Stands in for Ansible, since no machine here can run 10,000 hosts: it replays recorded events.
REPLAY = """#!/bin/sh
dir=$(dirname "$PLAYGATE_JOB")
cat survey.jsonl >"$dir/events"
until [ -e "$dir/orders.json" ]; do sleep 0.01; done
cat run.jsonl >"$dir/events"
"""
# An action, because a module takes many minutes to sanitise this much output.
BIG = """from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        big = "".join(f"{n:0999}\\n" for n in range(100_000))
        return """


def playbook(*tasks: str) -> str:
    return f"- {{hosts: all, gather_facts: false, tasks: [{', '.join(tasks)}]}}\n"


def overhead(bench: Bench) -> None:
    project = bench.project("small", hosts_ini=LOCAL, site_yml=playbook("ping: {}"), playgate_yml=CONFIG)
    print("One task on one host")
    bare = ["ansible-playbook", "-i", "hosts.ini", "--check", "--diff", "site.yml"]
    interleave(
        {
            "Ansible": (7, lambda: bench.run(bare, project)),
            "playgate": (7, lambda: bench.run([bench.binary, "plan"], project)),
        }
    )
    print("Deciding to skip, with all files written")
    (project / "playgate.yml").write_text("ssh: {credentials: K}")
    job = {
        "GITLAB_CI": "1",
        "CI_PIPELINE_SOURCE": "push",
        "CI_COMMIT_BRANCH": "main",
        "CI_DEFAULT_BRANCH": "main",
    }
    skip = [bench.binary, "ci", "--no-comment"]
    interleave({"no key on the apply branch": (51, lambda: bench.run(skip, project, 0, False, **job))})


def cancel(bench: Bench) -> None:
    print("From SIGTERM to the end of every process")
    for name, trap in (("a task that stops", ""), ("a task that ignores it", 'trap "" TERM;')):
        site = playbook(f"shell: '{trap} touch began; sleep 600'")
        project = bench.project(name, hosts_ini=LOCAL, site_yml=site, playgate_yml=CONFIG)
        process = bench.start([bench.binary, "apply"], project)
        while not (project / "began").exists() and process.poll() is None:
            time.sleep(0.01)
        began = time.perf_counter()
        process.send_signal(signal.SIGTERM)
        print(f"  {name:44} exit {process.wait()} after {time.perf_counter() - began:.2f} s")


def memory(bench: Bench) -> None:
    print("playgate's peak memory")
    results = {
        "a task that prints 100 MB and fails": ('{"failed": True, "msg": "failed", "stdout": big}', 1),
        "a diff of 100 MB": ('{"changed": True, "diff": {"before": "", "after": big}}', 0),
    }
    for name, (result, code) in results.items():
        project = bench.project(name, hosts_ini=LOCAL, site_yml=playbook("big: {}"), playgate_yml=CONFIG)
        (project / "action_plugins").mkdir()
        (project / "action_plugins/big.py").write_text(BIG + result)
        peak = bench.run([bench.binary, "plan"], project, code, memory=True).megabytes
        print(f"  {name:44} {peak:.0f} MB", flush=True)


def recorded(hosts: list[str]) -> Iterator[dict[str, Any]]:
    """Fifty tasks, of which every tenth changes a file to hold the host's name."""
    yield {"play": {"index": 0, "pattern": "all", "hosts": hosts, "tagged": False, "addresses": {}}}
    for n in range(50):
        task, changes = f"0242ac11-0002-0000-0000-{n:012}", n % 10 == 0
        yield {"task": {"id": task, "name": f"Task {n}", "action": "copy", "handler": False, "tags": []}}
        for host in hosts:
            where = {"host": host, "task": task}
            yield {"start": where}
            if changes:
                diff = {
                    "path": f"/etc/{n}.conf",
                    "names": [],
                    "text": f"@@ -1,2 +1,2 @@\n same\n-old\n+name {host}",
                }
                yield {"effect": where | {"changed": True, "changes": [diff]}}
            status = "changed" if changes else "ok"
            yield {"result": where | {"status": status, "ignored": False, "hidden": False, "marks": []}}
    recap = {host: {"ok": 50, "changed": 5} for host in hosts}
    yield {"batch_end": {"ending": "finished", "hosts": hosts, "dropped": [], "recap": recap}}
    yield {"stats": {"recap": recap}}


def replayed(bench: Bench, count: int) -> Path:
    hosts = [f"web{n:05}" for n in range(count)]
    play: dict[str, Any] = dict.fromkeys(
        ("dynamic", "includes_outside_roles", "adds_hosts", "counts_hosts"), False
    )
    play |= {"pattern": "all", "hosts": hosts, "tags": [], "roles": [], "files": [], "unanswered": []}
    survey = {
        **{"hosts": hosts, "groups": {"all": hosts}, "sources": [], "endpoints": []},
        "settings": {"own": [], "python": "", "has_mitogen": False},
        "playbooks": [{"plays": [play], "likeness": {}}],
    }
    run = "".join(json.dumps(event) + "\n" for event in recorded(hosts))
    project = bench.project(
        f"events{count}", site_yml="", survey_jsonl=json.dumps({"survey": survey}) + "\n", run_jsonl=run
    )
    (project / "ansible-playbook").write_text(REPLAY)
    (project / "ansible-playbook").chmod(0o755)
    return project


def events(bench: Bench) -> None:
    print("The events of 50 tasks, through to all files")
    peaks: dict[int, float] = {}

    def digest(project: Path, count: int) -> Result:
        result = bench.run([bench.binary, "plan"], project, memory=True, PATH=f"{project}:/usr/bin:/bin")
        report = json.loads((project / "playgate-out/report.json").read_text())
        assert (report["totals"]["changed"], len(report["playbooks"][0]["changes"])) == (count, 5)
        peaks[count] = max(result.megabytes, peaks.get(count, 0))
        return result

    large, small = replayed(bench, 10_000), replayed(bench, 1000)
    interleave(
        {"10,000 hosts": (5, lambda: digest(large, 10_000)), "1,000 hosts": (5, lambda: digest(small, 1000))}
    )
    print(f"  peak memory at 10,000 hosts: {peaks[10_000]:.0f} MB")
