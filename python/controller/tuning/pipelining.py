"""Pipelining that changes no outcome: only where it is known to work, and given up where sudo refuses it."""

import os
import re
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase

from ansible import context

from .. import notes
from ..host_keys import ssh
from ..seams.patching import Function, wrap

OWN_SETTINGS = {"ansible_pipelining", "ansible_ssh_pipelining"}
MAIN = re.compile(rb"""(?m)^if __name__ == ['"]__main__['"]:$""")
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


def install() -> None:
    @wrap(ConnectionBase, "set_options")
    def pipelined(
        set_options: Function, self: Any, task_keys: Any = None, var_options: Any = None, direct: Any = None
    ) -> None:
        set_options(self, task_keys=task_keys, var_options=var_options, direct=direct)
        if ssh.is_openssh(self) and not hasattr(self, "playgate_pipelines"):
            _watch(self)
        self.playgate_pipelines = not OWN_SETTINGS & set(var_options or ()) and _is_safe(self)
        if self.playgate_pipelines:
            self.set_option("pipelining", True)

    @wrap(ActionBase, "_execute_module")
    def or_copied(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        connection = self._connection
        if not (getattr(connection, "playgate_pipelines", False) and connection.become):
            return execute(self, *args, **kwargs)
        connection.playgate_unsent = False
        try:
            result = execute(self, *args, **kwargs)
            if not connection.playgate_unsent:
                return result
        except AnsibleError as error:
            # A second try with a wrong password would count against the account.
            final = isinstance(error, AnsibleConnectionFailure) or connection.become.get_option("become_pass")
            if final or not connection.playgate_unsent:
                raise
        # sudo wants a terminal, or allows only certain commands. The module never left, so it has not run.
        with open(_refusal(connection), "w"):
            connection.playgate_pipelines = False
        connection.set_option("pipelining", False)
        return execute(self, *args, **kwargs)


def is_ours(connection: Any) -> bool:
    """The project itself would not pipeline."""
    return bool(getattr(connection, "playgate_pipelines", False))


def note_delivery(connection: Any) -> None:
    connection.playgate_unsent = False


def _is_safe(connection: Any) -> bool:
    if not ssh.is_openssh(connection):
        return connection.transport == "local" and connection.has_pipelining and not connection.become
    become = connection.become
    return not become or (become.name == "sudo" and not os.path.exists(_refusal(connection)))


def _refusal(connection: Any) -> str:
    return notes.path("refused", ssh.identity(connection))


def _watch(connection: Any) -> None:
    # For each line that held `become`'s marker, whether the command itself printed it.
    markers: list[bool] = []

    @wrap(connection, "_build_command")
    def without_terminal(build: Function, binary: Any, subsystem: str, *rest: Any) -> Any:
        # Whatever the project's ssh config asks for: on a terminal, the input would never end.
        if subsystem == "ssh" and connection.playgate_pipelines and connection.playgate_unsent:
            rest = ("-T", *rest)
        return build(binary, subsystem, *rest)

    @wrap(connection, "exec_command")
    def noting_input(run: Function, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> Any:
        connection.playgate_unsent = bool(in_data)
        markers.clear()
        if in_data and is_ours(connection) and not context.CLIARGS["check"]:
            in_data = MAIN.sub(lambda main: HANG_UP + main[0], in_data, count=1)
        code, out, err = run(cmd, in_data=in_data, sudoable=sudoable)
        # A refusal by sudo quotes the command, and Ansible takes the marker in that for success.
        if in_data and code == 1 and not out.strip() and markers and not any(markers):
            connection.playgate_unsent = True
        return code, out, err

    @wrap(connection, "_examine_output")
    def noting_markers(examine: Function, source: str, state: str, chunk: bytes, sudoable: bool) -> Any:
        marker = str(connection.become.success).encode()
        markers.extend(line.rstrip().endswith(marker) for line in chunk.splitlines() if marker in line)
        return examine(source, state, chunk, sudoable)

    @wrap(connection, "_send_initial_data")
    def noting_delivery(send: Function, pipe: Any, data: bytes, process: Any) -> None:
        note_delivery(connection)
        send(pipe, data, process)

    connection.playgate_unsent = False
