"""The system calls that Python's library lacks."""

from __future__ import annotations

import ctypes
import os
import struct
from typing import Any

NAMESPACES = {"mnt": 0x20000, "uts": 0x4000000, "ipc": 0x8000000, "pid": 0x20000000, "net": 0x40000000}
RDONLY, NOSUID, NODEV, NOEXEC, REMOUNT, BIND, REC, PRIVATE = 1, 2, 4, 8, 32, 1 << 12, 1 << 14, 1 << 18
# How seccomp knows each processor, and the number of each call on it.
MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
NUMBERS = """
access:21:- add_key:248:217 adjtimex:159:171 bpf:321:280 clock_adjtime:305:266 clock_settime:227:112
connect:42:203 delete_module:176:106 faccessat:269:48 faccessat2:439:439 finit_module:313:273 fsopen:430:430
init_module:175:105 ioctl:16:29 keyctl:250:219 kill:62:129 lstat:6:- mkdir:83:- mkdirat:258:34 mknod:133:-
mknodat:259:33 mount:165:40 newfstatat:262:79 open:2:- open_tree:428:428 openat:257:56 pivot_root:155:41
reboot:169:142 rename:82:- renameat:264:38 renameat2:316:276 request_key:249:218 sendto:44:206
setdomainname:171:162 sethostname:170:161 setns:308:268 setsockopt:54:208 settimeofday:164:170 socket:41:198
stat:4:- statx:332:291 swapoff:168:225 swapon:167:224 syslog:103:116 umount2:166:39 unlink:87:-
unlinkat:263:35 unshare:272:97
"""
PR_SET_SECCOMP, PR_CAPBSET_DROP = 22, 24
# What seccomp does with a call, and how it tests an argument.
ALLOW, FAIL, TRACE = 0x7FFF0000, 0x50000, 0x7FF00000
EQUALS, HAS_ANY = 0x15, 0x45
NEW_USERS = 0x10000000

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes, _libc.ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long
ptrace = _libc.ptrace


def _call(name: str, *args: Any, about: str = "") -> None:
    values = [os.fsencode(one) if isinstance(one, str) else one for one in args]
    if getattr(_libc, name)(*(ctypes.c_ulong(one) if isinstance(one, int) else one for one in values)) == -1:
        raise OSError(f"{about or name}: {os.strerror(ctypes.get_errno())}")


def numbers() -> dict[str, int]:
    column = 1 + list(MACHINES).index(os.uname().machine)
    rows = (row.split(":") for row in NUMBERS.split())
    return {row[0]: int(row[column]) for row in rows if row[column] != "-"}


def unshare(*names: str) -> None:
    _call("unshare", sum(NAMESPACES[name] for name in names), about="it allows no namespaces")


def unshare_as_its_owner(name: str) -> None:
    """With every capability over it, and none over anything else."""
    _call("unshare", NEW_USERS | NAMESPACES[name], about="its view can have no loopback")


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
    _call("syscall", numbers()["pivot_root"], ".", ".", about="it cannot change its root")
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


def intercept(calls: dict[str, tuple[int, int, int] | None], verdict: int) -> None:
    """For this process and its children. A call may come with an argument's place, a test and a value."""
    load, give, known = 0x20, 0x06, numbers()
    program = [
        (load, 0, 0, 4),
        (EQUALS, 1, 0, MACHINES[os.uname().machine]),
        (give, 0, 0, verdict),
        (load, 0, 0, 0),
    ]
    for call, test in calls.items():
        if call in known and test:
            place, how, value = test
            program += [(EQUALS, 0, 4, known[call]), (load, 0, 0, 16 + 8 * place), (how, 0, 1, value)]
            program += [(give, 0, 0, verdict), (give, 0, 0, ALLOW)]
        elif call in known:
            program += [(EQUALS, 0, 1, known[call]), (give, 0, 0, verdict)]
    program.append((give, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    whole = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    _call("prctl", PR_SET_SECCOMP, 2, whole, 0, 0, about="it has no seccomp")
