"""Plans of the example fleet over SSH, against bare Ansible. A plan that differs fails the benchmark."""

import contextlib
import importlib.util
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import ROOT, Bench, Result, interleave


def essence(output: str) -> tuple[list[str], list[str]]:
    """The recap and the changed lines, in no order."""
    recap = [" ".join(line.split()) for line in re.findall(r"^\S+ +: ok=.*", output, re.M)]
    return sorted(recap), sorted(re.findall(r"^[-+](?!--|\+\+).*", output, re.M))


class Fleet:
    def __init__(self, bench: Bench, hosts: int) -> None:
        self.bench, self.sshd, self.project = (
            bench,
            bench.scratch / f"sshd{hosts}",
            bench.scratch / f"fleet{hosts}",
        )
        shutil.copytree(ROOT / "examples/fleet", self.project)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        subprocess.run([ROOT / "scripts/sshd-fleet", "up", self.sshd, str(hosts), str(port)], check=True)
        for tuning in ("off", "safe", "mitogen"):
            ssh = f"{{credentials: K, known_hosts: {self.sshd}/known_hosts}}"
            config = f"inventory: {self.sshd}/inventory.ini\nssh: {ssh}\ntuning: '{tuning}'\n"
            (self.project / f"playgate.{tuning}").write_text(config)

    def playgate(self, tuning: str, *args: str) -> Result:
        command = [self.bench.binary, *args, f"--config=playgate.{tuning}"]
        return self.bench.run(command, self.project, K_SSH_KEY=(self.sshd / "id").read_text())

    def ansible(self, **env: str) -> Result:
        sockets = self.bench.scratch / "cp"
        command = [
            "ansible-playbook",
            "--check",
            "--diff",
            "site.yml",
            f"--inventory={self.sshd}/inventory.ini",
        ]
        trust = f"-o UserKnownHostsFile={self.sshd}/known_hosts"
        env |= {f"ANSIBLE_{tool}_EXTRA_ARGS": trust for tool in ("SSH", "SFTP", "SCP")}
        env |= {"ANSIBLE_SSH_CONTROL_PATH_DIR": str(sockets), "ANSIBLE_PRIVATE_KEY_FILE": f"{self.sshd}/id"}
        result = self.bench.run(command, self.project, 0, False, **env)
        # The next run must make its own connections.
        for master in sockets.glob("*"):
            subprocess.run(["ssh", "-F/dev/null", "-Oexit", "-S", master, "x"], capture_output=True)
        return result

    def edit(self, file: str, old: str, new: str) -> None:
        (self.project / file).write_text((self.project / file).read_text().replace(old, new))


@contextlib.contextmanager
def running(bench: Bench, hosts: int) -> Iterator[Fleet]:
    fleet = Fleet(bench, hosts)
    try:
        yield fleet
    finally:
        subprocess.run([ROOT / "scripts/sshd-fleet", "down", fleet.sshd], check=True)
        shutil.rmtree(fleet.project)


def plans(bench: Bench) -> None:
    slow_rounds = bench.slow_rounds
    print("A plan of 20 hosts")
    with running(bench, 20) as fleet:
        fleet.playgate("mitogen", "apply")
        git = "git init -q && git add -- . :!playgate-out && git -c user.name=b -c user.email=b commit -qm b"
        subprocess.run(git, shell=True, cwd=fleet.project, check=True)
        seen: dict[str, tuple[list[str], list[str]]] = {}

        def edited(file: str, old: str, new: str, run: Callable[[], Result]) -> Result:
            fleet.edit(file, old, new)
            result = run()
            fleet.edit(file, new, old)
            return result

        def full(run: Callable[[], Result]) -> Result:
            result = edited("roles/web/templates/nginx.conf.j2", "timeout 65", "timeout 30", run)
            found = essence(result.output)
            if found != seen.setdefault("full", found) or (len(found[0]), len(found[1])) != (20, 36):
                sys.exit(f"the plans differ:\n{found}\n{seen['full']}")
            return result

        def affected() -> Result:
            plan = lambda: fleet.playgate("mitogen", "plan", "--affected", "--base=HEAD")  # noqa: E731
            result = edited("roles/db/templates/postgresql.conf.j2", "128MB", "256MB", plan)
            if essence(result.output)[1] != ["+shared_buffers = 256MB"] * 2 + ["-shared_buffers = 128MB"] * 2:
                sys.exit(f"the affected plan is wrong:\n{result.output}")
            return result

        found = importlib.util.find_spec("ansible_mitogen")
        strategies = Path(found.origin if found and found.origin else "").parent / "plugins/strategy"
        tuned = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_FORKS": "20"}
        mitogen = tuned | {"ANSIBLE_STRATEGY": "mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS": str(strategies)}
        interleave(
            {
                "Ansible, stock": (slow_rounds, lambda: full(fleet.ansible)),
                "playgate, tuning: off": (slow_rounds, lambda: full(lambda: fleet.playgate("off", "plan"))),
                "Ansible, pipelining and 20 forks": (
                    slow_rounds,
                    lambda: full(lambda: fleet.ansible(**tuned)),
                ),
                "playgate, tuning: safe": (slow_rounds, lambda: full(lambda: fleet.playgate("safe", "plan"))),
                "Ansible, Mitogen and 20 forks": (
                    bench.rounds,
                    lambda: full(lambda: fleet.ansible(**mitogen)),
                ),
                "playgate, tuning: mitogen": (
                    bench.rounds,
                    lambda: full(lambda: fleet.playgate("mitogen", "plan")),
                ),
                "playgate, Mitogen, --affected by the db role": (bench.rounds, affected),
            }
        )


def samples(bench: Bench) -> None:
    print("--sample, with Mitogen")
    with running(bench, 20) as small, running(bench, 200) as large:
        for fleet in (small, large):
            fleet.playgate("mitogen", "apply", "--limit=db001,web001,web002")
        interleave(
            {
                "200 hosts": (bench.rounds, lambda: large.playgate("mitogen", "plan", "--sample")),
                "20 hosts": (bench.rounds, lambda: small.playgate("mitogen", "plan", "--sample")),
            }
        )
