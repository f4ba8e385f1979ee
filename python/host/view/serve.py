"""Answers the controller's requests for as long as the controller is there."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import tempfile
import time
from typing import Any

from .. import wire
from .deadline import Deadline
from .layer import Layer
from .mounts import STAGE
from .preparation import SETTINGS_FILE
from .view import View, check

# The controller sends an empty line every few seconds, so this much silence is a dead connection.
SILENCE = 60
STEPS = 1000


class Server:
    def __init__(self, view: View, layer: Layer) -> None:
        self.view, self.layer = view, layer
        self.reader, self.heard = wire.Reader(0), time.monotonic()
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
            self.reader.fill()
            self.heard = time.monotonic()
        elif time.monotonic() - self.heard > SILENCE:
            raise EOFError

    def request(self) -> wire.Message:
        while not (message := self.reader.take()):
            self.listen()
        return message

    def answer(self, request: dict[str, Any], parts: list[bytes]) -> wire.Message:
        if "look" in request:
            return self.layer.look(**request["look"]), []
        return self.execute(parts[0], **request["run"])

    def execute(
        self, data: bytes, command: str, user: str | None = None, online: bool = False, **watch: Any
    ) -> wire.Message:
        # Files and not pipes, which a process that the command leaves behind would hold open.
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(tempfile.TemporaryFile("a+b", dir=STAGE)) for _ in range(3)]
            streams[0].write(data)
            for stream in streams:
                os.fchmod(stream.fileno(), 0o666)
                stream.seek(0)
            witness, descriptors = self.view.witness, [one.fileno() for one in streams]
            child, hear = self.view.start(command, user, online, watch.get("is_thorough", False), descriptors)
            witness.begin(online)
            status = self.follow(child, Deadline(witness, watch.get("seconds")))
            check(hear)
            witness.take_stock()
            for stream in streams:
                stream.seek(0)
            outputs = [stream.read() for stream in streams[1:]]
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        return {"code": code, "wall": witness.met, "full": self.view.is_full()}, outputs

    def follow(self, child: int, deadline: Deadline) -> int:
        self.ended.clear()
        while child not in self.ended:
            self.listen()
            # If it asks for something else, the controller has given up on this.
            if wire.MARK in self.reader.unread or deadline.has_passed():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child, signal.SIGKILL)
        return self.ended[child]


def main(settings: dict[str, Any]) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.umask(settings["umask"])
    try:
        view = View(settings["max_bytes"], settings["login"])
        server = Server(view, Layer(view.layers, [*settings["noise"], SETTINGS_FILE]))
        # A host that cannot run a command in its view has none.
        server.execute(b"", "true")
    except Exception as error:
        return wire.write(1, {"error": str(error)})
    try:
        wire.write(1, {})
        while True:
            request, parts = server.request()
            try:
                reply, parts = server.answer(request, parts)
            except OSError as error:
                reply, parts = {"error": str(error), "full": view.is_full()}, []
            wire.write(1, {"id": request["id"], **reply}, *parts)
    except (EOFError, BrokenPipeError):
        view.end()
