"""Mitogen, for `tuning: mitogen`."""

import importlib.util
import os

from ansible.plugins.loader import strategy_loader

from .seam import Seam

# A handler of these gets the service, and the hops to a host.
OPEN = Seam("ansible_mitogen.services:ContextService.get")
RESET = Seam("ansible_mitogen.services:ContextService.reset")


def folder() -> str | None:
    found = importlib.util.find_spec("ansible_mitogen")
    return os.path.dirname(found.origin) if found and found.origin else None


def load_strategy(name: str) -> None:
    """Raises for an Ansible that this Mitogen does not support."""
    strategy_loader.add_directory(os.path.join(folder() or "", "plugins", "strategy"))
    if strategy_loader.get(name, class_only=True) is None:
        raise LookupError("Mitogen has no such strategy")
