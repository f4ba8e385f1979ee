"""Plans of public roles with packages, services and accounts, on hosts that already are as the roles say."""

import json
import os
import shutil
import sys
from collections.abc import Callable

import yaml
from fleet import Fleet, running
from harness import ROOT, Bench, Result, interleave
from plans import essence, peers, resident_megabytes

HOSTS = 8
ROLES = [
    *(f"debops.debops.{name}" for name in ("rsyslog", "memcached", "atd")),
    "community.zabbix.zabbix_agent",
]
# Container images turn apt's binary cache off, and servers have it.
AS_A_SERVER = (
    "rm -f /etc/apt/apt.conf.d/docker-clean && apt-cache gencaches && test -s /var/cache/apt/pkgcache.bin"
)


def converge(fleet: Fleet) -> None:
    """The hosts are one machine, with a connection each."""
    fleet.become("throwaway-host")
    fleet.environment = {
        "PATH": f"{ROOT}/.cache/roles/bin:/usr/bin:/bin",
        "ANSIBLE_COLLECTIONS_PATH": os.environ["ANSIBLE_COLLECTIONS_PATH"],
        # Some of the roles were written before 2.19.
        "ANSIBLE_ALLOW_BROKEN_CONDITIONALS": "1",
    }
    for folder in ("roles", "group_vars", "host_vars"):
        shutil.rmtree(fleet.project / folder)
    needed = yaml.safe_load((ROOT / "bench/fidelity/roles.yml").read_text())
    variables = {name: value for role in ROLES for name, value in needed[role].items()}
    play = {"hosts": "all", "roles": ROLES, "vars": {**variables, "zabbix_agent_hostname": "host"}}
    site = fleet.project / "site.yml"
    site.write_text(json.dumps([{**play, "pre_tasks": [{"shell": AS_A_SERVER}]}]))
    fleet.playgate("default", "apply", "--limit=web001")
    site.write_text(json.dumps([play]))


def converged(bench: Bench) -> None:
    print(f"A plan of public roles, {HOSTS} hosts")
    plans = []

    def checked(plan: Callable[[], Result]) -> Result:
        plans.append(essence((result := plan()).output))
        if plans[-1] != plans[0] or len(plans[0][0]) != HOSTS:
            sys.exit(f"the plans differ:\n{plans[-1]}\n{plans[0]}")
        return result

    with running(bench, HOSTS) as fleet:
        converge(fleet)
        interleave(peers(fleet, checked))
        print(f"  For each host: {plans[0][0][0].partition(' : ')[2]}")
        largest = resident_megabytes(lambda: fleet.playgate("default", "plan"))
        print(f"  The largest resident Python: {largest:.0f} MB")
