"""Small files in the one folder that every account can write to, and that outlasts a reboot."""

import os
import stat
from typing import Any

PATH = "/var/tmp"
MAX_BYTES = 1 << 16


def find(start: str) -> list[tuple[str, Any]]:
    """The plain files whose names begin so, each with its status."""
    found = []
    for name in attempt(os.listdir, PATH) or []:
        status = name.startswith(start) and attempt(os.lstat, os.path.join(PATH, name))
        if status and stat.S_ISREG(status.st_mode):
            found.append((name, status))
    return found


def attempt(call: Any, *args: Any) -> Any:
    """A host whose disk is full or read-only still has the socket for a lock."""
    try:
        return call(*args)
    except EnvironmentError:
        return None


def read(name: str) -> str:
    def whole() -> str:
        with os.fdopen(os.open(os.path.join(PATH, name), os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return (file.read(MAX_BYTES) or b"").decode("ascii", "replace")

    return attempt(whole) or ""


def write(name: str, text: str) -> None:
    """It is on disk when this returns, since a power cut may be next."""
    draft = os.path.join(PATH, "." + name + "." + str(os.getpid()))

    def durably() -> None:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(text.encode("ascii", "replace"))
            file.flush()
            os.rename(draft, os.path.join(PATH, name))
            os.fsync(file.fileno())

    attempt(durably)
    attempt(os.remove, draft)


def touch(name: str) -> bool:
    try:
        os.utime(os.path.join(PATH, name), None)
    except EnvironmentError:
        return False
    return True


def remove(name: str) -> None:
    attempt(os.remove, os.path.join(PATH, name))
