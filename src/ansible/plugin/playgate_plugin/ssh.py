"""Sends SSH connections through playgate's shim, whatever the inventory sets."""

import contextlib
import hashlib
import os
import shlex
import subprocess
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase


def install(shims: str) -> None:
    get_option = ConnectionBase.get_option

    def routed(self: Any, option: str, *args: Any, **kwargs: Any) -> Any:
        value = get_option(self, option, *args, **kwargs)
        if option == "ssh_executable":
            return _shim_for(shims, value or "ssh")
        if option in ("sftp_extra_args", "scp_extra_args"):
            return f"-S {shlex.quote(os.path.join(shims, 'ssh'))} {value or ''}"
        return value

    ConnectionBase.get_option = routed
    ConnectionBase.__init_subclass__ = classmethod(_let_ssh_say_why)


def _let_ssh_say_why(connection: Any) -> None:
    """With pipelining, Ansible gives a failing ssh a millisecond to end, and then reports a broken pipe."""
    if (send := vars(connection).get("_send_initial_data")) is None:
        return

    def patient(self: Any, pipe: Any, data: bytes, process: Any) -> None:
        try:
            send(self, pipe, data, process)
        except AnsibleConnectionFailure:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            if not process.returncode:
                raise

    connection._send_initial_data = patient


def _shim_for(shims: str, program: str) -> str:
    """The path alone must name the program, because Mitogen starts ssh from another process."""
    if program == "ssh":
        return os.path.join(shims, "ssh")
    shim = os.path.join(shims, "ssh-" + hashlib.sha256(program.encode()).hexdigest()[:16])
    for target, link in ((program, f"{shim}.program"), ("ssh", shim)):
        with contextlib.suppress(FileExistsError):
            os.symlink(target, link)
    return shim
