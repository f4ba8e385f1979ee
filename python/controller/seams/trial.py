"""Runs a task through Ansible's own worker and executor, so that a guard can prove its effect.

No command leaves the process, and no module runs. It is only for a fork that ends afterwards.
"""

import contextlib
import dataclasses
import inspect
import io
import os
import re
import sys
from typing import Any

from ansible.executor import task_executor
from ansible.executor.process.worker import WorkerProcess
from ansible.inventory.host import Host
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader as plugin_loaders
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from ansible import constants, context

from .. import channel
from . import action, clients, connection, module, task_run, versions, worker_thread
from .connection import HostKind
from .output import Recorder
from .protocols import Result
from .seam import Function, Patch, expect

HOST = "playgate-trial.invalid"
# Enough for `copy` to find another file in its way.
ANSWER = {
    "stat": {"exists": True, "isdir": False, "isreg": True, "islnk": False, "checksum": ""},
    **{"state": "file", "size": 1, "content": "", "encoding": "base64"},
}


@dataclasses.dataclass
class Outcome:
    events: list[channel.Event]
    # What the action returned, after every handler.
    result: Result = dataclasses.field(default_factory=dict)
    has_acted: bool = False
    message: str = ""
    # Those that would have reached the host, or the controller's own shell.
    commands: list[str] = dataclasses.field(default_factory=list)

    def sent(self, event: str) -> list[dict[str, Any]]:
        return [fields for name, fields in self.events if name == event]


class _Queue(Recorder):
    def send_prompt(self, **_: Any) -> None:
        raise EOFError


class _Strategy(Recorder):
    def __init__(self) -> None:
        super().__init__([])
        self._results: list[Any] = []
        self._results_lock = contextlib.nullcontext()


def prepare() -> None:
    Display().set_queue(_Queue([]))
    # A project's own `ssh` plugin has been imported under the name of Ansible's.
    if connection.without_options("ssh").kind != HostKind.STOCK_SSH:
        del sys.modules["ansible.plugins.connection.ssh"]
        plugin_loaders.connection_loader._module_cache.clear()


def run(name: str, args: Any, by: str = "local", answer: Result | None = None, **keywords: Any) -> Outcome:
    """`name` is that of one of Ansible's own actions, and `answer` is playgate's to any question."""
    outside, inside = Patch("trial", "", ""), Patch("trial", "", "")
    outside.rank, inside.rank = -1, sys.maxsize

    @outside.around(action.RUN)
    def noted(act: Function, *args: Any) -> Any:
        outcome.has_acted = True
        outcome.result = act(*args)
        return outcome.result

    @outside.around(task_run.EXECUTE)
    def with_its_message(execute: Function, own: Any) -> Any:
        result = execute(own)
        outcome.message = str(result.get("msg") if isinstance(result, dict) else result.msg)
        return result

    @inside.around(module.RUN_MODULE)
    def answered(*_: Any) -> Result:
        return dict(ANSWER)

    def taken(_: Any, command: str, **__: Any) -> Any:
        outcome.commands.append(command)
        return 0, f"folder={constants.DEFAULT_LOCAL_TMP}\n".encode(), b""

    plugin = plugin_loaders.connection_loader.get(f"ansible.builtin.{by}", class_only=True)
    plugin.exec_command, plugin.put_file = taken, lambda *_: None
    safe = {"become": False, "no_log": False, "timeout": 0, "check_mode": False, "diff": True}
    with channel.diverted(**answer or {}) as events:
        outcome = Outcome(events)
        outside.install()
        inside.install()
        try:
            _work({f"ansible.builtin.{name}": args, **safe, **keywords}, f"ansible.builtin.{by}")
        finally:
            outside.remove()
            inside.remove()
    expect(outcome.has_acted, f"its trial task did not get to its action: {outcome.message}")
    return outcome


def _keywords(text: dict[str, Any], by: str) -> dict[str, Any]:
    """Of a worker, in any version."""
    loader, play = DataLoader(), Play()
    manager = VariableManager(loader=loader)
    given = {
        "task": Task.load(text, block=Block(play=play), variable_manager=manager, loader=loader),
        "task_vars": {"inventory_hostname": HOST, "ansible_connection": by, "ansible_check_mode": True},
        "host": Host(HOST),
        "play_context": PlayContext(play=play),
        **{"loader": loader, "variable_manager": manager, "shared_loader_obj": plugin_loaders},
        **{"final_q": _Queue([]), "worker_id": 0, "cliargs": context.CLIARGS, "stacktrace_dir": None},
    }
    for keywords in (given["task"], given["play_context"]):
        _without_templates(keywords)
    return given


def runs_in_a_thread() -> bool:
    """Whether a worker that is made for a thread gives its result, and leaves its task as it was."""
    text = {"ansible.builtin.debug": {"msg": versions.trusted("{{ 1 }}")}, "timeout": 0}
    given, strategy = _keywords(text, "ansible.builtin.local"), _Strategy()
    before = dict(vars(given["task"])), dict(vars(given["task"]._parent)), dict(given["task_vars"])
    work = worker_thread.Work(strategy, given)
    work.prepare()
    work.run()
    work.deliver_its_result()
    after = vars(given["task"]), vars(given["task"]._parent), given["task_vars"]
    return bool(len(strategy._results) == 1 and before == after)


def _work(text: dict[str, Any], by: str) -> None:
    given = _keywords(text, by)
    worker = WorkerProcess(
        **{name: given[name] for name in inspect.signature(WorkerProcess).parameters.keys() & given}
    )
    # It shares this process, and so leaves the session and the streams as they are.
    worker._new_stdin, worker._detach = io.StringIO(), lambda: None
    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
    worker.run()


def _without_templates(keywords: Any) -> None:
    """A default from `ansible.cfg` may use the inventory's variables, or a lookup."""
    for name in keywords.fattributes:
        if isinstance(value := getattr(keywords, name), str) and re.search("{[{%]", value):
            setattr(keywords, name, "trial")


def verbose_output(message: str) -> str:
    """What the worker would have the controller print of it, at a verbosity of 3."""
    calls: list[Any] = []
    screen = Display()
    screen.verbosity = 3
    screen.set_queue(Recorder(calls))
    screen.vvv(message, host=HOST)
    return str(calls)


def helper_command() -> list[str]:
    """The command with which Ansible would start the helper of a network connection."""
    inside, commands = Patch("trial", "", ""), []
    inside.rank = sys.maxsize

    @inside.around(clients.START_HELPER)
    def noted(_: Function, command: list[str], **__: Any) -> None:
        commands.extend(command)
        raise InterruptedError

    inside.install()
    # 2.16 first looks for the helper's file.
    constants.ANSIBLE_CONNECTION_PATH = constants.DEFAULT_LOCAL_TMP
    with (
        open(os.path.join(constants.DEFAULT_LOCAL_TMP, "ansible-connection"), "w"),
        contextlib.suppress(InterruptedError),
    ):
        task_executor.start_connection(PlayContext(), {}, "")
    return commands
