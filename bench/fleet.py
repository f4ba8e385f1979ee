"""The example fleet on an sshd of its own, and the ways to plan it."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator

from harness import ROOT, Bench, Result

CONFIGS = {
    "default": "",
    "off": "tuning: 'off'",
    "no-resident": "resident_python: false",
    "mitogen": "tuning: mitogen",
    "no-lock": "lock: false",
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Fleet:
    def __init__(self, bench: Bench, hosts: int) -> None:
        self.bench, self.sshd, self.project = (
            bench,
            bench.scratch / f"sshd{hosts}",
            bench.scratch / f"fleet{hosts}",
        )
        shutil.copytree(ROOT / "examples/fleet", self.project)
        self.port, self.helpers = free_port(), contextlib.ExitStack()
        self.environment: dict[str, str] = {}
        subprocess.run([ROOT / "scripts/sshd-fleet", "up", self.sshd, str(hosts), str(self.port)], check=True)
        for name, settings in CONFIGS.items():
            ssh = f"{{credentials: K, known_hosts: {self.sshd}/known_hosts}}"
            config = f"inventory: {self.sshd}/inventory.ini\nssh: {ssh}\n{settings}\n"
            (self.project / f"playgate.{name}").write_text(config)

    def set(self, **variables: str | int) -> None:
        with open(self.sshd / "inventory.ini", "a") as inventory:
            inventory.writelines(f"{name}={value}\n" for name, value in variables.items())

    def _move_to(self, port: int, server: subprocess.Popen[bytes]) -> None:
        self.helpers.enter_context(server)
        self.helpers.callback(server.kill)
        known = self.sshd / "known_hosts"
        known.write_text(known.read_text().replace(f":{self.port} ", f":{port} "))
        self.set(ansible_port=port)

    def delay(self, round_trip_ms: int) -> None:
        port = free_port()
        command = [sys.executable, ROOT / "bench/delay.py", *map(str, (port, self.port, round_trip_ms))]
        proxy = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE)
        self._move_to(port, proxy)
        assert proxy.stdout and proxy.stdout.readline()

    def become(self, script: str = "sshd-host") -> None:
        """A login that is not root, and the real sudo, on a host that this script starts."""
        port, log = free_port(), self.sshd / "log"
        shutil.copy(self.sshd / "host_key", self.sshd / "host")
        shutil.copy(self.sshd / "id.pub", self.sshd / "authorized")
        self.bench.scratch.chmod(0o755)
        log.touch()
        host = subprocess.Popen([ROOT / "scripts" / script, self.sshd, str(port)], env={})
        self._move_to(port, host)
        while "Server listening" not in log.read_text() and host.poll() is None:
            time.sleep(0.1)
        self.set(ansible_user="deploy", ansible_become="true", ansible_remote_tmp="~/.ansible/tmp")

    def playgate(self, config: str, *args: str) -> Result:
        command = [self.bench.binary, *args, f"--config=playgate.{config}"]
        key = (self.sshd / "id").read_text()
        return self.bench.run(command, self.project, 0, False, K_SSH_KEY=key, **self.environment)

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
        result = self.bench.run(command, self.project, 0, False, **self.environment, **env)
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
        with fleet.helpers:
            yield fleet
    finally:
        subprocess.run([ROOT / "scripts/sshd-fleet", "down", fleet.sshd], check=True)
        shutil.rmtree(fleet.project)
