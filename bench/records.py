"""How a plan from the record grows with the fleet."""

import functools
import gzip
import json
import re
import sys

from fleet import Fleet, running
from harness import Bench, Result, interleave
from plans import Request


def _multiplied(fleet: Fleet, hosts: int) -> None:
    """No machine here can serve 1,000 hosts, so each gets the entry of a real one of its group."""
    record = json.loads(gzip.decompress((fleet.project / "../record").read_bytes()))
    names = {"web": range(1, hosts - hosts // 10 + 1), "db": range(1, hosts // 10 + 1)}
    real = {"web": record["hosts"]["web002"], "db": record["hosts"]["db001"]}
    record["hosts"] = {f"{group}{n:03}": real[group] for group, numbers in names.items() for n in numbers}
    (fleet.project / f"../record{hosts}").write_bytes(gzip.compress(json.dumps(record).encode()))
    groups = "".join(f"[{group}]\n{group}[001:{numbers[-1]:03}]\n" for group, numbers in names.items())
    variables = (fleet.sshd / "inventory.ini").read_text().partition("[all:vars]")[2]
    (fleet.sshd / f"{hosts}.ini").write_text(f"{groups}[all:vars]{variables}")


def growth(bench: Bench) -> None:
    print("A plan from the record")
    with running(bench, 3) as fleet:
        request = Request(fleet)

        def plan(hosts: int) -> Result:
            _multiplied(fleet, hosts)
            flags = [f"--record=../record{hosts}", "--base=HEAD", f"--inventory={fleet.sshd}/{hosts}.ini"]
            with request.edited("roles/web/templates/nginx.conf.j2", "timeout 65", "timeout 30"):
                result = fleet.playgate("default", "plan", *flags)
            if not re.search(
                rf"Plan: {hosts * 9 // 10} of {hosts} hosts would change\W*(0m)?$", result.output
            ):
                sys.exit(f"the plan is wrong:\n{result.output[-3000:]}")
            return result

        interleave({f"{hosts:,} hosts": (1, functools.partial(plan, hosts)) for hosts in (1000, 100)})
