"""Where each host is in the play that is running."""

from typing import Any

from .seam import Function, Seam

# The running play's iterator. It is empty unless a patch has `note_play` at `BEGIN_PLAY`.
_iterators: list[Any] = []

BEGIN_PLAY = Seam("ansible.executor.play_iterator:PlayIterator.__init__")


def note_play(create: Function, iterator: Any, *args: Any, **kwargs: Any) -> None:
    create(iterator, *args, **kwargs)
    _iterators[:] = [iterator]


def is_watched() -> bool:
    return bool(_iterators)


def play() -> Any:
    return _iterators[0]._play


def notify(host: str, handler: str) -> None:
    _iterators[0].add_notification(host, handler)


def unflushed(host: str) -> list[str]:
    return [str(name) for one in _iterators for name in one.get_state_for_host(host).handler_notifications]


def has_a_task_left(host: str) -> bool:
    """Apart from `meta` and handlers."""
    iterator = _iterators[0]
    state, own = (
        iterator.get_state_for_host(host).copy(),
        iterator._variable_manager._inventory.get_host(host),
    )
    while True:
        state, task = iterator._get_next_task_from_state(state, own)
        if task is None or task.action.rpartition(".")[2] != "meta":
            return task is not None
