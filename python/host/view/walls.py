"""Tells from a command's system calls whether the view has answered it otherwise than the host would."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import signal
import socket
import struct
from typing import Any

from .kernel import EQUALS, HAS_ANY
from .levels import GLIMPSED, LOOKED, REFUSED
from .tracer import Call, Tracer

SOL_NETLINK, NETLINK_ADDRESS_BYTES, GET_LINKS, SET_FILE_FLAGS = 270, 12, 18, 0x40086602
# Routes, the audit log and udev's events.
USUAL_NETLINKS = (0, 9, 15)
WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT
PRIVILEGED = """
adjtimex bpf clock_adjtime clock_settime delete_module finit_module fsopen init_module mknod mknodat mount
open_tree reboot setdomainname sethostname setns settimeofday socket swapoff swapon syslog umount2 unshare
"""
# The place of each call's path, and the place and the mask that say that it writes. With -1 it always does.
ON_A_PATH = {
    "open": (0, 1, WRITES),
    "openat": (1, 2, WRITES),
    "access": (0, 1, os.W_OK),
    **dict.fromkeys(("faccessat", "faccessat2"), (1, 2, os.W_OK)),
    **dict.fromkeys(("stat", "lstat"), (0, 0, 0)),
    **dict.fromkeys(("newfstatat", "statx"), (1, 0, 0)),
    **dict.fromkeys(("mkdir", "rename", "unlink"), (0, 0, -1)),
    **dict.fromkeys(("mkdirat", "renameat", "renameat2", "unlinkat"), (1, 0, -1)),
}
OF_THE_KERNEL = (b"/dev/", b"/dev\0", b"/proc", b"/sys/")
ITS_OWN = re.compile(r"/dev/?$|/proc/?$|/proc/(1/|(self/)?net/|self/mountinfo|sys/net/)|/sys/class/net")
# Programs try these in passing, and do as well without.
OPTIONAL = re.compile(
    r"nscd|/dev/(log|kmsg|shm|fd|pts|std)|systemd/(journal|userdb|notify)|/proc/(thread-)?self"
    r"|/sys/(fs/(selinux|cgroup)|devices/system|kernel/mm)"
)
WITHOUT_SYSTEMD = {"enable", "disable", "mask", "unmask", "preset", "is-enabled", "cat", "list-unit-files"}
COUNTERS = ("OutNoRoutes", "AttemptFails", "NoPorts", "Ip6OutNoRoutes", "Udp6NoPorts")


def calls(is_thorough: bool) -> dict[str, tuple[int, int, int] | None]:
    """The system calls to stop at. Each stop takes time, so only a thorough watch stops at mere reads."""
    found: dict[str, tuple[int, int, int] | None] = dict.fromkeys([*PRIVILEGED.split(), "connect", "kill"])
    found.update(ioctl=(1, EQUALS, SET_FILE_FLAGS), setsockopt=(1, EQUALS, SOL_NETLINK))
    found.update(sendto=(5, EQUALS, NETLINK_ADDRESS_BYTES))
    for name, (_, place, mask) in ON_A_PATH.items():
        if is_thorough or mask:
            found[name] = None if is_thorough or mask < 0 else (place, HAS_ANY, mask)
    return found


def _proc(pid: int, name: str) -> str:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", errors="replace") as file:
        return file.read()
    return ""


class Witness:
    def __init__(self, first: int) -> None:
        """`first` is a process that has the view's network."""
        self.first, self.tracer = first, Tracer(self._called, self._returned, self._ran)
        self.times: dict[int, int] = {}
        self.begin(online=False)

    def begin(self, online: bool) -> None:
        self.online, self.met, self.dead_ends = online, 0, self._dead_ends()
        self.was_refused = self.has_written = self.has_started = False

    def take_stock(self) -> tuple[bool, bool]:
        """Whether, since the last time, the command was refused something, and whether it wrote or worked."""
        before, self.dead_ends = self.dead_ends, self._dead_ends()
        if self.dead_ends != before:
            self._meet(REFUSED)
        ticks = {pid: _proc(pid, "stat").rpartition(")")[2].split()[11:13] for pid in self.tracer.alive}
        times, self.times = self.times, {pid: sum(map(int, own)) for pid, own in ticks.items()}
        has_worked = any(now - times.get(pid, now) >= 5 for pid, now in self.times.items())
        found, self.was_refused, self.has_written = (
            (self.was_refused, self.has_written or has_worked),
            False,
            False,
        )
        return found

    def _meet(self, wall: int) -> None:
        self.met, self.was_refused = max(self.met, wall), self.was_refused or wall == REFUSED

    def _dead_ends(self) -> list[Any]:
        """The kernel counts the packets that had no route, and the ports at which nothing listened."""
        rows = [line.split() for line in _proc(self.first, "net/snmp").splitlines()]
        pairs = [pair for at in range(0, len(rows), 2) for pair in zip(*rows[at : at + 2])]
        pairs += [tuple(line.split()) for line in _proc(self.first, "net/snmp6").splitlines()]
        return [pair for pair in pairs if pair[0] in COUNTERS]

    def _called(self, call: Call) -> bool:
        if call.name in ON_A_PATH:
            return self._on_a_path(call)
        if call.name == "sendto":
            self._meet(GLIMPSED * (struct.unpack("IHH", call.word(1))[1] == GET_LINKS))
        elif call.name == "setsockopt" or (
            call.name == "socket" and call.args[0] == socket.AF_NETLINK and call.args[2] not in USUAL_NETLINKS
        ):
            self._meet(LOOKED)
        return call.name not in ("", "sendto", "setsockopt")

    def _on_a_path(self, call: Call) -> bool:
        at, place, mask = ON_A_PATH[call.name]
        writes = bool(mask < 0 or call.args[place] & mask)
        if not call.word(at).startswith(OF_THE_KERNEL):
            self.has_written |= writes
        elif ITS_OWN.match(path := call.text(at)) or (
            path == "/proc/mounts" and path in _proc(call.pid, "cmdline")
        ):
            self._meet(LOOKED)
        elif not OPTIONAL.search(path) and os.path.lexists(path):
            self._meet(LOOKED * (not os.path.lexists(f"/proc/{self.first}/root{path}")))
        return writes

    def _returned(self, call: Call, result: int) -> None:
        if result >= 0:
            return
        if call.name in ON_A_PATH:
            path = call.text(ON_A_PATH[call.name][0])
            # An overlay cannot rename a folder of the host's.
            is_folder = result == -errno.EXDEV and os.path.isdir(os.path.join(f"/proc/{call.pid}/cwd", path))
            is_wall = is_folder or -result in (errno.EROFS, errno.EBUSY)
        elif call.name == "connect":
            is_local = struct.unpack("H6x", call.word(1))[0] == socket.AF_UNIX
            is_wall = is_local and not OPTIONAL.search(call.text(1, 2))
        elif call.name == "kill":
            is_wall = result == -errno.ESRCH and os.path.exists(f"/proc/{call.args[0] & 0xFFFFFFFF}")
        else:
            is_wall = result == -errno.EPERM and bool(
                re.search(r"Uid:\s+\d+\s+0\s", _proc(call.pid, "status"))
            )
        self._meet(REFUSED * is_wall)

    def _ran(self, pid: int) -> None:
        if not self.has_started:
            # Until now, it was playgate's own code.
            self.met, self.has_started = 0, True
        words = _proc(pid, "cmdline").split("\0")
        programs = [os.path.basename(word) for word in words[:2]]
        if "systemctl" in programs and ("--now" in words or not WITHOUT_SYSTEMD.intersection(words)):
            self._meet(LOOKED)
        builds = (os.path.exists(f"/proc/{pid}/cwd/{name}") for name in ("setup.py", "pyproject.toml"))
        # pip starts Python in a package's source to run its code.
        if self.online and programs[0].startswith("python") and any(builds):
            os.kill(pid, signal.SIGKILL)
            self._meet(REFUSED)
