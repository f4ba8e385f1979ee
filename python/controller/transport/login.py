"""Starts a program on a host with Ansible's own `ssh` and `become` commands."""

import contextlib
import json
import pathlib
import select
import shlex
import socket
import subprocess
from typing import Any

from ...host import wire
from .. import baton
from ..seams.connection import Connection
from ..seams.protocols import Become

SECONDS = 60
# The shell says this once the program is gone.
ENDED = f"""echo '{wire.MARK.decode()}{{"ended": '$?'}}'"""
# playgate has packed each program there.
PROGRAMS = pathlib.Path(__file__).parents[3]


class NotStarted(Exception):
    """Its text is the last thing that the host said."""


class WrongPassword(NotStarted):
    pass


class Refused(NotStarted):
    """The program started, and said why it cannot work there."""


def start(
    connection: Connection, python: str, become: Become | None, name: str, settings: dict[str, Any]
) -> tuple[socket.socket, dict[str, Any]]:
    """`python` is text for the host's shell. Returns the line to the program, and its greeting."""
    program = json.loads((PROGRAMS / f"{name}.json").read_bytes())
    command = f"{python} -c {shlex.quote(program['start'])} playgate-{name}"
    if become:
        command = connection.as_another_user(become, command)
    command = f"{connection.shell_program} -c {shlex.quote(f'exec 2>&1; {command}; {ENDED}')}"
    words = [*connection.ssh_command("-T", "-oBatchMode=yes"), command]
    line, theirs = socket.socketpair()
    try:
        with theirs:
            subprocess.Popen(words, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.DEVNULL)
        reader = wire.Reader(line.fileno())
        with baton.aside():
            _await_python(line, reader, become)
            line.sendall(json.dumps([program, settings]).encode() + b"\n")
            while not (message := reader.take()):
                _hear(reader)
        greeting = message[0]
        if "ended" in greeting:
            raise NotStarted("its Python ended")
        if "error" in greeting:
            raise Refused(greeting["error"])
    except BaseException:
        line.close()
        raise
    return line, greeting


def _await_python(line: socket.socket, reader: wire.Reader, become: Become | None) -> None:
    password = become and become.get_option("become_pass")
    # A refusal by sudo quotes the command, but does not put the mark at the start of a line.
    while b"\n" + wire.MARK + b"{}\n" not in reader.unread:
        _hear(reader)
        if become and become.expect_prompt() and become.check_password_prompt(bytes(reader.unread)):
            # A second try with a wrong password would count against the account.
            if not password:
                raise WrongPassword("the password was not taken")
            line.sendall(str(password).encode() + b"\n")
            reader.unread.clear()
            password = None
        elif become and b"incorrect password" in reader.unread:
            raise WrongPassword("the password was not taken")
    reader.unread.clear()


def _hear(reader: wire.Reader) -> None:
    with contextlib.suppress(EOFError):
        if select.select([reader.descriptor], [], [], SECONDS)[0]:
            return reader.fill()
    lines = [one for one in bytes(reader.unread).splitlines() if one.strip()]
    words = [one for one in lines if not one.startswith(wire.MARK)] or lines
    raise NotStarted(b"".join(words[-1:]).decode(errors="replace"))
