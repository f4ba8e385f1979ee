"""Has Ansible log in at the moments at which it would without playgate.

ssh ends a connection that has been idle for `ControlPersist`. A session of playgate's keeps it from being
idle, and that of a lock may have opened it before its time. An old login lacks the groups set since.
"""

import fcntl
import glob
import math
import os
import re
import subprocess
from typing import Any

from .. import baton, channel, given
from ..seams import connection as connections
from ..seams.connection import Connection
from ..seams.seam import FIDELITY, Function, Patch
from . import session_pool

PATCH = Patch("logins", FIDELITY, "Ends a connection that only playgate's own sessions have kept open")
UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# Once this file is there, the run may have changed what a login gets.
BEGUN = "begun"


def socket(identity: str) -> str:
    return next(glob.iglob(os.path.join(glob.escape(given.job.sockets), f"*-{identity}")), "")


def persistence(connection: Connection) -> float:
    """For how many seconds an idle connection stays open, as far as its arguments say."""
    options = (str(connection.option(name)) for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"))
    found = re.search(r"(?i)controlpersist[= ]+(\w+)", " ".join(options))
    parts = re.findall(r"(\d+)([smhdw]?)", found[1].lower() if found else "")
    return sum(int(number) * UNITS[unit] for number, unit in parts) or math.inf


def stop_command(connection: Connection, master: str) -> list[str]:
    """The master's sessions go on, and no new one joins them."""
    return [connection.option("ssh_executable"), "-S", master, "-Ostop", connection.address]


def note_change() -> None:
    open(os.path.join(given.job.sockets, BEGUN), "a").close()


@PATCH.around(*connections.USES)
def in_use(send: Function, connection: Connection, *args: Any, **kwargs: Any) -> Any:
    identity, sockets = connection.identity, given.job.sockets
    path = session_pool.use_file(sockets, identity)
    idle = session_pool.idle_seconds(path)
    is_due = os.path.exists(os.path.join(sockets, BEGUN)) if idle is None else idle > persistence(connection)
    with open(path, "a") as use, baton.locked(use, fcntl.LOCK_SH):
        if is_due and (master := socket(identity)):
            subprocess.run(stop_command(connection, master), stdin=subprocess.DEVNULL, capture_output=True)
        try:
            return send(connection, *args, **kwargs)
        finally:
            os.utime(path)


@PATCH.around(connections.RESET)
def telling_who_left(reset: Function, connection: Connection) -> None:
    before = set(os.listdir(given.job.sockets))
    reset(connection)
    if gone := before - set(os.listdir(given.job.sockets)):
        channel.emit("logged_out", identities=[name.rpartition("-")[2] for name in gone])
