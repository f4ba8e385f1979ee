"""Stops Ansible from reading a dynamic inventory that failed as if it were a list of hosts."""

import re
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.loader import inventory_loader

from ..seams.patching import Function, wrap

STATIC = {"ini", "yaml", "toml"}
# A static inventory may be executable, and may even name `ansible-inventory` as its interpreter.
PROGRAM = re.compile(rb"\A(?:#!(?![^\n]*ansible-inventory)|\x7fELF)")
PLUGIN = re.compile(rb"^plugin *: *\S", re.MULTILINE)

_readers: set[str] = set()


def is_computed() -> bool:
    return bool(_readers - STATIC - {"host_list", "advanced_host_list"})


def install() -> None:
    @wrap(inventory_loader, "get")
    def watched(get: Function, name: str, *args: Any, **kwargs: Any) -> Any:
        plugin = get(name, *args, **kwargs)
        if plugin is not None:
            _watch(plugin, name.rsplit(".", 1)[-1])
        return plugin


def _watch(plugin: Any, kind: str) -> None:
    @wrap(plugin, "parse")
    def only_its_own(parse: Function, inventory: Any, loader: Any, path: str, **kwargs: Any) -> None:
        if kind in STATIC:
            with open(path, "rb") as source:
                start = source.read(64 * 1024)
            if PROGRAM.search(start):
                raise AnsibleParserError(f"{path} is a program that failed, or that is not executable.")
            if PLUGIN.search(start):
                raise AnsibleParserError(f"{path} is for an inventory plugin that failed.")
        parse(inventory, loader, path, **kwargs)
        _readers.add(kind)
