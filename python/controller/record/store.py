"""Reads the record, and what the earlier stages of a replay have left. `src/record/replay.rs` lays it out."""

import contextlib
import functools
import hashlib
import json
import os
from typing import Any

from .. import given
from ..seams import task_run
from .patches import replay

# What a task with `run_once` has left, for whichever host runs it in the next stage.
ANY_HOST = "*"


def _path(kind: str, name: str) -> str:
    return os.path.join(replay().folder, kind, hashlib.sha256(name.encode(errors="replace")).hexdigest())


@functools.cache
def shared() -> dict[str, Any]:
    """The names of the recorded hosts, the shapes of the vaults, and the dynamic inventories."""
    with open(os.path.join(replay().folder, "shared"), encoding="utf-8") as source:
        return dict(json.load(source))


def began() -> float:
    """Before the first stage."""
    return os.path.getmtime(os.path.join(replay().folder, "shared"))


def host(name: str) -> dict[str, Any]:
    with contextlib.suppress(FileNotFoundError), open(_path("hosts", name), encoding="utf-8") as source:
        return dict(json.load(source))
    return {}


class Table:
    """A host's notes by key. `known` has the answer to each question, and `base` what the base asks."""

    def __init__(self, kind: str, name: str) -> None:
        self._file = _path(kind, name)

    @functools.cached_property
    def notes(self) -> dict[str, Any]:
        with contextlib.suppress(FileNotFoundError), open(self._file, encoding="utf-8") as source:
            return dict(json.loads(f"[{source.read().rstrip(',')}]"))
        return {}

    def add(self, key: str, note: Any) -> None:
        with open(self._file, "ab", buffering=0) as file:
            file.write(f"{json.dumps([key, note])},".encode())


class _Tables(dict[tuple[str, str], Table]):
    pass


def table(kind: str, name: str) -> Table:
    """It is read once for a task."""
    return task_run.scope().state(_Tables).setdefault((kind, name), Table(kind, name))


def keep_content(digest: str, content: bytes) -> None:
    with contextlib.suppress(FileExistsError), open(_path("contents", digest), "xb") as file:
        file.write(content)


def content(digest: str) -> bytes:
    with open(_path("contents", digest), "rb") as file:
        return file.read()


def relocated(text: str) -> str:
    """`playbook_dir` and its kin must not make one checkout look different from another."""
    own = given.job.replay
    return text.replace(own.tree.removesuffix(own.work_tree), "") if own else text
