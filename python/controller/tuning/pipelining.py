"""Pipelining that changes no outcome: only where it is known to work, and given up where sudo refuses it."""

import dataclasses
import os
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from .. import given, notes
from ..seams import ansiballz, module, playbook
from ..seams import connection as connections
from ..seams.connection import Command, Connection, HostKind
from ..seams.seam import TUNING, Function, Patch

PATCH = Patch(
    "pipelining",
    TUNING,
    "Sends a module on ssh's input, except where sudo refuses that",
    lambda: given.orders.tuning.pipelining,
)
OWN_SETTINGS = {"ansible_pipelining", "ansible_ssh_pipelining"}
# Without pipelining, a module has a terminal, which hangs up on it when ssh ends. This fork does the same.
HANG_UP = b"""
def _playgate_hang_up():
    import fcntl, os, select, signal
    parent, (gone, here) = os.getpid(), os.pipe()
    fcntl.fcntl(here, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    if os.fork():
        return os.close(gone)
    try:
        os.close(here)
        events, ready = select.poll(), {}
        events.register(1, 0)
        events.register(gone, select.POLLIN)
        while not ready and os.getppid() == parent:
            ready = dict(events.poll(200))
        if 1 in ready and gone not in ready:
            os.killpg(0, signal.SIGHUP)
    finally:
        os._exit(0)
_playgate_hang_up()
"""


@dataclasses.dataclass
class Pipelining:
    """Of one connection."""

    # The project itself would not pipeline.
    is_ours: bool = False
    # The latest command had input, which never left.
    is_unsent: bool = False
    # For each line that held what `become` prints on success, whether the command itself printed it.
    successes: list[bool] = dataclasses.field(default_factory=list)


@PATCH.around(connections.SET_OPTIONS)
def where_safe(
    set_options: Function,
    connection: Connection,
    task_keys: Any = None,
    var_options: Any = None,
    direct: Any = None,
) -> None:
    set_options(connection, task_keys=task_keys, var_options=var_options, direct=direct)
    own = connection.state(Pipelining)
    own.is_ours = not OWN_SETTINGS & set(var_options or ()) and _is_safe(connection)
    if own.is_ours:
        connection.set_option("pipelining", True)


@PATCH.around(module.RUN_MODULE)
def or_copied(execute: Function, call: module.ModuleCall) -> Any:
    connection = call.action.connection
    own = connection.state(Pipelining)
    if not (own.is_ours and connection.become):
        return execute(call)
    own.is_unsent = False
    try:
        result = execute(call)
        if not own.is_unsent:
            return result
    except AnsibleError as error:
        # A second try with a wrong password would count against the account.
        final = isinstance(error, AnsibleConnectionFailure) or connection.become.get_option("become_pass")
        if final or not own.is_unsent:
            raise
    # sudo wants a terminal, or allows only certain commands. The module never left, so it has not run.
    with open(_refusal(connection), "w"):
        own.is_ours = False
    connection.set_option("pipelining", False)
    return execute(call)


def _is_safe(connection: Connection) -> bool:
    become = connection.become
    if not connection.kind.is_openssh:
        return connection.kind == HostKind.LOCAL and connection.plugin.has_pipelining and not become
    return not become or (become.name == "sudo" and not os.path.exists(_refusal(connection)))


def _refusal(connection: Connection) -> str:
    return notes.path("refused", connection.identity)


@PATCH.around(connections.BUILD_SSH_COMMAND)
def without_a_terminal(
    build: Function, connection: Connection, binary: Any, subsystem: str, *rest: Any
) -> Any:
    own = connection.state(Pipelining)
    # Whatever the project's ssh config asks for: on a terminal, the input would never end.
    if subsystem == "ssh" and own.is_ours and own.is_unsent:
        rest = ("-T", *rest)
    return build(connection, binary, subsystem, *rest)


@PATCH.around(connections.EXEC_COMMAND)
def noting_input(run: Function, connection: Connection, command: Command) -> Any:
    own = connection.state(Pipelining)
    own.is_unsent, own.successes = bool(command.data), []
    if command.data and own.is_ours and not playbook.option("check"):
        command = dataclasses.replace(command, data=ansiballz.with_prologue(command.data, HANG_UP))
    code, out, err = run(connection, command)
    # A refusal by sudo quotes the command, and Ansible takes the word in that for success.
    if command.data and code == 1 and not out.strip() and own.successes and not any(own.successes):
        own.is_unsent = True
    return code, out, err


@PATCH.around(connections.EXAMINE_OUTPUT)
def noting_success(
    examine: Function, connection: Connection, source: str, state: str, chunk: bytes, sudoable: bool
) -> Any:
    if connection.become:
        word = str(connection.become.success).encode()
        connection.state(Pipelining).successes += [
            line.rstrip().endswith(word) for line in chunk.splitlines() if word in line
        ]
    return examine(connection, source, state, chunk, sudoable)


@PATCH.around(connections.SEND_INPUT)
def noting_delivery(send: Function, connection: Connection, *args: Any) -> None:
    connection.state(Pipelining).is_unsent = False
    send(connection, *args)
