"""Follows a command, and all that it starts, through the system calls that seccomp stops them at."""

from __future__ import annotations

import ctypes
import os
import signal
import struct
from typing import Callable, NamedTuple

from . import kernel

PEEK, CONTINUE, TO_THE_RETURN, REGISTERS, SEIZE, LISTEN = 2, 7, 24, 0x4204, 0x4206, 0x4208
# Mark returns, and follow forks, threads, execs and seccomp.
OPTIONS = 0x01 | 0x02 | 0x04 | 0x08 | 0x10 | 0x80
AT_AN_EXEC, AT_A_CALL, AT_A_STOP, AT_A_RETURN = 4, 7, 128, signal.SIGTRAP | 0x80
THREADS_TOO = 0x40000000
# The registers of a call's number, its result and its arguments.
PLACES = {"x86_64": (15, 10, (14, 13, 12, 7, 9, 8)), "aarch64": (8, 0, (0, 1, 2, 3, 4, 5))}
MAX_TEXT = 256


class Call(NamedTuple):
    pid: int
    name: str
    args: list[int]

    def word(self, place: int, offset: int = 0) -> bytes:
        """The eight bytes that an argument points to."""
        return struct.pack("l", kernel.ptrace(PEEK, self.pid, self.args[place] + offset, 0))

    def text(self, place: int, offset: int = 0) -> str:
        found = b""
        while b"\0" not in found and len(found) < MAX_TEXT:
            found += self.word(place, offset + len(found))
        return os.fsdecode(found.partition(b"\0")[0])


class Tracer:
    def __init__(
        self,
        called: Callable[[Call], bool],
        returned: Callable[[Call, int], None],
        ran: Callable[[int], None],
    ) -> None:
        """`called` says whether `returned` is to hear the call's result."""
        self.called, self.returned, self.ran = called, returned, ran
        self.names = {number: name for name, number in kernel.numbers().items()}
        self.places = PLACES[os.uname().machine]
        self.registers = (ctypes.c_long * 34)()
        self.vector = (ctypes.c_ulong * 2)(ctypes.addressof(self.registers), ctypes.sizeof(self.registers))
        self.awaited: dict[int, Call] = {}
        self.alive: set[int] = set()

    def adopt(self, pid: int) -> None:
        if kernel.ptrace(SEIZE, pid, 0, OPTIONS) == -1:
            raise OSError("it lets no process be traced, so a task's failure could not be judged")

    def step(self) -> tuple[int, int | None]:
        """Lets one process go on. Returns it, or 0 if none was waiting, and its status if it has ended."""
        pid, status = os.waitpid(-1, os.WNOHANG | THREADS_TOO)
        if not (pid and os.WIFSTOPPED(status)):
            self.alive.discard(pid)
            return pid, status if pid else None
        self.alive.add(pid)
        event, number, how, passed_on = status >> 16, os.WSTOPSIG(status), CONTINUE, 0
        if event == AT_A_CALL or number == AT_A_RETURN:
            kernel.ptrace(REGISTERS, pid, 1, ctypes.addressof(self.vector))
            name, result, args = self.places
            if event:
                call = Call(
                    pid, self.names.get(self.registers[name], ""), [self.registers[at] for at in args]
                )
                if self.called(call):
                    self.awaited[pid], how = call, TO_THE_RETURN
            elif pid in self.awaited:
                self.returned(self.awaited.pop(pid), self.registers[result])
        elif event == AT_AN_EXEC:
            self.ran(pid)
        elif event == AT_A_STOP and number != signal.SIGTRAP:
            how = LISTEN
        elif not event:
            passed_on = number
        kernel.ptrace(how, pid, 0, passed_on)
        return pid, None
