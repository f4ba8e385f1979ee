"""The one format in which the controller and a program on a host talk.

A message is `MARK`, a line of JSON, and then as many raw parts as that line has `sizes` for. Whatever
lies between two messages is passed over, such as a login's banner or the empty line of a heartbeat.
"""

import json
import os
from typing import Any

Message = tuple[dict[str, Any], list[bytes]]
MARK = b"playgate-says "


def encode(fields: dict[str, Any], *parts: bytes) -> bytes:
    line = json.dumps(dict(fields, sizes=list(map(len, parts))))
    return b"".join((b"\n", MARK, line.encode(), b"\n") + parts)


class Reader:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.unread = descriptor, bytearray()

    def fill(self) -> None:
        """Waits for more input."""
        piece = os.read(self.descriptor, 1 << 16)
        if not piece:
            raise EOFError
        self.unread += piece

    def take(self, start: bytes = b"") -> Message | None:
        """The first message whose JSON begins with `start`, if all of it has come."""
        begin = self.unread.find(MARK + start)
        end = self.unread.find(b"\n", begin) if begin >= 0 else -1
        if end < 0:
            return None
        fields = json.loads(self.unread[begin + len(MARK) : end].decode())
        sizes, at, parts = fields.pop("sizes", []), end + 1, []
        if len(self.unread) < at + sum(sizes):
            return None
        for size in sizes:
            parts.append(bytes(self.unread[at : at + size]))
            at += size
        del self.unread[:at]
        return fields, parts

    def wait(self) -> Message:
        while True:
            message = self.take()
            if message:
                return message
            self.fill()


def write(descriptor: int, fields: dict[str, Any], *parts: bytes) -> None:
    data = memoryview(encode(fields, *parts))
    while len(data):
        data = data[os.write(descriptor, data) :]
