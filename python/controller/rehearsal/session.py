"""Logs in to a host as Ansible would, becomes root, and starts the program that keeps its view."""

import shlex
import socket

from .. import given
from ..seams import connection, versions
from ..seams.action import Action
from ..seams.protocols import Variables
from ..transport import login
from . import modules

FOUND = "playgate-found"
PYTHONS = ("/usr/bin/python3", "python3", "/usr/libexec/platform-python")


class NoView(Exception):
    """Its text says why, of the host."""


def start(action: Action, variables: Variables, orders: given.Rehearsal) -> socket.socket:
    # A rehearsal lifts check mode, and only the tests show that all of a task then goes into the view.
    if versions.version().split(".")[:2] not in [["2", str(minor)] for minor in orders.tested]:
        raise NoView(f"playgate was not tested with ansible-core {versions.version()}")
    user, uid, umask, python = _look_around(action, variables)
    settings = {
        "max_bytes": orders.max_mib << 20,
        "noise": modules.NOISE + orders.ignore,
        "login": user,
        "umask": int(umask, 8),
    }
    become = None if uid == "0" else connection.way_to_root(action.task, variables, action.template)
    if uid != "0" and become is None:
        raise NoView("its `become_method` is unknown")
    try:
        return login.start(action.connection, shlex.join([python, "-IBS"]), become, "view", settings)[0]
    except login.Refused as why:
        raise NoView(str(why)) from None
    except login.NotStarted as why:
        raise NoView(": ".join(filter(None, ["playgate cannot become root there", str(why)]))) from None


def _look_around(action: Action, variables: Variables) -> list[str]:
    own = str(action.template(variables.get("ansible_python_interpreter", "")))
    pythons = shlex.join([own, *PYTHONS] if own.startswith("/") else PYTHONS)
    fit = 'import sys; assert sys.version_info >= (3, 8); print(sys.executable, end="")'
    find = f"for python in {pythons}; do \"$python\" -IBS -c '{fit}' 2>/dev/null && break; done"
    said = action.shell(f"echo {FOUND} $(uname -s; id -un; id -u; umask; {find})", sudoable=False)
    system, *facts = said["stdout"].partition(FOUND)[2].strip().split(maxsplit=4) or [""]
    if system != "Linux":
        raise NoView("it does not run Linux")
    if len(facts) < 4:
        raise NoView("it has no Python 3.8 or later")
    return list(facts)
