"""Sends SSH connections through playgate's shim, whatever the inventory sets."""

import os
import shlex
from typing import Any

from ansible.plugins.connection import ConnectionBase


def install(shims: str) -> None:
    get_option = ConnectionBase.get_option

    def routed(self: Any, option: str, *args: Any, **kwargs: Any) -> Any:
        value = get_option(self, option, *args, **kwargs)
        if option == "ssh_executable":
            os.environ["PLAYGATE_SSH_PROGRAM"] = value or "ssh"
            return os.path.join(shims, "playgate-ssh")
        if option in ("sftp_extra_args", "scp_extra_args"):
            return f"-S {shlex.quote(os.path.join(shims, 'ssh'))} {value or ''}"
        return value

    ConnectionBase.get_option = routed
