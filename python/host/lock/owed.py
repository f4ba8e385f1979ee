"""The handlers that applies have notified and not run, as digests, by a digest of the playbook and the host.

Each login has its own file, since none can replace another's. The newest counts.
"""

import grp
import json
import os
import pwd

from . import folder

START = "playgate-owed-"
FORMAT = 1
ADMINS = ("sudo", "wheel", "admin")


def _is_trusted(uid: int) -> bool:
    """Any account can write such a file, and must not have an apply run a handler."""
    if uid in (0, os.getuid()):
        return True
    for group in ADMINS:
        try:
            if pwd.getpwuid(uid).pw_name in grp.getgrnam(group).gr_mem:
                return True
        except KeyError:
            continue
    return False


def read(from_anyone: bool = False) -> dict[str, list[str]]:
    """A plan may have a login of its own, and so takes the word of any."""
    found = {}
    for name, status in sorted(folder.find(START), key=lambda one: one[1].st_mtime):
        try:
            content = json.loads(folder.read(name))
            if content["format"] == FORMAT and (from_anyone or _is_trusted(status.st_uid)):
                found[name[len(START) :].partition(".")[0]] = [str(one) for one in content["handlers"]]
        except (ValueError, KeyError, TypeError):
            continue
    return found


def write(wanted: dict[str, list[str]]) -> None:
    for key, handlers in wanted.items():
        if not handlers:
            for name, _ in folder.find(START + key + "."):
                folder.remove(name)
        if read().get(key, []) != handlers:
            content = json.dumps({"format": FORMAT, "handlers": handlers})
            folder.write(START + key + "." + str(os.getuid()), content)
