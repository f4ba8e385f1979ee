"""Sends what the `ssh` connection is asked to do to a resident, where that does exactly the same.

Everything else goes the stock way. A module does so only if no resident can have run it.
"""

import contextlib
import os
import re
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from ansible import constants, context, modules

from .. import channel, notes
from ..host_keys import ssh
from ..seams.patching import Function, wrap
from ..tuning import pipelining
from . import commands, masters, payloads, residents, sessions, shell_commands
from .resident import Declined, Killed, Lost, Stale

Output = tuple[int, bytes, bytes]
BUILTIN = os.path.dirname(modules.__file__)
# A project that sets one of these has chosen how its files travel.
STOCK_TRANSFER = {
    "ssh_transfer_method": "smart",
    "scp_if_ssh": "smart",
    "sftp_executable": "sftp",
    "sftp_extra_args": "",
}
# What ssh says before it logs in anew, because sshd's `MaxSessions` is reached.
CROWDED = re.compile(
    rb"(?m)^(mux_client_request_session: session request failed|ControlSocket .* exists).*\n"
)

_host = ""


def _tell(refusal: str | None) -> None:
    channel.emit("resident", host=_host, refusal=refusal)


def _obstacle(action: Any) -> str | None:
    """Why no module of this task can go to a resident."""
    connection = action._connection
    if not action._is_pipelining_enabled("new"):
        return "its modules are not pipelined, as with `su`, a terminal or the project's own setting"
    if connection.become and connection.become.name != "sudo":
        return f"it becomes through `{connection.become.name}`"
    if action._is_become_unprivileged() and not context.CLIARGS["check"]:
        # `usermod` and `userdel` refuse an account that has a process.
        return "an apply keeps no process of an unprivileged `become_user`"
    return residents.refusal(ssh.identity(connection)) or None


class Route:
    """One connection, and what its action has said of the command that is coming."""

    def __init__(self, connection: Any) -> None:
        self.connection, self.stock_command = connection, connection.exec_command
        self.action: Any = None
        # As the action wrote it, before `become` and the shell.
        self.command: str | None = None
        # The file of the module that a resident may run next.
        self.module: str | None = None
        for name in ("exec_command", "put_file", "fetch_file", "reset", "_bare_run"):
            wrap(connection, name)(getattr(self, name))

    def _log_in(self) -> None:
        self.stock_command("true", sudoable=False)

    def exec_command(self, stock: Function, cmd: str, in_data: Any = None, sudoable: bool = True) -> Any:
        written, self.command = self.command, None
        if written and in_data and (module := self.module):
            self.module = None
            try:
                return self._run_module(module, written, cmd, in_data)
            except Declined as why:
                _tell(str(why))
            except Lost:
                return self._again(lambda: stock(cmd, in_data=in_data, sudoable=sudoable))
        elif written and not (in_data or sudoable) and (chore := shell_commands.recognise(written)):
            with contextlib.suppress(Declined, Lost):
                return 0, chore(residents.for_files(self.action, self._log_in)), b""
        return stock(cmd, in_data=in_data, sudoable=sudoable)

    def _again(self, stock: Function) -> Any:
        """With those of the project's `retries` that are left."""
        connection = self.connection
        if not (retries := int(connection.get_option("reconnection_retries"))):
            raise AnsibleConnectionFailure(
                "Failed to connect to the host via ssh: the connection closed while a module was running"
            ) from None
        connection.set_option("reconnection_retries", retries - 1)
        try:
            return stock()
        finally:
            connection.set_option("reconnection_retries", retries)

    def _run_module(self, module: str, written: str, whole: str, script: bytes) -> Output:
        connection, is_builtin = self.connection, os.path.dirname(module) == BUILTIN
        command, payload = commands.read(written), payloads.split(module, script)
        if not (command and payload):
            raise Declined("a module, its interpreter or its `environment` has an unusual form")
        become = connection.become
        become = become if become and become.success and become.success in whole else None
        Display().vvv(f"RESIDENT PYTHON: {command.python}", host=connection.get_option("host"))
        # A resident that is new cannot be stale, unless the host keeps changing.
        for _ in range(3):
            resident = residents.get(self.action, ssh.identity(connection), command, become, self._log_in)
            is_first = not resident.state["modules"]
            try:
                output = resident.run(
                    payload, list(command.environment), is_builtin, pipelining.is_ours(connection)
                )
            except Stale:
                resident.retire()
                continue
            except Killed as killed:  # By the task, as a rule, which would have killed a stock module too.
                output = killed.args[0], b"", b"The module's Python was killed."
            pipelining.note_delivery(connection)
            if is_first:
                _tell(None)
            return output
        raise Declined("its accounts, libraries or /etc kept changing")

    def _transfers(self, remote: str) -> bool:
        own = (
            ssh.stock_option(self.connection, name) not in (None, stock)
            for name, stock in STOCK_TRANSFER.items()
        )
        return bool(self.action) and os.path.isabs(remote) and not any(own)

    def put_file(self, stock: Function, in_path: str, out_path: str) -> Any:
        with contextlib.suppress(Declined, Lost, OSError):
            if self._transfers(out_path):
                residents.for_files(self.action, self._log_in).put(in_path, os.fsencode(out_path))
                return 0, b"", b""
        return stock(in_path, out_path)

    def fetch_file(self, stock: Function, in_path: str, out_path: str) -> Any:
        with contextlib.suppress(Declined, Lost, OSError):
            if self._transfers(in_path):
                residents.for_files(self.action, self._log_in).fetch(os.fsencode(in_path), out_path)
                return 0, b"", b""
        return stock(in_path, out_path)

    def reset(self, stock: Function) -> None:
        stock()
        residents.release_all()
        sessions.sweep()

    def _bare_run(self, stock: Function, *args: Any, **kwargs: Any) -> Any:
        code, out, err = stock(*args, **kwargs)
        identity = ssh.identity(self.connection)
        if CROWDED.search(err) and b"refused" in err and notes.read(residents.PYTHONS, identity):
            _tell(str(residents.refuse(identity, "its sshd allows too few sessions on a connection")))
            residents.release_all()
            sessions.sweep(masters.socket(identity))
            err = CROWDED.sub(b"", err)
        return code, out, err


def _route(action: Any) -> Route | None:
    route: Route | None = getattr(action._connection, "playgate_route", None)
    if route is None or getattr(action._connection._shell, "SHELL_FAMILY", "") != "sh":
        return None
    route.action = action
    return route


def install() -> None:
    if constants.DEFAULT_KEEP_REMOTE_FILES:
        return
    sessions.prepare()

    @wrap(ConnectionBase, "__init__")
    def routed(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        if ssh.is_stock(self):
            self.playgate_route = Route(self)

    @wrap(TaskExecutor, "_execute")
    def holding(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        global _host
        _host = self._host.name
        try:
            return execute(self, *args, **kwargs)
        finally:
            with contextlib.suppress(Lost):
                residents.release_all()

    @wrap(ActionBase, "_configure_module")
    def expected(configure: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        route = _route(self)
        obstacle = route and _obstacle(self)
        if obstacle:
            _tell(obstacle)
        self.playgate_resides = bool(route and not obstacle)
        built = configure(self, *args, **kwargs)
        if route:
            route.module = None if obstacle else built[-1]
        return built

    @wrap(ActionBase, "_low_level_execute_command")
    def as_written(execute: Function, self: Any, cmd: str, *args: Any, **kwargs: Any) -> Any:
        if route := _route(self):
            route.command = None if kwargs.get("executable") or kwargs.get("chdir") else cmd
        return execute(self, cmd, *args, **kwargs)
