"""Answers the controller until it hangs up."""

import binascii
import gc
import os
import sys
from typing import Any

from .. import wire
from . import forks, surroundings
from .files import Files
from .library import Library
from .warm import Warm

OLDEST_BY_NAME = (3, 8)


class Server:
    def __init__(self) -> None:
        self.reader, self.output = wire.Reader(os.dup(0)), os.dup(1)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        os.close(nowhere)
        # So that it keeps no file system busy, it leaves a folder to which its forks can return.
        self.folder = os.getcwd() if os.access(os.getcwd(), os.X_OK) else ""
        if self.folder:
            os.chdir("/")
        self.surroundings, self.files, self.library = (
            surroundings.Surroundings(surroundings.of_a_login),
            Files(),
            Library(),
        )
        self.warm = Warm(self.folder, [self.reader.descriptor, self.output])
        self.wrappers: dict[bytes, Any] = {}

    def serve(self) -> wire.Message:
        """Returns only in a fork, with the request that it is for."""
        while True:
            request, parts = self.reader.wait()
            if request["do"] == "call":
                reply, parts = self.call(request, parts)
                wire.write(self.output, reply, *parts)
                continue
            try:
                answer = self.prepare(request, parts) if request["do"] == "run" else self.help(request, parts)
            except (Exception, SystemExit):
                answer = {"declined": "its Python could not load a module's code"}, []
            fork = None if answer else forks.Fork()
            if fork and not fork.pid:
                return request, parts
            if fork:
                code, outputs = fork.finish(self.reader.descriptor, request["on_terminal"])
                answer = {"code": code}, outputs
            reply, parts = answer or ({}, [])
            wire.write(self.output, reply, *parts)

    def call(self, request: dict[str, Any], parts: list[bytes]) -> wire.Message:
        if self.surroundings.have_changed():
            return {"stale": True}, []
        if sys.version_info[:2] < OLDEST_BY_NAME:
            return {"declined": "its Python is too old"}, []
        return self.warm.call(request, parts, self.reader.descriptor)

    def help(self, request: dict[str, Any], parts: list[bytes]) -> wire.Message:
        answer: wire.Message = (
            ({}, []) if request["do"] == "ping" else getattr(self.files, request["do"])(*parts)
        )
        return answer

    def prepare(self, request: dict[str, Any], parts: list[bytes]) -> wire.Message | None:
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
        return wire.write(server.output, {"error": "its Python is started through a script"})
    try:
        wire.write(server.output, {"magic": _magic()})
        request, parts = server.serve()
    except (EOFError, EnvironmentError):
        server.files.clean_up()
        if server.warm.pid:
            server.warm.end()
        os._exit(0)
    os.close(server.reader.descriptor)
    os.close(server.output)
    forks.renew(server.folder, parts[2:])
    forks.run(
        [server.wrappers[parts[0]], parts[1]], server.library.select(request["module"]), request["is_tidy"]
    )
