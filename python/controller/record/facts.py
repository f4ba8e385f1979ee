"""A host's facts in a replay: its own from the record or, for a new host, those of one like it."""

from typing import Any

from ..seams import versions
from ..seams.playbook import PlaybookRun
from . import stand_ins, store

# They say what kind of machine it is, and not which one.
OF_ITS_KIND = (
    *("ansible_distribution", "ansible_os_family", "ansible_lsb", "ansible_system", "ansible_kernel"),
    *(
        "ansible_architecture",
        "ansible_userspace",
        "ansible_pkg_mgr",
        "ansible_service_mgr",
        "ansible_python",
    ),
    *("ansible_selinux", "ansible_apparmor", "ansible_virtualization", "ansible_env", "ansible_user"),
    *("ansible_date_time", "ansible_fips", "ansible_is_chroot", "discovered_interpreter", "module_setup"),
)


def of(host: str) -> dict[str, Any] | None:
    found = store.host(host).get("facts") or _borrowed(host)
    return dict(stand_ins.filled(found, stand_ins.mark("facts"))) if found else None


def _borrowed(host: str) -> dict[str, Any] | None:
    """From the recorded host that shares the most groups with it."""
    hosts = PlaybookRun.current.inventory.hosts
    if host not in hosts:
        return None
    groups = set(hosts[host].get_groups())
    peers = [name for name in store.shared()["hosts"] if name in hosts and name != host]
    peer = max(peers, key=lambda name: len(groups.intersection(hosts[name].get_groups())), default=None)
    facts = store.host(peer).get("facts", {}) if peer else {}
    own = {
        name: value if name.startswith(OF_ITS_KIND) else stand_ins.shape(value)
        for name, value in facts.items()
    }
    return {**own, "ansible_local": {}} if own else None


def give_to_the_others(run: PlaybookRun) -> None:
    """An apply has the facts of the hosts that this run leaves out, and a template may read them."""
    within = {host.name for host in run.inventory.get_hosts("all")}
    for name in store.shared()["hosts"]:
        if name in run.inventory.hosts and name not in within and (facts := of(name)):
            run.variables.set_host_facts(name, versions.untrusted(facts))
