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


def _every() -> list[str]:
    return [name for name in os.listdir("/proc") if name.isdigit()]


def is_logged_in(uid: int) -> bool:
    return any(_status(one, "Name") in OF_A_LOGIN and _status(one, "Uid") == str(uid) for one in _every())


def modules(among: set[str] | None = None) -> set[str]:
    """The sessions in which a module of Ansible's is running, whichever connection has started them."""

    def is_one(process: str) -> bool:
        if folder.attempt(os.getsid, int(process)) != int(process):
            return False
        line = _read(process, "cmdline")
        is_of_a_resident = "\0playgate-resident" in line and "python" in line.partition("\0")[0]
        is_stock = "&& sleep 0" in line and _status(process, "Uid") == str(os.getuid())
        return is_of_a_resident or is_stock

    return set(filter(is_one, _every() if among is None else among))
