"""The processes on the host that a lock has to wait for."""

import os

from . import folder

OF_A_LOGIN = ("sshd", "sshd-session", "systemd", "(sd-pam)")


def _read(process: str, name: str) -> str:
    def whole() -> str:
        with open("/proc/" + process + "/" + name, "rb") as file:
            return file.read().decode("latin-1")

    return folder.attempt(whole) or ""


def _status(process: str, field: str) -> str:
    words = _read(process, "status").partition(field + ":")[2].split()
    return words[0] if words else ""


def is_logged_in(uid: int) -> bool:
    every = (name for name in os.listdir("/proc") if name.isdigit())
    return any(_status(one, "Name") in OF_A_LOGIN and _status(one, "Uid") == str(uid) for one in every)


def commands(known: set[str]) -> set[str]:
    """The other sessions of this connection, and those that it had and that still run."""
    sshd = _status(str(os.getsid(0)), "PPid")
    own = (
        _read(sshd, "task/" + sshd + "/children").split() if _status(sshd, "Name").startswith("sshd") else []
    )
    lines = ((one, _read(one, "cmdline")) for one in known.union(own))
    return {one for one, line in lines if line and "playgate-lock" not in line}
