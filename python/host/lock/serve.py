"""The lock is a socket's name in the kernel. Any account can take it, and it is gone when this process is.
Whoever connects to it is told who holds it.
"""

import errno
import json
import os
import select
import socket
import sys
from typing import Any

from .. import wire
from . import claims, folder, owed, processes

# playgate asks every few seconds, so after this long its connection has ended in silence.
SILENCE = 90
MAX_HOLDER = 2000
# For how long a lock outlasts its run, while a command of that run goes on.
LONGEST_COMMAND = 3600


def _address() -> str:
    return "\0playgate-lock-v1-" + claims.place()


def _holder() -> str | None:
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(2)
    try:
        client.connect(_address())
        return client.recv(MAX_HOLDER).decode("utf-8", "replace").partition("\n")[0]
    except socket.timeout:
        return ""
    except EnvironmentError:
        return None
    finally:
        client.close()


def _bind() -> socket.socket | None:
    server = socket.socket(socket.AF_UNIX)
    try:
        server.bind(_address())
    except EnvironmentError as error:
        server.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    server.listen(128)
    return server


def _run_of(holder: str) -> Any:
    try:
        return json.loads(holder)["run"]
    except (ValueError, KeyError, TypeError):
        return None


class Lock:
    def __init__(self) -> None:
        self.server: socket.socket | None = None
        self.claim = claims.Claim("")
        self.own = ""
        self.commands: set[str] = set()
        self.has_left = False

    def look(self) -> tuple[str, str]:
        other = self.claim.rival() or _holder()
        return ("free", "") if other is None else ("other", other)

    def take(self) -> tuple[str, str]:
        lost_to = self.claim.lost_to()
        if lost_to:
            self.drop()
            return "lost", lost_to
        if not self.server:
            other = self.claim.rival()
            self.server = None if other else _bind()
            other = other or ("" if self.server else _holder() or "")
            if self.server:
                self.claim.oust_others(self.own)
            # Another session of the same run may have it.
            elif _run_of(other) != _run_of(self.own):
                return "other", other
        self.claim.renew(self.own)
        return "held", ""

    def drop(self) -> tuple[str, str]:
        if self.server:
            self.server.close()
        self.server = None
        self.claim.withdraw()
        return "free", ""

    def answer(self, order: dict[str, Any]) -> dict[str, Any]:
        if not self.own:
            self.claim = claims.Claim(order["holder"]["run"])
        if not self.claim.is_made:
            self.own = json.dumps(order["holder"])[:MAX_HOLDER]
        if order["do"] in ("drop", "leave") and self.claim.is_made and not self.claim.lost_to():
            owed.write(order["owes"])
        state, holder = getattr(self, order["do"])()
        if state == "held":
            owed.write(order["owes"])
        lingers = bool(order["awaits"]) and processes.is_logged_in(order["awaits"])
        return {
            "state": state,
            "holder": holder,
            "owed": owed.read(order["do"] == "look"),
            "lingers": lingers,
        }

    def wait(self, descriptors: list[int]) -> bool:
        """For up to a second. Returns whether one of them is ready."""
        ready = select.select(descriptors + ([self.server.fileno()] if self.server else []), [], [], 1)[0]
        if self.server and self.server.fileno() in ready:
            client = self.server.accept()[0]
            folder.attempt(client.send, self.own.encode() + b"\n")
            client.close()
        self.commands = processes.modules(self.commands)
        return any(one in ready for one in descriptors)

    def leave(self) -> tuple[str, str]:
        """At the run's end. With a project's own pipelining, a cancelled command runs on."""
        self.has_left, self.commands = True, processes.modules()
        return ("free", "") if self.commands else self.drop()

    def outlast_commands(self) -> None:
        deadline = os.times()[4] + LONGEST_COMMAND
        # Another session of the run may have withdrawn the claim.
        while self.commands and os.times()[4] < deadline and folder.touch(self.claim.name):
            self.wait([])
        if self.has_left:
            self.drop()


def _answer_orders(lock: Lock) -> None:
    reader, heard = wire.Reader(0), os.times()[4]
    while os.times()[4] < heard + SILENCE:
        if lock.wait([0]):
            try:
                reader.fill()
            except EOFError:
                # The run may be back in a moment, or have been killed in a task.
                if folder.touch(lock.claim.name) and not lock.has_left:
                    lock.commands = processes.modules()
                return
            # No order comes before the answer to the last, so there is one at most.
            order = reader.take()
            if order:
                wire.write(1, lock.answer(order[0]))
                heard = os.times()[4]


def main(_: Any) -> None:
    if not sys.platform.startswith("linux"):
        return wire.write(1, {"error": "it does not run Linux"})
    wire.write(1, {"machine": claims.machine(), "uid": os.getuid()})
    lock = Lock()
    folder.attempt(_answer_orders, lock)
    return lock.outlast_commands()
