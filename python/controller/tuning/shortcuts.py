"""Spares Ansible work whose result it has already, or never reads."""

import argparse
import ast
import dataclasses
import hashlib
import operator
from typing import Any

from .. import given, notes
from ..seams import action as actions
from ..seams import connection as connections
from ..seams import inventory, module, plugins, versions, worker
from ..seams.action import Action
from ..seams.connection import Connection, HostKind
from ..seams.seam import TUNING, Function, Patch

PATCH = Patch(
    "shortcuts",
    TUNING,
    "Scans imports, cleans facts and reads ssh's options once, and asks less of the `stat` inside `copy`",
    lambda: given.orders.tuning.shortcuts,
)
SSH_ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")
LESS_OF_STAT = {"get_mime": False, "get_attributes": False}

# By the id of a host's facts: their keys and values, and what Ansible made of them.
_made_of_facts: dict[tuple[str, int], tuple[list[Any], Any]] = {}
_translations: dict[str, str] = {}
_terminals: dict[str, bool] = {}


@dataclasses.dataclass
class Stat:
    """The action is one of Ansible's own, and is looking at a file for its own use."""

    is_on: bool = False


@PATCH.around(actions.STAT)
def marked(stat: Function, action: Action, *args: Any, **kwargs: Any) -> Any:
    action.keep(Stat(action.is_stock and action.connection.has_a_posix_shell))
    try:
        return stat(action, *args, **kwargs)
    finally:
        action.keep(Stat())


@PATCH.around(module.RUN_MODULE)
def asking_less(execute: Function, call: module.ModuleCall) -> Any:
    """For `copy` and its kin, `stat` would also run `file` and `lsattr` on the host."""
    if call.action.state(Stat).is_on and module.is_builtin(call.action.module_file(call.name)):
        call.args.update(LESS_OF_STAT)
    return execute(call)


@PATCH.around(worker.PARSE_MODULE)
def scanned_once(parse: Function, source: Any, name: str, mode: str, *flags: int) -> Any:
    """For each module, Ansible parses `basic` and all that it imports again, while every host waits."""
    if isinstance(whole := source, bytes) and flags == (ast.PyCF_ONLY_AST,):
        key = hashlib.sha256(whole).hexdigest()
        source = notes.made_once(key, lambda: outline(ast.parse(whole, name)).encode())
    return parse(source, name, mode, *flags)


def outline(tree: ast.Module) -> str:
    """Its source, with nothing left of a function or class but the imports in it."""
    for at, node in enumerate(tree.body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            inner: list[ast.stmt] = [
                one for one in ast.walk(node) if isinstance(one, ast.Import | ast.ImportFrom)
            ]
            tree.body[at] = ast.If(ast.Constant(True), inner or [ast.Pass()], [])
    return ast.unparse(tree)


def _of_the_same_facts(kind: str, make: Function, facts: Any) -> Any:
    parts = [*facts, *facts.values()]
    before, made = _made_of_facts.get((kind, id(facts)), ([None], None))
    if len(before) != len(parts) or not all(map(operator.is_, before, parts)):
        made = make(facts)
        # A cache plugin may make its facts anew each time.
        if len(_made_of_facts) > 30_000:
            _made_of_facts.clear()
        _made_of_facts[kind, id(facts)] = parts, made
    return made


def _for_a_task(facts: Any) -> Any:
    """From 2.19 on, a template cannot change what is inside a variable."""
    return dict(facts) if versions.IS_LAZY else inventory.copy_facts(facts)


@PATCH.around(inventory.CLEAN_FACTS)
def cleaned_once(clean_facts: Function, facts: Any) -> Any:
    """Ansible checks each of a host's facts against each connection plugin's name, for every task."""
    return _for_a_task(_of_the_same_facts("cleaned", clean_facts, facts))


@PATCH.around(inventory.DEPRECATE_FACTS)
def deprecated_once(deprecate: Function, facts: Any) -> Any:
    return _for_a_task(_of_the_same_facts("deprecated", deprecate, facts))


@PATCH.around(inventory.NAMESPACE_FACTS)
def renamed_once(rename: Function, facts: Any) -> Any:
    return {name: _for_a_task(inner) for name, inner in _of_the_same_facts("renamed", rename, facts).items()}


@PATCH.around(plugins.LIST_CONNECTIONS)
def unloaded(list_all: Function, *args: Any, **kwargs: Any) -> Any:
    """To clean facts, Ansible needs only the names, and yet reads the manual of each."""
    return (
        plugins.connection_files()
        if kwargs == {"path_only": True} and not args
        else list_all(*args, **kwargs)
    )


@PATCH.around(worker.TRANSLATE_HELP)
def translated_once(translate: Function, text: str) -> str:
    if text not in _translations:
        _translations[text] = translate(text)
    return _translations[text]


@PATCH.sets_up
def translate_before_the_forks() -> None:
    argparse.ArgumentParser()


@PATCH.around(connections.WANTS_A_TERMINAL)
def read_once(ask: Function, connection: Connection) -> Any:
    if connection.kind != HostKind.STOCK_SSH:
        return ask(connection)
    key = repr([connection.stock_option(name) for name in SSH_ARGUMENTS])
    if key not in _terminals:
        _terminals[key] = ask(connection)
    return _terminals[key]
