"""A connection to a host."""

import contextlib
import dataclasses
import enum
import hashlib
import os
import sys
from collections.abc import Callable
from typing import Any

from ansible.playbook.play_context import PlayContext
from ansible.plugins import connection as stock_plugins
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import become_loader, connection_loader

from ansible import constants

from . import plugins
from .protocols import Become, Output, Task, Variables
from .seam import Adapter, Around, Function, LateSeam, Seam, constructor
from .state import Plugin

BASE = "ansible.plugins.connection:ConnectionBase"
SSH = "ansible.plugins.connection.ssh:Connection"
# All that decides where Ansible's `ssh` command leads, and as whom.
IDENTIFYING = (
    *("host", "port", "remote_user", "ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args"),
    *("private_key_file", "private_key", "pkcs11_provider", "host_key_checking"),
)
_stock_option = ConnectionBase.get_option


class HostKind(enum.Enum):
    """How a host is reached, and so what playgate can do there."""

    # Ansible's own `ssh` plugin. Only such a host gets a resident.
    STOCK_SSH = enum.auto()
    # A project's plugin that builds on it, and may do more with a command than send it.
    OWN_SSH = enum.auto()
    # Mitogen, paramiko or libssh. A lock gets a login of its own there.
    OTHER_SSH = enum.auto()
    LOCAL = enum.auto()
    OTHER = enum.auto()

    @classmethod
    def of(cls, plugin: Any) -> "HostKind":
        if plugin.transport == "ssh" and hasattr(plugin, "_bare_run"):
            path = getattr(sys.modules.get(type(plugin).__module__), "__file__", "")
            return cls.STOCK_SSH if path == os.path.join(stock_plugins.__path__[0], "ssh.py") else cls.OWN_SSH
        if plugin.transport.endswith(("ssh", "paramiko")):
            return cls.OTHER_SSH
        return cls.LOCAL if plugin.transport == "local" else cls.OTHER

    @property
    def is_openssh(self) -> bool:
        """playgate can start its own programs over the same login."""
        return self in (HostKind.STOCK_SSH, HostKind.OWN_SSH)


@dataclasses.dataclass(frozen=True)
class Command:
    text: str
    data: Any
    sudoable: bool
    # As its action wrote it, before `become` and the shell.
    written: str | None = None
    # For a module that has another way to its host. It gets this command, and the stock way.
    send: Callable[["Command", Callable[[], Output]], Output] | None = None


class Connection(Plugin):
    def __init__(self, plugin: Any) -> None:
        super().__init__(plugin)
        self.kind = HostKind.of(plugin)
        # What an action has said of the command that is coming.
        self.coming: dict[str, Any] = {}
        # With the options that it was made from, which Ansible replaces as a whole.
        self._identity: tuple[Any, str] = None, ""

    @property
    def become(self) -> Become | None:
        become: Become | None = self.plugin.become
        return become

    @property
    def address(self) -> str:
        return str(self.option("host") or self.plugin._play_context.remote_addr)

    @property
    def shell_program(self) -> str:
        return str(self.plugin._play_context.executable)

    @property
    def has_a_posix_shell(self) -> bool:
        return getattr(self.plugin._shell, "SHELL_FAMILY", "") == "sh"

    @property
    def is_windows(self) -> bool:
        return bool(getattr(self.plugin._shell, "_IS_WINDOWS", False))

    @property
    def is_mitogen(self) -> bool:
        return any(base.__module__.startswith("ansible_mitogen") for base in type(self.plugin).__mro__)

    @property
    def has_stock_helpers(self) -> bool:
        """Its shell and `become` plugins."""
        helpers = filter(None, (self.plugin._shell, self.become))
        return all(plugins.is_stock(plugins.file_of(helper)) for helper in helpers)

    @property
    def place(self) -> list[str]:
        """Its host's address and port."""
        return [str(self.plugin._play_context.remote_addr), str(self.plugin._play_context.port)]

    @property
    def identity(self) -> str:
        """Equal for commands that may share a connection, be they ssh, sftp or scp."""
        if self._identity[0] is not self.plugin._options:
            self._identity = self.plugin._options, self._identify()
        return self._identity[1]

    def _identify(self) -> str:
        settings = [os.getcwd()]
        for option in IDENTIFYING:
            with contextlib.suppress(KeyError):  # Not every version has them all.
                settings.append(str(_stock_option(self.plugin, option)))
        return hashlib.sha256("\0".join(settings).encode(errors="replace")).hexdigest()[:16]

    def option(self, name: str) -> Any:
        return self.plugin.get_option(name)

    def set_option(self, name: str, value: Any) -> None:
        self.plugin.set_option(name, value)

    def stock_option(self, name: str) -> Any:
        """As the project has it, and None in a version of Ansible that has no such option."""
        return _stock_option(self.plugin, name) if self.plugin.has_option(name) else None

    def log_in(self) -> None:
        """Past every handler, and with all of Ansible's own passwords, retries and messages."""
        type(self.plugin).exec_command(self.plugin, "true", sudoable=False)

    def ssh_command(self, *options: str) -> list[str]:
        """Up to the host's name, and without sshpass."""
        program, self.plugin.host = self.option("ssh_executable"), self.address
        words = list(map(os.fsdecode, self.plugin._build_command(program, "ssh", *options, self.address)))
        return words[words.index(program) :]

    def as_another_user(self, become: Any, command: str) -> str:
        return str(become.build_become_command(command, self.plugin._shell))


