"""Runs plays under Mitogen, for `tuning: mitogen`."""

from typing import Any

from .. import given
from ..seams import mitogen, playbook
from ..seams.seam import TUNING, Function, Patch

PATCH = Patch(
    "strategy",
    TUNING,
    "Runs plays under Mitogen, and resets all of a login's sessions",
    lambda: given.orders.tuning.strategy,
)

# The hops to each host that Mitogen has logged in to.
_routes: list[Any] = []


@PATCH.sets_up
def select() -> None:
    mitogen.load_strategy(name := str(given.orders.tuning.strategy))
    playbook.set_default_strategy(name)


@PATCH.around(mitogen.OPEN)
def noted(get: Function, service: Any, stack: Any) -> Any:
    if stack not in _routes:
        _routes.append(stack)
    return get(service, stack)


@PATCH.around(mitogen.RESET)
def with_relatives(reset: Function, service: Any, stack: Any) -> bool:
    """`meta: reset_connection` ends every session of the login, also one that a task's own options began."""
    routes = [other[: len(stack)] for other in _routes]
    return any([reset(service, route) for route in routes if _logins(route) == _logins(stack)])


def _logins(stack: Any) -> list[Any]:
    return [[hop["kwargs"].get(key) for key in ("hostname", "port", "username")] for hop in stack]
