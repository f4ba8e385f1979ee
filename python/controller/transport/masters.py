"""Has Ansible log in at the moments at which it would without playgate.

ssh ends a connection that has been idle for `ControlPersist`. A session of playgate's keeps it from being
idle, and that of a lock may have opened it before its time. An old login lacks the groups set since.
"""

import contextlib
import fcntl
import glob
import math
import os
import re
import subprocess
from collections.abc import Iterator
from typing import Any

from ansible.plugins.connection import ConnectionBase

from .. import channel
from ..host_keys import ssh
from ..seams.patching import Function, wrap
from ..tuning.settings import Orders
from . import session_pool

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# Once this file is there, the run may have changed what a login gets.
BEGUN = "begun"

_sockets = ""


def socket(identity: str) -> str:
    return next(glob.iglob(os.path.join(glob.escape(_sockets), f"*-{identity}")), "")


def persistence(connection: Any) -> float:
    """For how many seconds an idle connection stays open, as far as its arguments say."""
    options = (str(connection.get_option(name)) for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"))
    found = re.search(r"(?i)controlpersist[= ]+(\w+)", " ".join(options))
    parts = re.findall(r"(\d+)([smhdw]?)", found[1].lower() if found else "")
    return sum(int(number) * UNITS[unit] for number, unit in parts) or math.inf


def stop_command(connection: Any, master: str) -> list[str]:
    """The sessions that it has go on, and no new one joins them."""
    host = connection.get_option("host") or connection._play_context.remote_addr
    return [connection.get_option("ssh_executable"), "-S", master, "-Ostop", host]


def note_change() -> None:
    if _sockets:
        open(os.path.join(_sockets, BEGUN), "a").close()


@contextlib.contextmanager
def _using(connection: Any) -> Iterator[None]:
    identity = ssh.identity(connection)
    path = session_pool.use_file(_sockets, identity)
    idle = session_pool.idle_seconds(path)
    is_due = os.path.exists(os.path.join(_sockets, BEGUN)) if idle is None else idle > persistence(connection)
    with open(path, "a") as use:
        fcntl.flock(use, fcntl.LOCK_SH)
        if is_due and (master := socket(identity)):
            subprocess.run(stop_command(connection, master), stdin=subprocess.DEVNULL, capture_output=True)
        try:
            yield
        finally:
            os.utime(path)


def _telling_who_left(reset: Function) -> None:
    before = set(os.listdir(_sockets))
    reset()
    if gone := before - set(os.listdir(_sockets)):
        channel.emit("logged_out", identities=[name.rpartition("-")[2] for name in gone])


def install(orders: Orders) -> None:
    global _sockets
    _sockets = orders.sockets

    @wrap(ConnectionBase, "__init__")
    def timed(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        def in_use(send: Function, *args: Any, **kwargs: Any) -> Any:
            with _using(self):
                return send(*args, **kwargs)

        create(self, *args, **kwargs)
        if ssh.is_openssh(self):
            wrap(self, "reset")(_telling_who_left)
            for name in ssh.USES:
                wrap(self, name)(in_use)