def without_options(name: str) -> Connection:
    return Connection.of(connection_loader.get(name, PlayContext(), None))


def with_options(name: str, context: Any, variables: Variables, template: Function) -> Connection:
    """It has not logged in."""
    plugin = connection_loader.get(name, context, None)
    options = _options("connection", plugin, variables, template)
    plugin.set_options(task_keys={"remote_user": context.remote_user}, var_options=options)
    return Connection.of(plugin)


def way_to_root(task: Task, variables: Variables, template: Function) -> Become | None:
    """The host's own, whether or not this task uses it. None for a method that Ansible does not know."""
    if become := become_loader.get(template(variables.get("ansible_become_method") or task.become_method)):
        keywords = {"become_exe": task.become_exe, "become_flags": task.become_flags}
        become.set_options(
            task_keys={key: value for key, value in keywords.items() if value},
            var_options=_options("become", become, variables, template),
            direct={"become_user": "root"},
        )
    found: Become | None = become
    return found


def _options(kind: str, plugin: Any, variables: Variables, template: Function) -> dict[str, Any]:
    names = constants.config.get_plugin_vars(kind, plugin._load_name)
    return {name: template(variables[name]) for name in names if name in variables}


def _of_a_command(stock: Function, around: Around) -> Function:
    def last(connection: Connection, command: Command) -> Any:
        def stock_way() -> Any:
            return stock(connection.plugin, command.text, in_data=command.data, sudoable=command.sudoable)

        return command.send(command, stock_way) if command.send else stock_way()

    def exec_command(plugin: Any, cmd: str, in_data: Any = None, sudoable: bool = True) -> Any:
        connection = Connection.of(plugin)
        coming, connection.coming = connection.coming, {}
        return around(last)(connection, Command(cmd, in_data, sudoable, **coming))

    return exec_command


def _of_openssh(name: str, adapter: Adapter = Connection.adapter, is_optional: bool = False) -> LateSeam:
    def find(plugin: Any) -> Any:
        return plugin if Connection.of(plugin).kind.is_openssh else None

    return LateSeam(f"{SSH}.{name}", MAKE, adapter, find, is_optional=is_optional)


MAKE = constructor(BASE)
# A handler of all the rest gets the `Connection` first.
GET_OPTION = Seam(f"{BASE}.get_option", Connection.adapter)
SET_OPTIONS = Seam(f"{BASE}.set_options", Connection.adapter)
# A handler gets a `Command`.
EXEC_COMMAND = _of_openssh("exec_command", _of_a_command)
PUT_FILE = _of_openssh("put_file")
FETCH_FILE = _of_openssh("fetch_file")
# The ways by which a task reaches its host.
USES = (EXEC_COMMAND, PUT_FILE, FETCH_FILE)
RESET = _of_openssh("reset")
BUILD_SSH_COMMAND = _of_openssh("_build_command")
RUN_SSH = _of_openssh("_bare_run")
SEND_INPUT = _of_openssh("_send_initial_data")
EXAMINE_OUTPUT = _of_openssh("_examine_output")
WANTS_A_TERMINAL = _of_openssh("_is_tty_requested", is_optional=True)
