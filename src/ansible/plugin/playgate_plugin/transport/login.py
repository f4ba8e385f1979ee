"""Starts a program on a host with Ansible's own `ssh` and `become` commands."""

import json
import os
import select
import shlex
import socket
import subprocess
from typing import Any

from .programs import START, WAITING

SECONDS = 60
# The shell says this once the program is gone.
ENDED = """echo '{"sizes": [], "ended": '$?'}'"""


class NotStarted(Exception):
    """Its text is the last thing that the host said."""


class WrongPassword(NotStarted):
    pass


class Refused(NotStarted):
    """The program started, and said why it cannot work there."""


def ssh_command(connection: Any, *last: str) -> list[str]:
    """Without sshpass, for a host to which Ansible has logged in."""
    program = connection.get_option("ssh_executable")
    words = list(map(os.fsdecode, connection._build_command(program, "ssh", *last)))
    return words[words.index(program) :]


def start(action: Any, python: str, become: Any, program: bytes) -> tuple[socket.socket, dict[str, Any]]:
    """`python` is text for the host's shell. Returns the line to the program, and its greeting."""
    connection, command = action._connection, f"{python} -c {shlex.quote(START)}"
    if become:
        command = become.build_become_command(command, connection._shell)
    command = f"{action._play_context.executable} -c {shlex.quote(f'exec 2>&1; {command}; {ENDED}')}"
    connection.host = connection.get_option("host") or connection._play_context.remote_addr
    words = ssh_command(connection, "-T", "-oBatchMode=yes", connection.host, command)
    line, theirs = socket.socketpair()
    try:
        with theirs:
            subprocess.Popen(words, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.DEVNULL)
        _await_python(line, become)
        line.sendall(program + b"\n")
        said = b""
        while not said.endswith(b"}\n"):
            said += _hear(line, said)
        greeting = json.loads(next(one for one in said.splitlines() if one.startswith(b"{")))
        if "ended" in greeting:
            raise NotStarted("its Python ended")
        if "error" in greeting:
            raise Refused(greeting["error"])
    except BaseException:
        line.close()
        raise
    return line, greeting


def _await_python(line: socket.socket, become: Any) -> None:
    said, password = b"", become and become.get_option("become_pass")
    while WAITING.encode() not in said.splitlines():
        said += _hear(line, said)
        if become and become.expect_prompt() and become.check_password_prompt(said):
            # A second try with a wrong password would count against the account.
            if not password:
                raise WrongPassword("the password was not taken")
            line.sendall(str(password).encode() + b"\n")
            said, password = b"", None
        elif become and b"incorrect password" in said:
            raise WrongPassword("the password was not taken")


def _hear(line: socket.socket, so_far: bytes) -> bytes:
    if select.select([line], [], [], SECONDS)[0] and (piece := line.recv(65536)):
        return piece
    lines = [one for one in so_far.decode(errors="replace").splitlines() if one.strip()]
    words = [one for one in lines if not one.startswith("{")] or lines
    raise NotStarted("".join(words[-1:]))
