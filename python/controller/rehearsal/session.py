"""Logs in to a host as Ansible would, becomes root, and starts the program that keeps its view."""

import shlex
import socket
from collections.abc import Mapping
from typing import Any

from ansible.plugins.loader import become_loader

from ansible import constants

from ..transport import login

FOUND = "playgate-found"
PYTHONS = ("/usr/bin/python3", "python3", "/usr/libexec/platform-python")


class NoView(Exception):
    """Its text says why, of the host."""


def start(action: Any, variables: Mapping[str, Any], settings: dict[str, Any]) -> socket.socket:
    user, uid, umask, python = _look_around(action, variables)
    own = {**settings, "login": user, "umask": int(umask, 8)}
    become = None if uid == "0" else _root(action, variables)
    try:
        return login.start(action, shlex.join([python, "-IBS"]), become, "view", own)[0]
    except login.Refused as why:
        raise NoView(str(why)) from None
    except login.NotStarted as why:
        raise NoView(": ".join(filter(None, ["playgate cannot become root there", str(why)]))) from None


def _look_around(action: Any, variables: Mapping[str, Any]) -> list[str]:
    own = str(action._templar.template(variables.get("ansible_python_interpreter", "")))
    pythons = shlex.join([own, *PYTHONS] if own.startswith("/") else PYTHONS)
    fit = 'import sys; assert sys.version_info >= (3, 8); print(sys.executable, end="")'
    find = f"for python in {pythons}; do \"$python\" -IBS -c '{fit}' 2>/dev/null && break; done"
    said = action._low_level_execute_command(
        f"echo {FOUND} $(uname -s; id -un; id -u; umask; {find})", sudoable=False
    )
    system, *facts = said["stdout"].partition(FOUND)[2].strip().split(maxsplit=4) or [""]
    if system != "Linux":
        raise NoView("it does not run Linux")
    if len(facts) < 4:
        raise NoView("it has no Python 3.8 or later")
    return list(facts)


def _root(action: Any, variables: Mapping[str, Any]) -> Any:
    """The host's own way to become root, whether or not this task uses it."""
    template, task = action._templar.template, action._task
    become = become_loader.get(template(variables.get("ansible_become_method") or task.become_method))
    if become is None:
        raise NoView("its `become_method` is unknown")
    names = constants.config.get_plugin_vars("become", become._load_name)
    keywords = {"become_exe": task.become_exe, "become_flags": task.become_flags}
    become.set_options(
        task_keys={key: value for key, value in keywords.items() if value},
        var_options={name: template(variables[name]) for name in names if name in variables},
        direct={"become_user": "root"},
    )
    return become
