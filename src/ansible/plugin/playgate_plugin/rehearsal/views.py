"""The controller's hold on each host's view."""

import base64
import contextlib
import json
import select
import socket
import uuid
from collections.abc import Mapping
from typing import Any

from ansible import constants

from .. import channel, notes
from ..transport import sessions
from . import session

TOPIC = "view"
UNTRIED, OPEN, REFUSED, LOST = "untried", "open", "refused", "lost"
FULL = "its view was full; `rehearsal.max_mib` gives it more room"
HEARTBEAT_SECONDS = 5

_settings: dict[str, Any] = {}


class Lost(Exception):
    pass


def prepare(settings: dict[str, Any]) -> None:
    _settings.update(settings)
    sessions.prepare()


class View:
    def __init__(self, host: str) -> None:
        self.host, self.key = host, notes.key(host)
        self.id = notes.key(host, constants.DEFAULT_LOCAL_TMP)
        self.state: str = [UNTRIED, *notes.read(TOPIC, self.key)][-1]
        # The hardest that its commands have met, as `playgate_view.levels` counts.
        self.wall = 0

    def become(self, state: str, why: str | None = None) -> None:
        self.state = state
        notes.add(TOPIC, self.key, [state])
        channel.emit("view", host=self.host, refusal=why, lost=state == LOST)

    def open(self, action: Any, variables: Mapping[str, Any]) -> None:
        try:
            sessions.Session(self.id, session.start(action, variables, _settings)).give_back()
        except (session.NoView, OSError) as why:
            return self.become(REFUSED, str(why))
        self.become(OPEN)

    def ask(self, **request: Any) -> dict[str, Any]:
        if self.state != OPEN:
            raise Lost
        number, reply = uuid.uuid4().hex, {"error": "the connection to its view dropped"}
        if own := sessions.take(self.id):
            with contextlib.suppress(OSError, EOFError), own.line:
                own.line.sendall(json.dumps({"id": number, **request}).encode() + b"\n")
                try:
                    reply = _answer(own.line, number)
                finally:  # Also after the task's `timeout`.
                    own.give_back()
        if reply.get("full") or "error" in reply:
            self.become(LOST, FULL if reply.get("full") else reply["error"])
            raise Lost
        return reply

    def run(self, command: str, data: bytes = b"", **how: Any) -> tuple[int, bytes, bytes]:
        """`how` is for `playgate_view.serve`."""
        reply = self.ask(run={"command": command, "data": base64.b64encode(data).decode(), **how})
        self.wall = max(self.wall, reply["wall"])
        return reply["code"], base64.b64decode(reply["out"]), base64.b64decode(reply["err"])


def _answer(line: socket.socket, number: str) -> dict[str, Any]:
    """It passes over what a task that timed out has left unread."""
    begins, heard = json.dumps({"id": number}).encode()[:-1], bytearray()
    while not (heard.endswith(b"\n") and begins in heard):
        if not select.select([line], [], [], HEARTBEAT_SECONDS)[0]:
            line.sendall(b"\n")
        elif piece := line.recv(1 << 20):
            heard += piece
        else:
            raise EOFError
    return dict(json.loads(heard[heard.index(begins) :]))
