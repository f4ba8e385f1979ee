"""Spares Ansible work whose result it has already, or never reads."""

import argparse
import ast
import functools
import hashlib
import os
import sys
from typing import Any

from ansible.executor import module_common
from ansible.plugins import action
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.vars import clean, manager

from ansible import constants

from .. import notes
from ..host_keys import ssh
from ..seams.patching import Function, wrap

SSH_ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")


def install() -> None:
    _stat_less()
    _scan_once()
    _clean_facts_once()
    _read_ssh_arguments_once()


def _stat_less() -> None:
    """For `copy` and its kin, `stat` would also run `file` and `lsattr` on the host."""
    asking: list[Any] = []

    @wrap(ActionBase, "_execute_remote_stat")
    def marked(stat: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        source = getattr(sys.modules.get(type(self).__module__), "__file__", "")
        asking.append(self if os.path.dirname(source) == os.path.dirname(action.__file__) else None)
        try:
            return stat(self, *args, **kwargs)
        finally:
            asking.pop()

    @wrap(ActionBase, "_update_module_args")
    def shorter(
        update: Function, self: Any, module_name: str, module_args: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if asking == [self] and _is_builtin(self, module_name):
            module_args.update(get_mime=False, get_attributes=False)
        return update(self, module_name, module_args, *args, **kwargs)


def _is_builtin(own: Any, module: str) -> bool:
    path = own._shared_loader_obj.module_loader.find_plugin(module, ".py") or ""
    is_posix = own._connection.module_implementation_preferences == ("",)
    return is_posix and path.startswith(os.path.dirname(constants.__file__) + os.sep)


def _scan_once() -> None:
    """For each module, Ansible parses `basic` and all that it imports again, while every host waits."""

    def parse(source: Any, name: str, mode: str, *flags: int) -> Any:
        if isinstance(whole := source, bytes) and flags == (ast.PyCF_ONLY_AST,):
            key = hashlib.sha256(whole).hexdigest()
            source = notes.made_once(key, lambda: outline(ast.parse(whole, name)).encode())
        return compile(source, name, mode, *flags)

    module_common.compile = parse


def outline(module: ast.Module) -> str:
    """Its source, with nothing left of a function or class but the imports in it."""
    for at, node in enumerate(module.body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            inner: list[ast.stmt] = [
                one for one in ast.walk(node) if isinstance(one, ast.Import | ast.ImportFrom)
            ]
            module.body[at] = ast.If(ast.Constant(True), inner or [ast.Pass()], [])
    return ast.unparse(module)


def _clean_facts_once() -> None:
    """Ansible checks each of a host's facts against each connection plugin's name, for every task."""
    known: dict[int, tuple[list[Any], Any]] = {}

    @wrap(manager, "clean_facts")
    def remembered(clean_facts: Function, facts: Any) -> Any:
        parts = [*facts, *facts.values()]
        before, cleaned = known.get(id(facts), ([None], None))
        if list(map(id, before)) != list(map(id, parts)):
            cleaned = clean_facts(facts)
            # A cache plugin may make its facts anew each time.
            if len(known) > 10_000:
                known.clear()
            known[id(facts)] = parts, cleaned
        return clean.module_response_deepcopy(cleaned)


def _read_ssh_arguments_once() -> None:
    # Each connection makes a parser, which searches the disk for translations of its help.
    argparse._ = functools.cache(argparse._)  # type: ignore[attr-defined]
    argparse.ArgumentParser()
    answers: dict[str, bool] = {}

    @wrap(ConnectionBase, "__init__")
    def remembering(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        if ssh.is_stock(self) and hasattr(self, "_is_tty_requested"):

            @wrap(self, "_is_tty_requested")
            def once(ask: Function) -> bool:
                key = repr([ssh.stock_option(self, name) for name in SSH_ARGUMENTS])
                if key not in answers:
                    answers[key] = ask()
                return answers[key]
