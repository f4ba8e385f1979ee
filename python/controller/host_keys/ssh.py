"""Sends SSH connections through playgate's wrapper, whatever the inventory sets."""

import contextlib
import hashlib
import os
import shlex
import subprocess
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from .. import given
from ..seams import connection as connections
from ..seams.connection import Connection, HostKind
from ..seams.seam import FIDELITY, HOST_KEYS, Function, Patch, expect

WRAPPER = Patch(
    "ssh_wrapper",
    HOST_KEYS,
    "Sends ssh, sftp and scp through playgate's wrapper, whatever the inventory sets",
)
ERRORS = Patch("ssh_errors", FIDELITY, "Reports why ssh failed, in place of a broken pipe")
# The plan's own login, which wins over the project's.
LOGIN = "PLAYGATE_SSH_USER"


@WRAPPER.around(connections.GET_OPTION)
def through_the_wrapper(
    get_option: Function, connection: Connection, option: str, *args: Any, **kwargs: Any
) -> Any:
    value, kind = get_option(connection, option, *args, **kwargs), connection.kind
    if option == "remote_user" and (kind.is_openssh or kind == HostKind.OTHER_SSH):
        # The wrapper imposes it on ssh. Ansible must know too, or it would skip `become` for root.
        return os.environ.get(LOGIN) or value
    if option == "ssh_executable":
        return _wrapper_for(given.job.wrappers, value or "ssh")
    if option in ("sftp_extra_args", "scp_extra_args"):
        return _through_wrapper(given.job.wrappers, value or "")
    if option == "ssh_args" and connection.is_mitogen:
        # Mitogen keeps its own connection, and could not log in anew through a master.
        return f"-o ControlPath=none {value or ''}"
    if option == "ssh_common_args" and kind.is_openssh:
        # An option that does nothing, and that sftp and scp hand on to the wrapper.
        return f"{value or ''} -o SendEnv=PLAYGATE_CONNECTION_{connection.identity}"
    return value


@WRAPPER.proves
def the_wrapper_is_the_program() -> None:
    connection = connections.without_options("ssh")
    # A project's own plugin of that name may not start ssh at all.
    if own := connection.stock_option("ssh_executable"):
        expect(
            connection.option("ssh_executable") != own,
            "the ssh connection no longer reads its options through get_option",
        )


@ERRORS.around(connections.SEND_INPUT)
def let_ssh_say_why(send: Function, connection: Connection, pipe: Any, data: bytes, process: Any) -> None:
    """With pipelining, Ansible gives a failing ssh a millisecond to end, and then reports a broken pipe."""
    try:
        send(connection, pipe, data, process)
    except AnsibleConnectionFailure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        if not process.returncode:
            raise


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
