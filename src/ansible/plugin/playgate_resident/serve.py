"""Answers the controller until it hangs up. A message is a line of JSON, then parts of the sizes in that."""

import binascii
import gc
import json
import os
import sys
from typing import Any

from . import forks, surroundings
from .files import Answer, Files
from .library import Library


class Server:
    def __init__(self) -> None:
        self.reader, self.writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        os.close(nowhere)
        # So that it keeps no file system busy, it leaves a folder to which its forks can return.
        self.folder = os.getcwd() if os.access(os.getcwd(), os.X_OK) else ""
        if self.folder:
            os.chdir("/")
        self.surroundings, self.files, self.library = surroundings.Surroundings(), Files(), Library()
        self.wrappers: dict[bytes, Any] = {}

    def hear(self) -> tuple[dict[str, Any], list[bytes]]:
        line = self.reader.readline()
        request = json.loads(line.decode()) if line.endswith(b"\n") else {"sizes": [-1]}
        parts = [self.reader.read(size) for size in request["sizes"]]
        if list(map(len, parts)) != request["sizes"]:
            raise EOFError
        return request, parts

    def say(self, reply: dict[str, Any], parts: list[bytes]) -> None:
        reply["sizes"] = list(map(len, parts))
        self.writer.write(b"".join([json.dumps(reply).encode(), b"\n"] + parts))
        self.writer.flush()

    def serve(self) -> tuple[dict[str, Any], list[bytes]]:
        """Returns only in a fork, with the request that it is for."""
        while True:
            request, parts = self.hear()
            try:
                answer = self.prepare(request, parts) if request["do"] == "run" else self.help(request, parts)
            except (Exception, SystemExit):
                answer = {"declined": "its Python could not load a module's code"}, []
            fork = None if answer else forks.Fork()
            if fork and not fork.pid:
                return request, parts
            if fork:
                code, outputs = fork.finish(self.reader.fileno(), request["on_terminal"])
                answer = {"code": code}, outputs
            self.say(*answer or ({}, []))

    def help(self, request: dict[str, Any], parts: list[bytes]) -> Answer:
        answer: Answer = ({}, []) if request["do"] == "ping" else getattr(self.files, request["do"])(*parts)
        return answer

    def prepare(self, request: dict[str, Any], parts: list[bytes]) -> Answer | None:
        """An answer means that the module is not run."""
        if self.surroundings.have_changed():
            return {"stale": True}, []
        for path, digest in reversed(request["new"]):
            bytecode = parts.pop()
            self.library.add_file(str(path), str(digest), parts.pop(), bytecode)
        files = {str(path): str(digest) for path, digest in request["files"].items()}
        if files and not self.library.add_module(request["module"], files, request["needs_its_files"]):
            return {"declined": "a module has its own version of one of Ansible's module_utils"}, []
        if parts[0] not in self.wrappers:
            self.wrappers[parts[0]] = compile(parts[0], "<stdin>", "exec", 0, True)
        return None


def _magic() -> str:
    """What a Python that can read this one's bytecode would give."""
    bootstrap = sys.modules.get("_frozen_importlib_external")
    magic = b"" if sys.flags.optimize else getattr(bootstrap, "MAGIC_NUMBER", b"")
    return binascii.hexlify(magic).decode()


def main(settings: dict[str, Any]) -> None:
    gc.disable()
    server = Server()
    if not surroundings.was_started_as(settings["program"]):
        return server.say({"error": "its Python is started through a script"}, [])
    try:
        server.say({"magic": _magic()}, [])
        request, parts = server.serve()
    except (EOFError, EnvironmentError):  # noqa: UP024
        server.files.clean_up()
        os._exit(0)
    server.reader.close()
    server.writer.close()
    forks.renew(server.folder, parts[2:])
    forks.run(
        [server.wrappers[parts[0]], parts[1]], server.library.select(request["module"]), request["is_tidy"]
    )
