"""The controller's end of one resident Python."""

import importlib.util
import os
import select
import sys
from typing import Any

from ...host import wire
from ...host.resident.files import CHUNK_BYTES
from .. import baton
from . import payloads, session_pool
from .sessions import Session

# After this much silence, the host may have been started anew. It must answer before it gets a module.
TRUSTED_SECONDS = 2
# Past this many files of code, a resident is replaced, which bounds its memory.
MOST_FILES = 400
MAGIC = "" if sys.flags.optimize else importlib.util.MAGIC_NUMBER.hex()


class Declined(Exception):
    """The host has done nothing that it could not do again."""


class Stale(Declined):
    """A new Python would differ from this one."""


class Lost(Exception):
    """The session ended, perhaps after the host had the request."""


class Killed(Lost):
    """The connection is sound. Its argument is the exit code of the resident."""


class Resident:
    def __init__(self, session: Session) -> None:
        self.session, self.state = session, session.state
        self.reader = wire.Reader(session.line.fileno())
        # The temporary folders that it would remove if this worker died.
        self.folders: set[bytes] = set()

    def is_alive(self) -> bool:
        line = self.session.line
        # It never speaks unasked, so anything to read is the end.
        return not (line.fileno() < 0 or select.select([line], [], [], 0)[0])

    def is_current(self) -> bool:
        """Ansible's next command would use the same connection, and that works."""
        session = self.session
        if not self.is_alive() or session_pool.stamp(session.master[0]) != session.master:
            return False
        try:
            if session.idle > TRUSTED_SECONDS:
                session.idle = 0
                self.ask("ping")
        except Lost:
            return False
        return True

    def close(self) -> None:
        self.session.line.close()

    def retire(self) -> None:
        """Ends it, and leaves its folders to the task that is using them."""
        try:
            if self.folders and self.is_alive():
                self.ask("disown")
        finally:
            self.close()

    def release(self) -> None:
        if self.session.line.fileno() < 0 or self.folders or len(self.state["files"]) > MOST_FILES:
            return self.retire()
        self.session.give_back()

    def ask(self, do: str, *parts: bytes, **fields: Any) -> wire.Message:
        return self.ask_all([({"do": do, **fields}, list(parts))])[0]

    def ask_all(self, requests: list[wire.Message]) -> list[wire.Message]:
        """In one round trip. It raises only for the first."""
        try:
            data = b"".join(wire.encode(fields, *parts) for fields, parts in requests)
            with baton.aside():
                self.session.line.sendall(data)
                replies = [self.reader.wait()]
                while len(replies) < len(requests) and "ended" not in replies[-1][0]:
                    replies.append(self.reader.wait())
        except BaseException as error:  # Also a task's `timeout`, after which an answer would go astray.
            self.close()
            if isinstance(error, OSError | ValueError | EOFError):
                raise Lost from error
            raise
        if "ended" in replies[-1][0]:
            self.close()
            raise Killed(int(replies[-1][0]["ended"]))
        reply = replies[0][0]
        if "stale" in reply:
            raise Stale
        if "declined" in reply:
            raise Declined(reply["declined"])
        return replies

    def run(
        self, payload: payloads.Payload, environment: list[bytes], is_builtin: bool, on_terminal: bool
    ) -> tuple[int, bytes, bytes]:
        files = {} if payload.digest in self.state["modules"] else payload.files()
        known = set(self.state["files"])
        new = {path: file for path, file in files.items() if file[0] not in known}
        compiled = payloads.bytecode(new) if new and MAGIC and self.state["magic"] == MAGIC else {}
        code = [part for path, (_, packed) in new.items() for part in (packed, compiled.get(path, b""))]
        reply, (out, err) = self.ask(
            "run",
            *(payload.wrapper, payload.call, *environment, *code),
            module=payload.digest,
            files={path: digest for path, (digest, _) in files.items()},
            new=[(path, digest) for path, (digest, _) in new.items()],
            # To start itself anew in another Python, a module needs its zip.
            needs_its_files=not is_builtin or any("respawn" in path for path in files),
            is_tidy=is_builtin,
            on_terminal=on_terminal,
        )
        self.state["modules"] += [payload.digest] if files else []
        self.state["files"] += [digest for digest, _ in new.values()]
        return reply["code"], out, err

    def do(self, verb: str, words: list[bytes]) -> bytes:
        """In place of one of `shell_commands`. Returns what that would print."""
        if verb == "home":
            return self.ask(verb, *words)[1][0] + b"\n"
        if verb == "make_folder":
            self.ask(verb, words[0])
            self.folders.add(words[0])
            return b"%s=%s\n" % (words[1], words[0])
        if verb == "permit":
            words = [b"%d" % (0o100 if words[0] == b"x" else 0o700), *words[1].split()]
        else:
            self.folders.discard(words[0])
        self.ask(verb, *words)
        return b""

    def put(self, local: str, remote: bytes) -> None:
        with open(local, "rb") as source:
            mode = b"%d" % (os.fstat(source.fileno()).st_mode & 0o777)
            while True:
                chunk = source.read(CHUNK_BYTES)
                self.ask("put", remote, mode, chunk)
                if len(chunk) < CHUNK_BYTES:
                    return
                mode = b""

    def fetch(self, remote: bytes, local: str) -> None:
        reply, (chunk,) = self.ask("get", remote, b"0")
        with open(
            local, "wb", opener=lambda path, flags: os.open(path, flags, reply["mode"] | 0o200)
        ) as copy:
            while copy.write(chunk) == CHUNK_BYTES:
                chunk = self.ask("get", remote, b"%d" % copy.tell())[1][0]
