"""The controller's end of each host's view."""

import contextlib
import json
import select
import socket
import uuid
from typing import Any

from ansible import constants

from ...host import wire
from .. import channel, given, notes
from ..seams.action import Action
from ..seams.protocols import Variables
from ..transport import sessions
from . import session

TOPIC = "view"
UNTRIED, OPEN, REFUSED, LOST = "untried", "open", "refused", "lost"
FULL = "its view was full; `rehearsal.max_mib` gives it more room"
HEARTBEAT_SECONDS = 5


class Lost(Exception):
    pass


class View:
    def __init__(self, host: str) -> None:
        self.host, self.key = host, notes.key(host)
        self.id = notes.key(host, constants.DEFAULT_LOCAL_TMP)
        self.state: str = [UNTRIED, *notes.read(TOPIC, self.key)][-1]
        # The highest of `levels` that the task's commands have met.
        self.wall = 0

    def become(self, state: str, why: str | None = None) -> None:
        self.state = state
        notes.add(TOPIC, self.key, [state])
        channel.emit("view", host=self.host, refusal=why, lost=state == LOST)

    def open(self, action: Action, variables: Variables) -> None:
        assert given.orders.rehearsal
        try:
            sessions.Session(self.id, session.start(action, variables, given.orders.rehearsal)).give_back()
        except (session.NoView, OSError) as why:
            return self.become(REFUSED, str(why))
        self.become(OPEN)

    def ask(self, *parts: bytes, **request: Any) -> wire.Message:
        if self.state != OPEN:
            raise Lost
        number = uuid.uuid4().hex
        answer: wire.Message = {"error": "the connection to its view dropped"}, []
        if own := sessions.take(self.id):
            with contextlib.suppress(OSError, EOFError), own.line:
                own.line.sendall(wire.encode({"id": number, **request}, *parts))
                try:
                    answer = _answer(own.line, number)
                finally:  # Also after the task's `timeout`.
                    own.give_back()
        reply = answer[0]
        if reply.get("full") or "error" in reply:
            self.become(LOST, FULL if reply.get("full") else reply["error"])
            raise Lost
        return answer

    def run(self, command: str, data: bytes = b"", **how: Any) -> tuple[int, bytes, bytes]:
        """`how` is for `Server.execute` on the host."""
        reply, (out, err) = self.ask(data, run={"command": command, **how})
        self.wall = max(self.wall, reply["wall"])
        return reply["code"], out, err


def _answer(line: socket.socket, number: str) -> wire.Message:
    """Passes over whatever a task that timed out has left unread."""
    reader, start = wire.Reader(line.fileno()), json.dumps({"id": number}).encode()[:-1]
    while not (message := reader.take(start)):
        if select.select([line], [], [], HEARTBEAT_SECONDS)[0]:
            reader.fill()
        else:
            line.sendall(b"\n")
    return message
