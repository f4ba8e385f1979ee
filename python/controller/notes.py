"""What the workers of one run write down for each other. Some are forks, and share no memory."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Any

from ansible import constants

from . import baton


def key(*words: Any) -> str:
    return hashlib.sha256(repr([str(word) for word in words]).encode()).hexdigest()[:16]


def path(topic: str, name: str) -> str:
    return os.path.join(constants.DEFAULT_LOCAL_TMP, f"playgate-{topic}-{name}")


def add(topic: str, name: str, notes: Iterable[Any]) -> None:
    add_to(path(topic, name), notes)


def add_to(place: str, notes: Iterable[Any]) -> None:
    if text := "".join(f"{json.dumps(note)}\n" for note in notes):
        with open(place, "ab", buffering=0) as file:
            file.write(text.encode())


def read(topic: str, name: str) -> list[Any]:
    return read_on(topic, name, 0)[0]


def read_on(topic: str, name: str, start: int) -> tuple[list[Any], int]:
    return read_from(path(topic, name), start)


def read_from(place: str, start: int = 0) -> tuple[list[Any], int]:
    """The notes from that byte on, and where the next will begin."""
    try:
        with open(place, "rb") as file:
            file.seek(start)
            lines = [line for line in file if line.endswith(b"\n")]
    except FileNotFoundError:
        return [], start
    return list(map(json.loads, lines)), start + sum(map(len, lines))


def names(topic: str) -> list[str]:
    start = f"playgate-{topic}-"
    return [name[len(start) :] for name in os.listdir(constants.DEFAULT_LOCAL_TMP) if name.startswith(start)]


def made_once(name: str, make: Callable[[], bytes]) -> bytes:
    """It keeps the baton, since its caller may hold a lock of Ansible's for which another task would wait."""
    with open(path("made", name), "a+b") as kept, baton.locked(kept, steps_aside=False):
        kept.seek(0)
        # The full stop tells a whole entry from one that a full disk cut short.
        if not (data := kept.read()).endswith(b"\n."):
            data = make() + b"\n."
            kept.truncate(0)
            kept.write(data)
            kept.flush()
    return data[:-2]
