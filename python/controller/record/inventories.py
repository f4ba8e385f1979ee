"""An inventory that a script or a cloud's plugin makes comes from the record."""

import os
import re
from typing import Any

from ansible.errors import AnsibleParserError

from ..seams import inventory, versions
from ..seams.seam import Function
from . import stand_ins, store
from .patches import LISTENING, STAND_INS, replay, tell

# They read only the project, and what earlier sources have given.
INWARD = {"ini", "yaml", "toml", "host_list", "advanced_host_list", "constructed", "generator"}


def _is_inward(kind: str, path: str) -> bool:
    if kind != "auto":
        return kind in INWARD
    with open(path, encoding="utf-8", errors="replace") as source:
        named = re.search(r"""(?m)^["']?plugin["']? *: *["']?([\w.]+)""", source.read(64 * 1024))
    return named is None or named[1].rpartition(".")[2] in INWARD


def _state(hosts: Any) -> dict[str, Any]:
    def group(one: Any) -> dict[str, Any]:
        children = [child.name for child in one.child_groups]
        return {"hosts": [host.name for host in one.hosts], "children": children, "vars": dict(one.vars)}

    return {
        "hosts": {name: dict(host.vars) for name, host in hosts.hosts.items()},
        "groups": {name: group(one) for name, one in hosts.groups.items()},
    }


def _added(now: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """Less what Ansible sets itself."""
    names = (name for name in now if name not in ("inventory_file", "inventory_dir"))
    return {name: now[name] for name in names if name not in before or before[name] is not now[name]}


@LISTENING.around(inventory.PARSE)
def told(parse: Function, kind: str, hosts: Any, loader: Any, path: str, **kwargs: Any) -> None:
    if _is_inward(kind, path):
        return parse(kind, hosts, loader, path, **kwargs)  # type: ignore[no-any-return]
    before = _state(hosts)
    parse(kind, hosts, loader, path, **kwargs)
    now, groups = _state(hosts), {}
    for name, group in now["groups"].items():
        old = before["groups"].get(name, {})
        members = {key: _new(group[key], old.get(key, [])) for key in ("hosts", "children")}
        groups[name] = {**members, "vars": _added(group["vars"], old.get("vars", {}))}
    own = {name: _added(one, before["hosts"].get(name, {})) for name, one in now["hosts"].items()}
    own = {name: variables for name, variables in own.items() if variables or name not in before["hosts"]}
    tell("inventory", source=os.path.relpath(path), **stand_ins.plain({"hosts": own, "groups": groups}))
    return None


def _new(now: list[str], before: list[str]) -> list[str]:
    known = set(before)
    return [name for name in now if name not in known]


@STAND_INS.around(inventory.PARSE)
def from_the_record(parse: Function, kind: str, hosts: Any, loader: Any, path: str, **kwargs: Any) -> None:
    if _is_inward(kind, path):
        return parse(kind, hosts, loader, path, **kwargs)  # type: ignore[no-any-return]
    source = os.path.relpath(path)
    if (recorded := store.shared()["inventories"].get(source)) is None:
        tell("lacks", inventory=source)
        raise AnsibleParserError(f"{source} is a dynamic inventory, and the record does not have it yet.")
    recorded = versions.untrusted(stand_ins.filled(recorded, stand_ins.mark(source)))
    for name, variables in recorded["hosts"].items():
        hosts.add_host(name)
        for key, value in variables.items():
            hosts.set_variable(name, key, value)
    for name in recorded["groups"]:
        hosts.add_group(name)
    for name, group in recorded["groups"].items():
        for member in group["hosts"]:
            hosts.add_host(member, name)
        for child in group["children"]:
            hosts.add_child(name, child)
        for key, value in group["vars"].items():
            hosts.set_variable(name, key, value)
    if replay().stage == "request" and os.path.abspath(path) in replay().changed:
        file = os.path.relpath(path, replay().work_tree)
        tell("unread", file=file, hosts=list(recorded["hosts"]), task=None)
    return None
