"""Whether a program on the controller may read a file that the request edits. A replay starts none."""

import fnmatch
import re

from .. import given
from . import store

WHY = "it runs on the controller, and names a file that the request edits"


def are_named_in(command: str) -> bool:
    """By its path, by a folder above it, or by a pattern."""
    own = given.job.replay
    if not own or own.stage != "request":
        return False
    edited = [path.removeprefix(own.work_tree) for path in own.changed]
    for word in re.findall(r"[\w./*?-]+", store.relocated(command).replace(f"{own.work_tree}/", "./")):
        name = "/".join(part for part in word.split("/") if part not in ("", ".", ".."))
        patterns = (f"*/{name}", f"*/{name}/*") if name else ("*",)
        if not word.startswith("/") and any(fnmatch.filter(edited, pattern) for pattern in patterns):
            return True
    return False
