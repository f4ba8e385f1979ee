"""Where each host is in the play that is running."""

from typing import Any

from ansible.executor.play_iterator import PlayIterator

from .. import results
from .patching import Function, wrap

# None unless a patch has asked for it.
iterator: Any = None


def watch() -> None:
    @wrap(PlayIterator, "__init__")
    def noted(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        global iterator
        create(self, *args, **kwargs)
        iterator = self


def unflushed(host: str) -> list[str]:
    return list(map(str, iterator.get_state_for_host(host).handler_notifications)) if iterator else []


def has_a_task_left(host: str) -> bool:
    """Apart from `meta` and handlers."""
    state = iterator.get_state_for_host(host).copy()
    own = iterator._variable_manager._inventory.get_host(host)
    while True:
        state, task = iterator._get_next_task_from_state(state, own)
        if task is None or results.action(task) != "meta":
            return task is not None
