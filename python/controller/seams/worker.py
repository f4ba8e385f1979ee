"""How the controller starts a worker for each task on each host, and waits for it."""

import contextlib
import importlib
import time
from typing import Any

import jinja2.lexer
from ansible.plugins import loader

from .protocols import Task
from .seam import Around, Function, Seam, module_with

# What nearly every worker would otherwise import for itself. Not every version has them all.
MODULES = (
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
)
# The actions that a worker loads on top of its task's own.
HELPERS = {"template": "copy", "shell": "command"}


def load_shared_code() -> None:
    for module in MODULES:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    for trim in (True, False):
        jinja2.lexer.get_lexer(jinja2.Environment(trim_blocks=trim, keep_trailing_newline=not trim))
        jinja2.lexer.get_lexer(jinja2.Environment(trim_blocks=trim, keep_trailing_newline=trim))


def load_plugins(task: Task) -> None:
    """Through Ansible's loaders and no sooner than needed, since a role may bring its own of a name."""
    helper = HELPERS.get(task.action.rpartition(".")[2], "normal")
    loader.action_loader.get(f"ansible.legacy.{helper}", class_only=True)
    loader.shell_loader.get("sh", class_only=True)
    for name in ("ansible.legacy.stat", "ansible.legacy.file", "ansible.legacy.setup"):
        loader.module_loader.find_plugin_with_context(name, ".py")
    if task.loop_with:
        loader.lookup_loader.get(task.loop_with, class_only=True)


def _of_its_task(stock: Function, around: Around) -> Function:
    return lambda worker: around(lambda _: stock(worker))(worker._task)


def _of_parsing(_: Any, around: Around) -> Function:
    return around(compile)


QUEUE_TASK = Seam("ansible.plugins.strategy:StrategyBase._queue_task")
# Just before the fork. A handler gets the task.
START = Seam("ansible.executor.process.worker:WorkerProcess.start", _of_its_task)
SLEEP = Seam("ansible.plugins.strategy:time", lambda _, around: module_with(time, sleep=around(time.sleep)))
SEND_CALLBACK = Seam("ansible.executor.task_queue_manager:FinalQueue.send_callback")
# Python's `compile`, with which Ansible parses each file of a module to find its imports.
PARSE_MODULE = Seam("ansible.executor.module_common:compile", _of_parsing, is_optional=True)
# Each `ssh` connection makes a parser, which searches the disk for translations of its help.
TRANSLATE_HELP = Seam("argparse:_")
