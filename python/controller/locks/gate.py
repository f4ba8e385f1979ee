"""Lets no task onto a host over SSH until playgate has said that the run holds the host's lock."""

import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from .. import channel, given, results
from ..seams import action as actions
from ..seams import connection as connections
from ..seams import output, playbook, progress, task_run, templating, trial
from ..seams.action import Action
from ..seams.connection import Connection, HostKind
from ..seams.protocols import Variables
from ..seams.seam import REACH, Function, Patch, expect
from ..seams.task_run import TaskRun
from . import logins, owed_handlers

PATCH = Patch(
    "locks",
    REACH,
    "Lets a task onto a host only under its lock, and notifies the handlers that it is owed",
    lambda: given.orders.locks,
)
PATCH.around(progress.BEGIN_PLAY)(progress.note_play)
# For so long, one answer serves all the commands of a task.
TRUSTED_SECONDS = 1


class Gate:
    """For one execution of a task."""

    def __init__(self, run: TaskRun, locks: given.Locks) -> None:
        self.run, self.locks, self.opened_at = run, locks, -float("inf")

    @property
    def host(self) -> str:
        return str(self.run.task.delegate_to or self.run.host)

    @property
    def is_open(self) -> bool:
        # A plan takes no lock, and asks only to learn what the host is owed.
        is_known = playbook.option("check") and owed_handlers.was_asked_about(self.host)
        return is_known or time.monotonic() - self.opened_at < TRUSTED_SECONDS

    def variables(self) -> tuple[Variables, Function]:
        own = self.run.variables
        if self.run.task.delegate_to:
            own = own.get("ansible_delegated_vars", {}).get(self.host, own)
        return own, templating.evaluator(self.run.loader, own)

    def open(self, connection: Connection, is_the_tasks: bool) -> None:
        task, told = self.run.task, ""
        request = {
            "host": self.host,
            "identity": connection.identity,
            "has_python": results.action(task) not in ("raw", "script"),
            "owes": None if task.delegate_to else owed_handlers.owes_at_most(task),
        }
        while (answer := channel.ask(self.locks.answers, "wants_lock", **request))["verdict"] != "go":
            request.pop("login", None)
            if answer["verdict"] == "log_in":
                request["login"] = self._login(connection, is_the_tasks)
            elif answer["verdict"] == "wait":
                if told != (told := answer["text"]):
                    output.screen().display(told, color="yellow")
                time.sleep(1)
            else:
                raise (AnsibleError if answer["verdict"] == "stop" else AnsibleConnectionFailure)(
                    answer["text"]
                )
        owed_handlers.learn(self.host, answer["owed"])
        self.opened_at = time.monotonic()

    def _login(self, connection: Connection, is_the_tasks: bool) -> dict[str, Any]:
        if is_the_tasks:
            connection.log_in()
        return {
            **logins.describe(connection, *self.variables()),
            "password": str(connection.option("password") or "") or None,
            "is_proven": is_the_tasks,
        }


@PATCH.sets_up
def resume() -> None:
    owed_handlers.resume(given.orders.locks.owed if given.orders.locks else {})


@PATCH.around(task_run.EXECUTE)
def with_a_gate(execute: Function, run: TaskRun) -> Any:
    if given.orders.locks:
        run.keep(Gate(run, given.orders.locks))
    return execute(run)


@PATCH.around(*connections.USES)
def before_a_command(send: Function, connection: Connection, *args: Any, **kwargs: Any) -> Any:
    gate = task_run.scope().find(Gate)
    if gate and not gate.is_open and connection.has_a_posix_shell:
        gate.open(connection, is_the_tasks=True)
    return send(connection, *args, **kwargs)


@PATCH.around(actions.RUN)
def before_an_action(act: Function, run: TaskRun, action: Action) -> Any:
    """For Mitogen, paramiko, libssh and rsync, whose commands go another way."""
    gate, kind, name = run.find(Gate), action.connection.kind, results.action(run.task)
    goes_another_way = kind == HostKind.OTHER_SSH or (name == "synchronize" and kind.is_openssh)
    if gate and goes_another_way and name not in results.ON_THE_CONTROLLER and not gate.is_open:
        gate.open(action.by_openssh(*gate.variables()), is_the_tasks=False)
    return act(run, action)


@PATCH.proves
def a_refused_task_sends_nothing() -> None:
    outcome = trial.run("raw", "true", by="ssh", answer={"verdict": "stop", "text": ""})
    expect(
        outcome.sent("wants_lock") and not outcome.commands,
        "a task went to its host without asking for the lock",
    )
