"""Stops Ansible from reading a dynamic inventory that failed as if it were a list of hosts."""

import re
from typing import Any

from ansible.errors import AnsibleParserError

from ..seams import inventory
from ..seams.seam import REACH, Function, Patch

PATCH = Patch(
    "inventory_sources", REACH, "Stops a dynamic inventory that failed from being read as a list of hosts"
)
STATIC = {"ini", "yaml", "toml"}
# A static inventory may be executable, and may even name `ansible-inventory` as its interpreter.
PROGRAM = re.compile(rb"\A(?:#!(?![^\n]*ansible-inventory)|\x7fELF)")
PLUGIN = re.compile(rb"^plugin *: *\S", re.MULTILINE)

_readers: set[str] = set()


def is_computed() -> bool:
    return bool(_readers - STATIC - {"host_list", "advanced_host_list"})


def require(hosts: Any) -> None:
    if inventory.has_read_a_source(hosts):
        PATCH.require()


@PATCH.around(inventory.PARSE)
def only_its_own(parse: Function, kind: str, hosts: Any, loader: Any, path: str, **kwargs: Any) -> None:
    PATCH.has_fired = True
    if kind in STATIC:
        with open(path, "rb") as source:
            start = source.read(64 * 1024)
        if PROGRAM.search(start):
            raise AnsibleParserError(f"{path} is a program that failed, or that is not executable.")
        if PLUGIN.search(start):
            raise AnsibleParserError(f"{path} is for an inventory plugin that failed.")
    parse(kind, hosts, loader, path, **kwargs)
    _readers.add(kind)
