"""Sends SSH connections through playgate's wrapper, whatever the inventory sets."""

import contextlib
import hashlib
import os
import shlex
import subprocess
import sys
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.playbook.play_context import PlayContext
from ansible.plugins import connection as connection_package
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import connection_loader

from ..seams.patching import Function, wrap

# All that decides where Ansible's `ssh` command leads, and as whom.
IDENTIFYING = (
    "host",
    "port",
    "remote_user",
    "ssh_executable",
    "ssh_args",
    "ssh_common_args",
    "ssh_extra_args",
    "private_key_file",
    "private_key",
    "pkcs11_provider",
    "host_key_checking",
)
# The methods by which a connection reaches its host.
USES = ("exec_command", "put_file", "fetch_file")
# The plan's own login, which wins over the project's.
LOGIN = "PLAYGATE_SSH_USER"

_stock_option = ConnectionBase.get_option


def install(wrappers: str) -> None:
    @wrap(ConnectionBase, "get_option")
    def routed(get_option: Function, self: Any, option: str, *args: Any, **kwargs: Any) -> Any:
        value = get_option(self, option, *args, **kwargs)
        if option == "remote_user" and (is_openssh(self) or self.transport.endswith(("ssh", "paramiko"))):
            # The wrapper imposes it on ssh. Ansible must know too, or it would skip `become` for root.
            return os.environ.get(LOGIN) or value
        if option == "ssh_executable":
            return _wrapper_for(wrappers, value or "ssh")
        if option in ("sftp_extra_args", "scp_extra_args"):
            return _through_wrapper(wrappers, value or "")
        if option == "ssh_args" and _is_mitogen(self):
            # Mitogen keeps its own connection, and could not log in anew through a master.
            return f"-o ControlPath=none {value or ''}"
        if option == "ssh_common_args" and is_openssh(self):
            # An option that does nothing, and that sftp and scp hand on to the wrapper.
            return f"{value or ''} -o SendEnv=PLAYGATE_CONNECTION_{identity(self)}"
        return value


def ask_for_the_program() -> None:
    connection = connection_loader.get("ssh", PlayContext(), None)
    # A project's own plugin of that name may not start ssh at all.
    option = "ssh_executable"
    if connection.has_option(option) and connection.get_option(option) == _stock_option(connection, option):
        raise LookupError("the ssh connection no longer reads its options through get_option")


def is_in_use() -> bool:
    return is_openssh(connection_loader.get("ssh", class_only=True))


def let_it_say_why() -> None:
    @wrap(ConnectionBase, "__init__")
    def patient(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        if is_openssh(self):
            wrap(self, "_send_initial_data")(_let_ssh_say_why)


def _let_ssh_say_why(send: Function, pipe: Any, data: bytes, process: Any) -> None:
    """With pipelining, Ansible gives a failing ssh a millisecond to end, and then reports a broken pipe."""
    try:
        send(pipe, data, process)
    except AnsibleConnectionFailure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        if not process.returncode:
            raise


def is_openssh(connection: Any) -> bool:
    """Ansible's own `ssh` connection, or a project's that builds on it."""
    return connection.transport == "ssh" and hasattr(connection, "_bare_run")


def is_stock(connection: Any) -> bool:
    """A project's own plugin may do more with a command than send it."""
    path = getattr(sys.modules.get(type(connection).__module__), "__file__", "")
    return path == os.path.join(os.path.dirname(connection_package.__file__), "ssh.py")


def stock_option(connection: Any, option: str) -> Any:
    """As the project has it, and None in a version of Ansible that has no such option."""
    return _stock_option(connection, option) if connection.has_option(option) else None


def _is_mitogen(connection: Any) -> bool:
    return any(base.__module__.startswith("ansible_mitogen") for base in type(connection).__mro__)


def identity(connection: Any) -> str:
    """Equal for commands that may share a connection, be they ssh, sftp or scp."""
    settings = [os.getcwd()]
    for option in IDENTIFYING:
        with contextlib.suppress(KeyError):  # Not every version has them all.
            settings.append(str(_stock_option(connection, option)))
    return _digest("\0".join(settings))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _through_wrapper(wrappers: str, arguments: str) -> str:
    """The last `-S` names the program that sftp or scp connects with."""
    words, program = shlex.split(arguments), "ssh"
    while (at := next((at for at, word in enumerate(words) if word.startswith("-S")), None)) is not None:
        program = words.pop(at)[2:] or (words.pop(at) if words[at:] else program)
    # One word: Ansible takes any command with ssh's own path among its words for ssh, and awaits `become`.
    return shlex.join([*words, f"-S{_wrapper_for(wrappers, program)}"])


def _wrapper_for(wrappers: str, program: str) -> str:
    """The path alone must name the program, because Mitogen starts ssh from another process."""
    if program == "ssh":
        return os.path.join(wrappers, "ssh")
    wrapper = os.path.join(wrappers, f"ssh-{_digest(program)}")
    for target, link in ((program, f"{wrapper}.program"), ("ssh", wrapper)):
        with contextlib.suppress(FileExistsError):
            os.symlink(target, link)
    return wrapper
