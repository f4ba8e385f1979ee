"""Finds out whether Ansible still goes through the functions that playgate wraps."""

import inspect
import pkgutil
import types
from collections.abc import Iterator
from typing import Any


def check_call(target: str, caller: str) -> None:
    """Raises unless `target` exists and the live code of `caller` names it. Both are `module:Class.name`."""
    pkgutil.resolve_name(target)
    name = target.replace(":", ".").rsplit(".", 1)[-1]
    if not any(name in code.co_names for code in _code(pkgutil.resolve_name(caller))):
        raise LookupError(f"{caller} no longer calls {name}")


def _code(thing: Any) -> Iterator[types.CodeType]:
    if isinstance(thing, type):
        members = (member for member in vars(thing).values() if not isinstance(member, type))
        yield from (code for member in members for code in _code(member))
    elif isinstance(thing, types.CodeType):
        yield thing
        yield from (code for constant in thing.co_consts for code in _code(constant))
    elif isinstance(thing, types.FunctionType | staticmethod | classmethod):
        yield from _code(getattr(inspect.unwrap(thing), "__code__", None))  # type: ignore[arg-type]
