"""Sends SSH connections through playgate's shim, whatever the inventory sets."""

import contextlib
import hashlib
import os
import shlex
from typing import Any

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


def _shim_for(shims: str, program: str) -> str:
    """The path alone must name the program, because Mitogen starts ssh from another process."""
    if program == "ssh":
        return os.path.join(shims, "ssh")
    shim = os.path.join(shims, "ssh-" + hashlib.sha256(program.encode()).hexdigest()[:16])
    for target, link in ((program, f"{shim}.program"), ("ssh", shim)):
        with contextlib.suppress(FileExistsError):
            os.symlink(target, link)
    return shim
