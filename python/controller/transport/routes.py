"""Sends what the `ssh` connection is asked to do to a resident, where that does exactly the same.

Everything else goes the stock way. A module does so only if no resident can have run it.
"""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ansible import constants

from .. import channel, given, notes
from ..seams import connection as connections
from ..seams import module, output, playbook, shell_commands, task_run
from ..seams.action import Action
from ..seams.connection import Command, Connection, HostKind
from ..seams.module import ModuleCall, Script
from ..seams.protocols import Output
from ..seams.seam import TUNING, Function, Patch
from ..seams.task_run import TaskRun
from ..tuning.pipelining import Pipelining
from . import interpreters, masters, payloads, residents, sessions
from .resident import Declined, Killed, Lost, Resident, Stale

PATCH = Patch(
    "resident_python",
    TUNING,
    "Sends modules, files and temporary folders to a Python that stays on the host",
    lambda: given.orders.tuning.resident_python and not constants.DEFAULT_KEEP_REMOTE_FILES,
)
PATCH.needs = module.FOR_SENDING
# A project that sets one of these has chosen how its files travel.
STOCK_TRANSFER = {
    "ssh_transfer_method": "smart",
    "scp_if_ssh": "smart",
    "sftp_executable": "sftp",
    "sftp_extra_args": "",
}
UNUSUAL = "a module, its interpreter or its `environment` has an unusual form"
# What ssh says before it logs in anew, because sshd's `MaxSessions` is reached.
CROWDED = re.compile(
    rb"(?m)^(mux_client_request_session: session request failed|ControlSocket .* exists).*\n"
)


@PATCH.sets_up
def start_the_pool() -> None:
    sessions.prepare()


def _tell(refusal: str | None) -> None:
    channel.emit("resident", host=own.host if (own := task_run.current()) else "", refusal=refusal)


def _can_have_one(connection: Connection) -> bool:
    return (
        connection.kind == HostKind.STOCK_SSH
        and connection.has_a_posix_shell
        and task_run.current() is not None
    )


def _obstacle(action: Action) -> str | None:
    """Why no module of this task can go to a resident."""
    become = action.connection.become
    if not action.is_pipelined:
        return "its modules are not pipelined, as with `su`, a terminal or the project's own setting"
    if become and become.name != "sudo":
        return f"it becomes through `{become.name}`"
    if action.becomes_unprivileged and not playbook.option("check"):
        # `usermod` and `userdel` refuse an account that has a process.
        return "an apply keeps no process of an unprivileged `become_user`"
    return residents.refusal(action.connection.identity) or None


@PATCH.around(task_run.EXECUTE)
def holding_its_residents(execute: Function, run: TaskRun) -> Any:
    try:
        return execute(run)
    finally:
        with contextlib.suppress(Lost):
            residents.release_all()


@PATCH.around(module.RUN_MODULE)
def by_a_resident(execute: Function, call: ModuleCall) -> Any:
    if not _can_have_one(call.action.connection):
        return execute(call)
    if obstacle := _obstacle(call.action):
        _tell(obstacle)
        return execute(call)
    return execute(dataclasses.replace(call, send=functools.partial(_send, call.action.connection)))


def _send(connection: Connection, script: Script, command: Command, stock: Callable[[], Output]) -> Output:
    def with_its_zip(resident: Resident, environment: list[bytes], on_terminal: bool) -> Output:
        if not (payload := payloads.split(script.module_file, script.source)):
            raise Declined(UNUSUAL)
        return resident.run(payload, environment, module.is_builtin(script.module_file), on_terminal)

    try:
        return run(connection, script, command, with_its_zip)
    except Declined as why:
        _tell(str(why))
    except Lost:
        retried: Output = again(connection, stock)
        return retried
    return stock()


def run(connection: Connection, script: Script, command: Command, send: Function) -> Output:
    """`send` gets the resident, the module's variables, and whether it would have had a terminal."""
    interpreter, pipelining = interpreters.of(script.python, script.environment), connection.state(Pipelining)
    if not interpreter:
        raise Declined(UNUSUAL)
    become = connection.become
    become = become if become and become.success and become.success in command.text else None
    output.screen().vvv(f"RESIDENT PYTHON: {interpreter.python}", host=connection.address)
    # A resident that is new cannot be stale, unless the host keeps changing.
    for _ in range(3):
        resident = residents.get(connection, interpreter, become)
        is_first = not resident.state["modules"]
        try:
            said: Output = send(resident, list(interpreter.environment), pipelining.is_ours)
        except Stale:
            resident.retire()
            continue
        except Killed as killed:  # By the task, as a rule, which would have killed a stock module too.
            said = killed.args[0], b"", b"The module's Python was killed."
        pipelining.is_unsent = False
        if is_first:
            _tell(None)
        return said
    raise Declined("its accounts, libraries or /etc kept changing")


def again(connection: Connection, stock: Function) -> Any:
    """The stock way, with those of the project's `retries` that are left."""
    if not (retries := int(connection.option("reconnection_retries"))):
        raise AnsibleConnectionFailure(
            "Failed to connect to the host via ssh: the connection closed while a module was running"
        ) from None
    connection.set_option("reconnection_retries", retries - 1)
    try:
        return stock()
    finally:
        connection.set_option("reconnection_retries", retries)


@PATCH.around(connections.EXEC_COMMAND)
def without_a_shell(stock: Function, connection: Connection, command: Command) -> Any:
    is_plain = command.written and not (command.data or command.sudoable) and _can_have_one(connection)
    if is_plain and (known := shell_commands.recognise(command.written or "")):
        with contextlib.suppress(Declined, Lost):
            return 0, residents.for_files(connection).do(*known), b""
    return stock(connection, command)


def _transfers(connection: Connection, remote: str) -> bool:
    own = (connection.stock_option(name) not in (None, stock) for name, stock in STOCK_TRANSFER.items())
    return _can_have_one(connection) and os.path.isabs(remote) and not any(own)


@PATCH.around(connections.PUT_FILE)
def put_without_sftp(stock: Function, connection: Connection, in_path: str, out_path: str) -> Any:
    with contextlib.suppress(Declined, Lost, OSError):
        if _transfers(connection, out_path):
            residents.for_files(connection).put(in_path, os.fsencode(out_path))
            return 0, b"", b""
    return stock(connection, in_path, out_path)


@PATCH.around(connections.FETCH_FILE)
def fetch_without_sftp(stock: Function, connection: Connection, in_path: str, out_path: str) -> Any:
    with contextlib.suppress(Declined, Lost, OSError):
        if _transfers(connection, in_path):
            residents.for_files(connection).fetch(os.fsencode(in_path), out_path)
            return 0, b"", b""
    return stock(connection, in_path, out_path)


@PATCH.around(connections.RESET)
def ending_its_residents(reset: Function, connection: Connection) -> None:
    reset(connection)
    residents.release_all()
    sessions.sweep()


@PATCH.around(connections.RUN_SSH)
def making_room(start: Function, connection: Connection, *args: Any, **kwargs: Any) -> Any:
    code, out, err = start(connection, *args, **kwargs)
    if (
        CROWDED.search(err)
        and b"refused" in err
        and notes.read(residents.PYTHONS, identity := connection.identity)
    ):
        _tell(str(residents.refuse(identity, "its sshd allows too few sessions on a connection")))
        residents.release_all()
        sessions.sweep(masters.socket(identity))
        err = CROWDED.sub(b"", err)
    return code, out, err
