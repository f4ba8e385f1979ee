"""The controller's hold on each host's view."""

import base64
import contextlib
import fcntl
import json
import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import constants

from .. import channel
from ..unknowns import notes
from . import keeper, session

TOPIC = "view"
UNTRIED, OPEN, REFUSED, LOST = "untried", "open", "refused", "lost"
FULL = "its view was full; `rehearsal.max_mib` gives it more room"

_settings: dict[str, Any] = {}
# The controller alone holds the end to write to, so the other end tells when the controller is gone.
_lifeline: list[int] = []


class Lost(Exception):
    pass


def prepare(settings: dict[str, Any]) -> None:
    _settings.update(settings)
    _lifeline.extend(os.pipe())
    os.register_at_fork(after_in_child=_let_go)


def _let_go() -> None:
    if len(_lifeline) == 2:
        os.close(_lifeline.pop())


def close_all() -> None:
    """Returns when every host has said that its view is gone."""
    if _lifeline:
        _let_go()
        with _keepers() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def _keepers() -> Any:
    """Each of them holds a shared lock on this file."""
    return open(os.path.join(constants.DEFAULT_LOCAL_TMP, "playgate-keepers"), "a")


class View:
    def __init__(self, host: str) -> None:
        self.host, self.key = host, notes.key(host)
        self.id = notes.key(host, constants.DEFAULT_LOCAL_TMP)
        self.state: str = [UNTRIED, *notes.read(TOPIC, self.key)][-1]

    def become(self, state: str, why: str | None = None) -> None:
        self.state = state
        notes.add(TOPIC, self.key, [state])
        channel.emit("view", host=self.host, refusal=why, lost=state == LOST)

    @contextlib.contextmanager
    def _address(self) -> Iterator[str]:
        """Through a descriptor, since the path of a socket must be short."""
        folder = os.open(constants.DEFAULT_LOCAL_TMP, os.O_PATH)
        try:
            yield f"/proc/self/fd/{folder}/playgate-socket-{self.key}"
        finally:
            os.close(folder)

    def open(self, action: Any, variables: Mapping[str, Any]) -> None:
        try:
            ssh = session.start(action, variables, _settings)
        except (session.NoView, OSError) as why:
            return self.become(REFUSED, str(why))
        with socket.socket(socket.AF_UNIX) as listener, self._address() as address, _keepers() as lock:
            listener.bind(address)
            listener.listen()
            fcntl.flock(lock, fcntl.LOCK_SH)
            held = [listener.fileno(), _lifeline[0], lock.fileno()]
            command = [sys.executable, "-IS", keeper.__file__, *map(str, held)]
            subprocess.Popen(
                command, stdin=ssh.stdout, stdout=ssh.stdin, stderr=subprocess.DEVNULL, pass_fds=held
            )
        assert ssh.stdin and ssh.stdout
        ssh.stdin.close()
        ssh.stdout.close()
        self.become(OPEN)

    def ask(self, **request: Any) -> dict[str, Any]:
        if self.state != OPEN:
            raise Lost
        number, reply = uuid.uuid4().hex, {"error": "the connection to its view dropped"}
        with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as line:
            with self._address() as address:
                line.connect(address)
            line.sendall(json.dumps({"id": number, **request}).encode() + b"\n")
            # An earlier worker may have left an answer unread.
            reply = next((one for one in map(json.loads, line.makefile("rb")) if one["id"] == number), reply)
        if reply.get("full") or "error" in reply:
            self.become(LOST, FULL if reply.get("full") else reply["error"])
            raise Lost
        return reply

    def run(
        self, command: str, data: bytes = b"", user: str | None = None, online: bool = False
    ) -> tuple[int, bytes, bytes]:
        encoded = base64.b64encode(data).decode()
        reply = self.ask(run={"command": command, "data": encoded, "user": user, "online": online})
        return reply["code"], base64.b64decode(reply["out"]), base64.b64decode(reply["err"])
