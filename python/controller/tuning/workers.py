"""Takes wasted work off Ansible's controller. Nothing here changes what a task does."""

import contextlib
import gc
import importlib
import time
import types
from typing import Any

import jinja2.lexer
from ansible.executor.process.worker import WorkerProcess
from ansible.plugins import loader, strategy

from .. import results
from ..seams.patching import Function, wrap

# What nearly every worker would otherwise import for itself. Not every version has them all.
MODULES = (
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
)
# The actions that a worker loads on top of its task's own.
HELPERS = {"template": "copy", "shell": "command"}


def poll_every(seconds: float) -> None:
    """While it waits for a worker, the controller wakes up to 10,000 times a second."""
    patient = types.SimpleNamespace(**vars(time))
    patient.sleep = lambda asked: time.sleep(max(asked, seconds))
    strategy.time = patient


def warm_workers() -> None:
    """Ansible forks a worker for each task on each host. What is done before the fork is done once."""
    for module in MODULES:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    for trim in (True, False):
        jinja2.lexer.get_lexer(jinja2.Environment(trim_blocks=trim, keep_trailing_newline=not trim))
        jinja2.lexer.get_lexer(jinja2.Environment(trim_blocks=trim, keep_trailing_newline=trim))
    warmed: set[str] = set()

    @wrap(WorkerProcess, "start")
    def warm(start: Function, self: Any) -> None:
        with contextlib.suppress(Exception):
            if self._task._uuid not in warmed:
                warmed.add(self._task._uuid)
                _load_plugins(self._task)
        start(self)

    @wrap(WorkerProcess, "run")
    def without_old_garbage(run: Function, self: Any) -> None:
        # A collection would touch, and so copy, every page that the worker shares with us.
        gc.freeze()
        run(self)


def _load_plugins(task: Any) -> None:
    """Through Ansible's loaders and no sooner than needed, since a role may bring its own of a name."""
    helper = HELPERS.get(results.action(task), "normal")
    loader.action_loader.get(f"ansible.legacy.{helper}", class_only=True)
    loader.shell_loader.get("sh", class_only=True)
    for name in ("ansible.legacy.stat", "ansible.legacy.file", "ansible.legacy.setup"):
        loader.module_loader.find_plugin_with_context(name, ".py")
    if task.loop_with:
        loader.lookup_loader.get(task.loop_with, class_only=True)
