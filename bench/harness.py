"""Runs a command in a clean environment, and takes its time and memory."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ANSIBLE = Path(sys.executable).parent


@dataclass
class Result:
    seconds: float
    # Of the process itself, or else of the largest one that it has started.
    megabytes: float
    output: str
    # Of the whole machine, since the hosts' processes are no children of the command.
    processor_seconds: float


def _busy_seconds() -> float:
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


@dataclass
class Bench:
    binary: str
    scratch: Path
    rounds: int
    slow_rounds: int

    def start(self, command: list[str], cwd: Path, **env: str) -> subprocess.Popen[bytes]:
        base = {"PATH": f"{ANSIBLE}:/usr/bin:/bin", "HOME": str(self.scratch), "LANG": "C.UTF-8"}
        base["ANSIBLE_REMOTE_TMP"] = str(self.scratch / "remote")
        with open(self.scratch / "output", "wb") as output:
            return subprocess.Popen(
                command, cwd=cwd, env=base | env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def run(self, command: list[str], cwd: Path, code: int = 0, memory: bool = False, **env: str) -> Result:
        began, busy, peak = time.perf_counter(), _busy_seconds(), 0
        process = self.start(command, cwd, **env)
        # The process's own peak: what the system accounts on exit would include Ansible's.
        while memory and process.poll() is None:
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.005)
        if process.returncode is None:
            _, status_code, usage = os.wait4(process.pid, 0)
            process.returncode, peak = os.waitstatus_to_exitcode(status_code), usage.ru_maxrss
        seconds, output = time.perf_counter() - began, (self.scratch / "output").read_text()
        result = Result(seconds, peak / 1024, output, _busy_seconds() - busy)
        if process.returncode != code:
            sys.exit(f"{command} exited {process.returncode}:\n{result.output[-3000:]}")
        return result

    def project(self, name: str, **files: str) -> Path:
        """Each keyword is a file's name, with `_` for its dot."""
        folder = self.scratch / name
        folder.mkdir()
        for file, text in files.items():
            (folder / file.replace("_", ".")).write_text(text)
        return folder


def interleave(peers: dict[str, tuple[int, Callable[[], Result]]]) -> dict[str, float]:
    """Each peer in turn, for its number of rounds. Prints and returns the medians."""
    results: dict[str, list[Result]] = {name: [] for name in peers}
    for turn in range(max(rounds for rounds, _ in peers.values())):
        for name, (rounds, run) in peers.items():
            if turn < rounds:
                results[name].append(run())
    medians = {name: statistics.median(one.seconds for one in runs) for name, runs in results.items()}
    first = next(iter(medians.values()))
    for name, runs in results.items():
        taken, busy = [one.seconds for one in runs], statistics.median(one.processor_seconds for one in runs)
        figures = f"{medians[name]:8.3f} s {first / medians[name]:6.2f}x {busy:7.1f} processor s"
        spread = f"{min(taken):.3f} to {max(taken):.3f}, {len(taken)} runs"
        print(f"  {name:44} {figures} {max(one.megabytes for one in runs):5.0f} MB  ({spread})", flush=True)
    return medians
