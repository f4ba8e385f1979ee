"""Answers the controller's requests, a line of JSON each, for as long as the controller is there."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import select
import signal
import tempfile
import time
from typing import Any

from .furnishing import HOLD
from .layer import Layer
from .mounts import STAGE
from .patience import Patience
from .view import View, check

# The controller sends an empty line every few seconds, so this much silence is a dead connection.
PATIENCE_SECONDS = 60
STEPS = 1000


class Server:
    def __init__(self, view: View, layer: Layer) -> None:
        self.view, self.layer = view, layer
        self.unread, self.heard = bytearray(), time.monotonic()
        self.ended: dict[int, int] = {}
        self.woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)

    def listen(self) -> None:
        """Returns when something has come, or a process in the view has been seen to."""
        steps = 0
        while steps < STEPS and (stepped := self.view.witness.tracer.step())[0]:
            steps += 1
            if stepped[1] is not None:
                self.ended[stepped[0]] = stepped[1]
        ready = select.select([0, self.woken], [], [], 0 if steps else 1)[0]
        if self.woken in ready:
            os.read(self.woken, 1 << 16)
        if 0 in ready:
            if not (piece := os.read(0, 1 << 20)):
                raise EOFError
            self.unread += piece if self.unread else piece.lstrip()
            self.heard = time.monotonic()
        elif time.monotonic() - self.heard > PATIENCE_SECONDS:
            raise EOFError

    def request(self) -> dict[str, Any]:
        while (end := self.unread.find(b"\n")) < 0:
            self.listen()
        line, self.unread = self.unread[:end], self.unread[end:].lstrip()
        return dict(json.loads(line))

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "look" in request:
            return self.layer.look(**request["look"])
        return self.execute(**request["run"]) if "run" in request else {}

    def execute(
        self, command: str, data: str, user: str | None = None, online: bool = False, **watch: Any
    ) -> dict[str, Any]:
        # Files and not pipes, which a process that the command leaves behind would hold open.
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(tempfile.TemporaryFile("a+b", dir=STAGE)) for _ in range(3)]
            streams[0].write(base64.b64decode(data))
            for stream in streams:
                os.fchmod(stream.fileno(), 0o666)
                stream.seek(0)
            witness, descriptors = self.view.witness, [one.fileno() for one in streams]
            child, hear = self.view.start(command, user, online, watch.get("is_thorough", False), descriptors)
            witness.begin(online)
            status = self.follow(child, Patience(witness, watch.get("seconds")))
            check(hear)
            witness.take_stock()
            for stream in streams:
                stream.seek(0)
            out, err = (base64.b64encode(stream.read()).decode() for stream in streams[1:])
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        return {"code": code, "out": out, "err": err, "wall": witness.met, "full": self.view.is_full()}

    def follow(self, child: int, patience: Patience) -> int:
        self.ended.clear()
        while child not in self.ended:
            self.listen()
            # If it asks for something else, the controller has given up on this.
            if self.unread or patience.has_run_out():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child, signal.SIGKILL)
        return self.ended[child]


def say(reply: dict[str, Any]) -> None:
    print(json.dumps(reply), flush=True)


def main(settings: dict[str, Any]) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.umask(settings["umask"])
    try:
        view = View(settings["max_bytes"], settings["login"])
        server = Server(view, Layer(view.layers, [*settings["noise"], HOLD]))
        # A host that cannot run a command in its view has none.
        server.execute("true", "")
    except Exception as error:
        return say({"error": str(error)})
    try:
        say({})
        while True:
            request = server.request()
            try:
                reply = server.answer(request)
            except OSError as error:
                reply = {"error": str(error), "full": view.is_full()}
            say({"id": request["id"], **reply})
    except (EOFError, BrokenPipeError):
        view.end()
