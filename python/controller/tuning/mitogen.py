"""Fits Mitogen to a small runner, and to what Ansible's own connection does."""

import functools
import os
from typing import Any

from ansible.playbook.play import Play
from ansible.plugins.loader import strategy_loader

from ..seams.patching import Function, wrap
from .settings import Orders, find_mitogen


def install(orders: Orders) -> None:
    strategy_loader.add_directory(os.path.join(find_mitogen() or "", "plugins", "strategy"))
    # Raises for an Ansible that this Mitogen does not support.
    if strategy_loader.get(orders.settings["strategy"], class_only=True) is None:
        raise LookupError("Mitogen has no such strategy")
    _unburden()
    _reset_whole_logins()
    Play.fattributes["strategy"].default = orders.settings["strategy"]


def find_the_strategy() -> None:
    if not Play().strategy.startswith("mitogen"):
        raise LookupError("plays no longer take their default strategy from Play.fattributes")


def _unburden() -> None:
    from ansible_mitogen import affinity, module_finder

    # It pins every worker away from its own core, which on a small runner leaves them one between
    # them; and it counts the machine's cores, not those that a container may use.
    affinity.policy = affinity.Policy()
    # For each module, it compiles and scans the same module_utils again, while every host waits.
    walk = module_finder.walk_imports
    module_finder.compile = functools.cache(compile)
    module_finder.walk_imports = functools.cache(lambda *args: list(walk(*args)))


def _reset_whole_logins() -> None:
    """`meta: reset_connection` ends every session of the login, also one that a task's own options began."""
    from ansible_mitogen.services import ContextService

    begun: list[Any] = []

    def logins(stack: Any) -> list[Any]:
        return [[hop["kwargs"].get(key) for key in ("hostname", "port", "username")] for hop in stack]

    @wrap(ContextService, "get")
    def noted(get: Function, self: Any, stack: Any) -> Any:
        if stack not in begun:
            begun.append(stack)
        return get(self, stack)

    @wrap(ContextService, "reset")
    def with_relatives(reset: Function, self: Any, stack: Any) -> bool:
        routes = [other[: len(stack)] for other in begun]
        return any([reset(self, route) for route in routes if logins(route) == logins(stack)])
