"""A lasting fork of the resident for Ansible's own modules. It keeps their imports from other modules."""

import io
import json
import locale
import os
import select
import socket
import sys
from typing import Any

from .. import wire
from . import forks, idle_apt
from .builtin import Builtin, NeedsItsZip
from .surroundings import Surroundings, of_apt

# They change nothing on the host, and leave nothing in their process that is not undone here.
READERS = "stat slurp find getent ping"
# In check mode, so do these.
CHECKERS = "file lineinfile blockinfile replace user group systemd systemd_service"
DECLINED = {"declined": "the module needs its zip"}
# It is no exit code of Ansible's own modules.
WANTS_ITS_ZIP = 250


class Warm:
    """The resident's end."""

    def __init__(self, folder: str, inherited: list[int]) -> None:
        self.folder, self.inherited, self.builtin = folder, inherited, Builtin()
        self.pid = 0

    def _start(self) -> None:
        self.line, theirs = socket.socketpair()
        self.reader, self.apt, self.pid = wire.Reader(self.line.fileno()), Surroundings(of_apt), os.fork()
        if self.pid:
            return theirs.close()
        try:
            self.line.close()
            for descriptor in self.inherited:
                os.close(descriptor)
            Runner(self.builtin, self.folder, theirs.fileno()).serve()
        finally:
            os._exit(1)

    def end(self) -> int:
        """Returns its exit code."""
        self.line.close()
        status, self.pid = os.waitpid(self.pid, 0)[1], 0
        return forks.exit_code(status)

    def call(self, request: dict[str, Any], parts: list[bytes], controller: int) -> wire.Message:
        for bundle in parts[: request["bundles"]]:
            self.builtin.add(bundle)
        # It never speaks unasked, so anything to read is its end.
        if self.pid and (select.select([self.line], [], [], 0)[0] or self.apt.have_changed()):
            self.end()
        if not self.pid:
            self._start()
        wire.write(self.line.fileno(), request, *parts)
        if (
            controller
            in select.select([self.line.fileno()] + [controller] * request["on_terminal"], [], [])[0]
        ):
            self.end()
            raise EOFError
        try:
            reply, outputs = self.reader.wait()
        except EOFError:
            return {"code": self.end()}, [b"", b"The module's Python was killed."]
        if reply.pop("is_spent", False):
            self.end()
        return reply, outputs


class Runner:
    def __init__(self, builtin: Builtin, folder: str, line: int) -> None:
        self.builtin, self.folder, self.line = builtin, folder, line
        self.installed = idle_apt.Installed()

    def serve(self) -> None:
        reader = wire.Reader(self.line)
        while True:
            request, parts = reader.wait()
            for _ in range(request["bundles"]):
                self.builtin.add(parts.pop(0))
            reply, outputs = self.answer(request, parts[0], parts[1:])
            wire.write(self.line, reply, *outputs)

    def answer(self, request: dict[str, Any], arguments: bytes, environment: list[bytes]) -> wire.Message:
        name, given = request["module"], json.loads(arguments.decode())["ANSIBLE_MODULE_ARGS"]
        short, is_a_check = name.rpartition(".")[2], given.get("_ansible_check_mode") is True
        try:
            self.builtin.load(name)
            cache = self.installed.for_a_task(given) if short == "apt" else None
        except (Exception, SystemExit, NeedsItsZip):
            return dict(DECLINED, is_spent=True), []

        def run() -> Any:
            forks.renew(self.folder, environment)
            apt: Any = sys.modules.get("apt")
            if cache is not None:
                apt.Cache = lambda: cache
            try:
                return self.builtin.run(name, arguments, request["more"])
            except NeedsItsZip:
                return WANTS_ITS_ZIP
            finally:
                if cache is not None:
                    apt.Cache = apt.cache.Cache

        # The collectors of hardware facts start threads, which may never end.
        is_quick = short == "setup" and "!hardware" in (given.get("gather_subset") or ())
        if short in READERS.split() or (
            is_a_check and (short in CHECKERS.split() or is_quick or cache is not None)
        ):
            reply, outputs = self.in_place(run)
        else:
            reply, outputs = self.in_a_fork(run, request["on_terminal"])
        return (DECLINED, []) if reply["code"] == WANTS_ITS_ZIP else (reply, outputs)

    def in_a_fork(self, run: Any, on_terminal: bool) -> wire.Message:
        fork = forks.Fork()
        if not fork.pid:
            os.close(self.line)
            forks.end_with(run, True)
        code, outputs = fork.finish(self.line, on_terminal)
        return {"code": code}, outputs

    def in_place(self, run: Any) -> wire.Message:
        variables, umask, language = dict(os.environb), os.umask(0), locale.setlocale(locale.LC_ALL)
        os.umask(umask)
        streams = sys.stdout, sys.stderr
        own = [
            io.TextIOWrapper(io.BytesIO(), one.encoding, one.errors, write_through=True) for one in streams
        ]
        sys.stdout, sys.stderr = own
        try:
            code = run()
        finally:
            sys.stdout, sys.stderr = streams
        self.builtin.forget()
        for name in set(os.environb) - set(variables):
            del os.environb[name]
        os.environb.update(
            {name: value for name, value in variables.items() if os.environb.get(name) != value}
        )
        os.umask(umask)
        locale.setlocale(locale.LC_ALL, language)
        if self.folder:
            os.chdir("/")
        return {"code": code}, [one.buffer.getvalue() for one in own]
