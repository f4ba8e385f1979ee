"""Logs in to a host as Ansible would, becomes root, and starts the program that keeps its view."""

import json
import os
import pathlib
import select
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from typing import Any

from ansible.plugins.loader import become_loader

from ansible import constants

SOURCES = pathlib.Path(__file__).parents[2] / "playgate_view"
# Each after those that it imports.
MODULES = ("kernel", "mounts", "furnishing", "view", "files", "layer", "serve")
WAITING = "playgate-view-waits"
START = f"print({WAITING!r}, flush=True); import json; code, given = json.loads(input()); exec(code)"
LOAD = """
import sys, types
package = sys.modules["playgate_view"] = types.ModuleType("playgate_view")
for name, source in given["sources"].items():
    module = sys.modules["playgate_view." + name] = types.ModuleType("playgate_view." + name)
    module.__package__ = "playgate_view"
    exec(compile(source, name, "exec"), vars(module))
    setattr(package, name, module)
package.serve.main(given["settings"], given["sources"]["kernel"])
"""
PYTHONS = ("/usr/bin/python3", "python3", "/usr/libexec/platform-python")
SECONDS = 60


class NoView(Exception):
    """Its text says why, of the host."""


def start(action: Any, variables: Mapping[str, Any], settings: dict[str, Any]) -> "subprocess.Popen[bytes]":
    connection = action._connection
    login, uid, umask, python = _look_around(action, variables)
    command = shlex.join([python, "-IBS", "-c", START])
    become = None if uid == "0" else _root(action, variables)
    if become:
        command = become.build_become_command(command, connection._shell)
    program = connection.get_option("ssh_executable")
    words = connection._build_command(
        program, "ssh", "-T", connection.host, shlex.join(["sh", "-c", f"exec 2>&1; {command}"])
    )
    # Without sshpass, since the look around has logged in.
    words = words[words.index(os.fsencode(program)) :]
    with tempfile.TemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as errors:
        ssh = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, bufsize=0)
    try:
        _log_in(ssh, become)
        sources = {name: (SOURCES / f"{name}.py").read_text("utf-8") for name in MODULES}
        own = {**settings, "login": login, "umask": int(umask, 8)}
        _send(ssh, json.dumps([LOAD, {"sources": sources, "settings": own}]).encode())
        reply = b""
        while not reply.endswith(b"}\n"):
            reply += _hear(ssh, reply, "its view did not start")
        if error := json.loads(reply.splitlines()[-1]).get("error"):
            raise NoView(error)
    except BaseException:
        ssh.kill()
        raise
    return ssh


def _look_around(action: Any, variables: Mapping[str, Any]) -> list[str]:
    own = str(action._templar.template(variables.get("ansible_python_interpreter", "")))
    pythons = shlex.join([own, *PYTHONS] if own.startswith("/") else PYTHONS)
    fit = 'import sys; assert sys.version_info >= (3, 8); print(sys.executable, end="")'
    find = f"for python in {pythons}; do \"$python\" -IBS -c '{fit}' 2>/dev/null && break; done"
    said = action._low_level_execute_command(
        f"echo {WAITING} $(uname -s; id -un; id -u; umask; {find})", sudoable=False
    )
    system, *facts = said["stdout"].partition(WAITING)[2].strip().split(maxsplit=4) or [""]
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


def _log_in(ssh: "subprocess.Popen[bytes]", become: Any) -> None:
    said, password = b"", become and become.get_option("become_pass")
    while WAITING.encode() not in said.splitlines():
        said += _hear(ssh, said, "playgate cannot become root there")
        if become and become.expect_prompt() and become.check_password_prompt(said):
            # A second try with a wrong password would count against the account.
            if not password:
                raise NoView("playgate cannot become root there: the password was not taken")
            _send(ssh, str(password).encode())
            said, password = b"", None


def _send(ssh: "subprocess.Popen[bytes]", line: bytes) -> None:
    assert ssh.stdin
    with open(ssh.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(line + b"\n")


def _hear(ssh: "subprocess.Popen[bytes]", so_far: bytes, otherwise: str) -> bytes:
    assert ssh.stdout
    if select.select([ssh.stdout], [], [], SECONDS)[0] and (piece := ssh.stdout.read(65536)):
        return piece
    raise NoView(": ".join([otherwise, *so_far.decode(errors="replace").strip().splitlines()[-1:]]))
