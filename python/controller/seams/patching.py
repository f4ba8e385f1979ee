"""The one way in which playgate changes a function of Ansible's. `registry` lists each use."""

import functools
import os
from collections.abc import Callable
from typing import Any, NoReturn

from .. import channel

Function = Callable[..., Any]

# Each owner, name and original, so that a patch can be taken back.
replaced: list[tuple[Any, str, Any]] = []
_fired: set[str] = set()


def wrap(owner: Any, name: str) -> Callable[[Function], None]:
    """Replaces `owner.name`. The replacement gets the original as its first argument."""

    def install(replacement: Function) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, wrapper)
        if isinstance(owner, type):
            replaced.append((owner, name, original))

    return install


def take_back(since: int) -> None:
    while len(replaced) > since:
        setattr(*replaced.pop())


def fire(guard: str) -> None:
    _fired.add(guard)


def require(guard: str) -> None:
    """For a point that Ansible can only have come to through this guard."""
    if guard not in _fired:
        stop(guard, "Ansible went on without calling it")


def stop(guard: str, cause: str) -> NoReturn:
    """Not an exception, which Ansible would catch and call a warning."""
    channel.emit("broken_guard", name=guard, cause=cause)
    os._exit(1)
