"""Notes the values that an expression reads, and so whether it rests on a stand-in."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from ..seams import task_run, templating, versions
from ..seams.seam import Function
from ..unknowns.expressions import Watch
from . import stand_ins, store
from .patches import REPLAY

MAX_DEPTH = 8
# They differ between the stages, or hold every other variable.
IGNORED = re.compile(r"vars|groups|omit|template_(mtime|run_date|uid)|ansible_play_(hosts|batch)")


@dataclasses.dataclass
class Reads:
    values: list[str] = dataclasses.field(default_factory=list)
    # Of the stand-ins among them.
    marks: set[str] = dataclasses.field(default_factory=set)
    # It has read a variable that was made from a stand-in, or a result of which the record has only a part.
    is_guessing: bool = False

    @property
    def is_unsure(self) -> bool:
        return bool(self.marks) or self.is_guessing

    @property
    def digest(self) -> str:
        return stand_ins.digest(sorted(set(self.values)))


@dataclasses.dataclass
class Open:
    all: list[Reads] = dataclasses.field(default_factory=list)
    # By name, what each of the host's guessed variables was made from.
    guessed: dict[str, str] = dataclasses.field(default_factory=dict)


@contextlib.contextmanager
def noted() -> Iterator[Reads]:
    stack = task_run.scope().state(Open).all
    stack.append(Reads())
    try:
        yield stack[-1]
    finally:
        stack.pop()


def note(key: Any, value: Any, is_whole: bool) -> None:
    if own := task_run.scope().state(Open).all:
        texts = [store.relocated(f"{key}={text}") for text in _texts(value, MAX_DEPTH * is_whole)]
        marks = stand_ins.marks("\n".join(texts))
        for reads in own:
            reads.values += texts
            reads.marks |= marks


def _texts(value: Any, depth: int) -> Iterator[str]:
    """With no depth, it leaves the parts of a list or mapping unevaluated."""
    if isinstance(value, dict):
        yield f"{list(dict.keys(value))} {[dict.get(value, flag) is True for flag in ('changed', 'failed')]}"
        for key in _named(value) if depth else ():
            yield from _texts(value[key], depth - 1)
    elif isinstance(value, list | tuple):
        yield str(len(value))
        for part in value if depth else ():
            yield from _texts(part, depth - 1)
    elif isinstance(value, str | int | float | None) or "Encrypted" in type(value).__name__:
        yield str(value)


def _named(mapping: dict[Any, Any]) -> list[Any]:
    """Before 2.19, Ansible hands over all of a variable, of which the expression may name one part."""
    render = task_run.scope().state(Watch).open
    words = set(re.findall(r"\w+", render.text)) if render else set()
    return [key for key in mapping if key in words] or list(mapping)


@REPLAY.around(*templating.READS)
def with_its_value(read: Function, owner: Any, key: Any, *args: Any) -> Any:
    value = read(owner, key, *args)
    if not (isinstance(key, str) and IGNORED.fullmatch(key)):
        note(key, value, is_whole=not versions.IS_LAZY)
    return value


@REPLAY.around(templating.RESOLVE)
def with_its_source(resolve: Function, context: Any, key: str) -> Any:
    own = task_run.scope().state(Open)
    for reads in own.all if key in own.guessed else ():
        reads.values.append(own.guessed[key])
        reads.is_guessing = True
    return resolve(context, key)
