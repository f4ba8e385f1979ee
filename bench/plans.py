"""Plans of the example fleet over SSH, against bare Ansible. A plan that differs fails the benchmark."""

import contextlib
import functools
import importlib.util
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fleet import CONFIGS, Fleet, running
from harness import ROOT, Bench, Result, interleave

Peers = dict[str, tuple[int, Callable[[], Result]]]
DATABASE = ("roles/db/templates/postgresql.conf.j2", "128MB", "256MB")


def essence(output: str) -> tuple[list[str], list[str]]:
    """The recap and the changed lines, in no order."""
    recap = [" ".join(line.split()) for line in re.findall(r"^\S+ +: ok=.*", output, re.M)]
    return sorted(recap), sorted(re.findall(r"^[-+](?!--|\+\+).*", output, re.M))


class Request:
    """A fleet that is as the project says, and edits of that project."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.bench = fleet, fleet.bench
        self.first: tuple[list[str], list[str]] | None = None
        fleet.playgate("default", "apply")
        git = "git init -q && git add -- . :!playgate-out && git -c user.name=b -c user.email=b commit -qm b"
        subprocess.run(git, shell=True, cwd=fleet.project, check=True)
        fleet.playgate("default", "record", "--output=../record")

    @contextlib.contextmanager
    def edited(self, file: str, old: str, new: str) -> Iterator[None]:
        self.fleet.edit(file, old, new)
        yield
        self.fleet.edit(file, new, old)

    def full(self, run: Callable[[], Result]) -> Result:
        with self.edited("roles/web/templates/nginx.conf.j2", "timeout 65", "timeout 30"):
            result = run()
        found = essence(result.output)
        self.first = self.first or found
        if found != self.first or (len(found[0]), len(found[1])) != (20, 36):
            sys.exit(f"the plans differ:\n{found}\n{self.first}")
        return result

    def playgate(self, config: str) -> Callable[[], Result]:
        return functools.partial(self.full, lambda: self.fleet.playgate(config, "plan"))

    def replayed(self, file: str, old: str, new: str, changed: int, *flags: str) -> Result:
        with self.edited(file, old, new):
            result = self.fleet.playgate("default", "plan", "--record=../record", "--base=HEAD", *flags)
        if not re.search(rf"Plan: {changed}( of \d+)? hosts would change", result.output):
            sys.exit(f"the plan from the record is wrong:\n{result.output[-3000:]}")
        return result

    def affected(self) -> Result:
        with self.edited(*DATABASE):
            result = self.fleet.playgate("default", "plan", "--affected", "--base=HEAD")
        # Other users cannot read the file, so its old line is hidden.
        if essence(result.output)[1] != ["+shared_buffers = 256MB"] * 2 + ["-***"] * 2:
            sys.exit(f"the affected plan is wrong:\n{result.output}")
        return result

    def peers(self) -> Peers:
        return peers(self.fleet, self.full)


def peers(fleet: Fleet, checked: Callable[[Callable[[], Result]], Result]) -> Peers:
    """`checked` makes a plan, and holds it against the others."""
    found = importlib.util.find_spec("ansible_mitogen")
    strategies = Path(found.origin if found and found.origin else "").parent / "plugins/strategy"
    mitogen = {"ANSIBLE_STRATEGY": "mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS": str(strategies)}
    mitogen |= {"ANSIBLE_PIPELINING": "true", "ANSIBLE_FORKS": "20", "ANSIBLE_TIMEOUT": "60"}
    bench = fleet.bench
    return {
        "Ansible, stock": (bench.slow_rounds, lambda: checked(fleet.ansible)),
        "Ansible, Mitogen and 20 forks": (
            bench.slow_rounds,
            lambda: checked(lambda: fleet.ansible(**mitogen)),
        ),
        "playgate": (bench.rounds, lambda: checked(lambda: fleet.playgate("default", "plan"))),
    }


def default(bench: Bench) -> None:
    print("A plan of 20 hosts")
    with running(bench, 20) as fleet:
        request = Request(fleet)
        for_all = functools.partial(request.replayed, "group_vars/all.yml", "ntp2", "ntp3", 20)
        for_one = functools.partial(request.replayed, *DATABASE, 2, "--affected")
        interleave(
            request.peers()
            | {
                "playgate, --affected by the db role": (bench.rounds, request.affected),
                "playgate from the record, for every host": (bench.rounds, for_all),
                "playgate from the record, --affected by db": (bench.rounds, for_one),
            }
        )
        print(f"  The largest resident Python: {resident_megabytes(request.playgate('default')):.0f} MB")


def tunings(bench: Bench) -> None:
    print("A plan of 20 hosts, with other settings")
    with running(bench, 20) as fleet:
        request, names = Request(fleet), ("off", "no-resident", "mitogen", "default")
        interleave({CONFIGS[name] or name: (bench.slow_rounds, request.playgate(name)) for name in names})


def growth(bench: Bench) -> None:
    print("A first plan, and the memory of Ansible's largest process")
    with running(bench, 20) as small, running(bench, 200) as large:
        fleets = {"200 hosts": large, "20 hosts": small}
        interleave(
            {name: (1, functools.partial(one.playgate, "default", "plan")) for name, one in fleets.items()}
        )


def resident_megabytes(plan: Callable[[], Result]) -> float:
    peaks = [0]
    with ThreadPoolExecutor() as pool:
        planned = pool.submit(plan)
        while not planned.done():
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    if re.match(rb"[^\0]*python.*playgate-resident", (process / "cmdline").read_bytes()):
                        peaks += map(int, re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text()))
            time.sleep(0.2)
        planned.result()
    return max(peaks) / 1024


def _variant(title: str, change: Callable[[Fleet], None], bench: Bench) -> None:
    print(f"A plan of 20 hosts, {title}")
    with running(bench, 20) as fleet:
        change(fleet)
        interleave(Request(fleet).peers())


def _other_python(fleet: Fleet) -> None:
    fleet.set(ansible_python_interpreter=str(ROOT / ".cache/python/bin/python"))


other_python = functools.partial(_variant, "with another Python than the controller's", _other_python)
become = functools.partial(_variant, "with a login that is not root, and sudo", Fleet.become)
latency = functools.partial(_variant, "30 ms away", lambda fleet: fleet.delay(30))


def locks(bench: Bench) -> None:
    print("An apply to 20 hosts that changes nothing")
    with running(bench, 20) as fleet:
        fleet.playgate("default", "apply")
        interleave(
            {
                "with locks": (bench.rounds, lambda: fleet.playgate("default", "apply")),
                "lock: false": (bench.rounds, lambda: fleet.playgate("no-lock", "apply")),
            }
        )


def samples(bench: Bench) -> None:
    print("--sample")
    with running(bench, 20) as small, running(bench, 200) as large:
        for fleet in (small, large):
            fleet.playgate("default", "apply", "--limit=db001,web001,web002")
        interleave(
            {
                "200 hosts": (bench.rounds, lambda: large.playgate("default", "plan", "--sample")),
                "20 hosts": (bench.rounds, lambda: small.playgate("default", "plan", "--sample")),
            }
        )
