"""The system calls that Python's library lacks."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
from typing import Any

NAMESPACES = {"mnt": 0x20000, "uts": 0x4000000, "ipc": 0x8000000, "pid": 0x20000000, "net": 0x40000000}
RDONLY, NOSUID, NODEV, NOEXEC, REMOUNT, BIND, REC, PRIVATE = 1, 2, 4, 8, 32, 1 << 12, 1 << 14, 1 << 18
# By processor: how seccomp knows it, and the numbers of these calls.
CALLS = ("pivot_root", "socket", "add_key", "request_key", "keyctl", "io_uring_setup")
MACHINES = {
    "x86_64": (0xC000003E, (155, 41, 248, 249, 250, 425)),
    "aarch64": (0xC00000B7, (41, 198, 217, 218, 219, 425)),
}
PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 22, 24, 38

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *args: Any, about: str = "") -> None:
    values = [os.fsencode(one) if isinstance(one, str) else one for one in args]
    if getattr(_libc, name)(*(ctypes.c_ulong(one) if isinstance(one, int) else one for one in values)) == -1:
        raise OSError(f"{about or name}: {os.strerror(ctypes.get_errno())}")


def _number(call: str) -> int:
    return MACHINES[os.uname().machine][1][CALLS.index(call)]


def unshare(*names: str) -> None:
    _call("unshare", sum(NAMESPACES[name] for name in names), about="it allows no namespaces")


def join(namespace: int) -> None:
    _call("setns", namespace, 0)


def mount(source: str, target: str, kind: str | None, flags: int, options: str | None = None) -> None:
    _call("mount", source, target, kind, flags, options, about=f"it cannot mount {kind or source}")


def bind_read_only(source: str, target: str, flags: int = 0) -> None:
    mount(source, target, None, BIND)
    kept = os.statvfs(target).f_flag & (NOSUID | NOEXEC)
    mount(source, target, None, BIND | REMOUNT | RDONLY | kept | flags)


def make_root(folder: str) -> None:
    """Unlike `chroot`, it leaves no way back to the old root."""
    os.chdir(folder)
    _call("syscall", _number("pivot_root"), ".", ".", about="it cannot change its root")
    _call("umount2", ".", 2)
    os.chdir("/")


def keep_capabilities(kept: int) -> None:
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in range(int(last.read()) + 1):
            if not kept >> capability & 1:
                _call("prctl", PR_CAPBSET_DROP, capability, 0, 0, 0)
    own = kept & capabilities()["CapPrm"]
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    _call("capset", header, ctypes.create_string_buffer(struct.pack("6I", own, own, 0, 0, 0, 0)))


def capabilities() -> dict[str, int]:
    with open("/proc/self/status") as status:
        return {line.split(":")[0]: int(line.split()[1], 16) for line in status if line.startswith("Cap")}


def forbid(calls: list[str], error: int) -> None:
    """For this process and all that it starts."""
    load, if_equal, give, allow, fail = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000
    program = [
        (load, 0, 0, 4),
        (if_equal, 0, len(calls) + 1, MACHINES[os.uname().machine][0]),
        (load, 0, 0, 0),
    ]
    program += [(if_equal, len(calls) - at, 0, _number(call)) for at, call in enumerate(calls)]
    program += [(give, 0, 0, allow), (give, 0, 0, fail | error)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    whole = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    _call("prctl", PR_SET_SECCOMP, 2, whole, 0, 0, about="it has no seccomp")


def run_without_sockets(command: list[str]) -> None:
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    forbid(["socket", "io_uring_setup"], errno.EAFNOSUPPORT)
    os.execv(command[0], command)
