"""Finds out whether Ansible still goes through the functions that playgate wraps."""

import contextlib
import pkgutil
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

PLUGIN = re.compile(r"ansible\.plugins\.\w+\.\w+")


@contextlib.contextmanager
def leaving_no_plugin() -> Iterator[None]:
    """Ansible takes a plugin that is already imported, even where the project has its own of that name."""
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in filter(PLUGIN.fullmatch, set(sys.modules) - before):
            del sys.modules[name]


def check_call(target: str, callers: str) -> None:
    """Raises unless `target` exists and the live code of one of `callers` names it.

    Each is written as `module:Class.name`, with blanks between the callers.
    """
    pkgutil.resolve_name(target)
    name = target.replace(":", ".").rsplit(".", 1)[-1]
    code = (code for caller in callers.split() for code in _code(pkgutil.resolve_name(caller)))
    if not any(name in one.co_names for one in code):
        raise LookupError(f"{callers} no longer calls {name}")


def _code(thing: Any) -> Iterator[types.CodeType]:
    inner: list[Any] = []
    if isinstance(thing, types.ModuleType):
        inner = [one for one in vars(thing).values() if getattr(one, "__module__", "") == thing.__name__]
    elif isinstance(thing, type):
        inner = [member for member in vars(thing).values() if not isinstance(member, type)]
    elif isinstance(thing, types.CodeType):
        yield thing
        inner = list(thing.co_consts)
    elif isinstance(thing, staticmethod | classmethod):
        inner = [thing.__func__]
    elif isinstance(thing, types.FunctionType):
        # A decorator holds the true function in its closure.
        held = [cell.cell_contents for cell in thing.__closure__ or ()]
        inner = [thing.__code__, *(one for one in held if isinstance(one, types.FunctionType))]
    for one in inner:
        yield from _code(one)
