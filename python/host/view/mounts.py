"""Lays an overlay on each of the host's file systems. All writes go to one tmpfs of a capped size."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from typing import NamedTuple

from . import kernel

# Mounted over in our own namespace, so that nothing has to be made on the host.
STAGE = "/dev/shm"
ROOT = f"{STAGE}/root"
FRESH = ("/proc", "/sys", "/dev")
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
# A read-only mount still lets a socket or a FIFO be used, and these can hold neither.
PLAIN = ("vfat", "exfat", "msdos")
FLAGS = {"ro": kernel.RDONLY, "nosuid": kernel.NOSUID, "noexec": kernel.NOEXEC}


class Mount(NamedTuple):
    device: str
    path: str
    options: list[str]
    kind: str


def table() -> list[Mount]:
    def parse(line: str) -> Mount:
        fields = line.split()
        path = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[4])
        return Mount(fields[2], path, fields[5].split(","), fields[fields.index("-") + 1])

    with open("/proc/self/mountinfo", errors="surrogateescape") as lines:
        return [parse(line) for line in lines]


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def build(max_bytes: int) -> dict[str, str]:
    """Returns the upper layer of each mount."""
    kernel.unshare("mnt")
    kernel.mount("none", "/", None, kernel.REC | kernel.PRIVATE)
    topmost = {one.path: one for one in table()}
    with open("/proc/meminfo") as lines:
        spare = next(int(line.split()[1]) << 10 for line in lines if line.startswith("MemAvailable"))
    size = min(max_bytes, spare // 2)
    kernel.mount("playgate", STAGE, "tmpfs", kernel.NODEV, f"mode=700,size={size},nr_inodes={size // 2048}")
    os.mkdir(ROOT)
    layers = {"/": _overlay(topmost.pop("/"), f"{STAGE}/0")}
    left_out = list(FRESH)
    for number, (path, one) in enumerate(sorted(topmost.items()), 1):
        if any(within(path, folder) for folder in left_out):
            continue
        try:
            layers.update(_cover(one, f"{STAGE}/{number}"))
        except OSError:
            left_out.append(path)
            if os.path.isdir(ROOT + path):
                kernel.mount("playgate", ROOT + path, "tmpfs", kernel.RDONLY)
    _devices()
    return layers


def _cover(one: Mount, folder: str) -> dict[str, str]:
    if one.kind == "autofs":
        raise OSError("a look would have the host mount it")
    mode = os.lstat(one.path).st_mode
    if stat.S_ISREG(mode) or one.kind in PLAIN:
        kernel.bind_read_only(one.path, ROOT + one.path, kernel.NODEV)
    elif stat.S_ISDIR(mode):
        return {one.path: _overlay(one, folder)}
    return {}


def _overlay(one: Mount, folder: str) -> str:
    """A socket or a FIFO that is seen through an overlay leads nowhere."""
    upper, work = f"{folder}/upper", f"{folder}/work"
    os.makedirs(upper)
    os.mkdir(work)
    # By descriptor, since a path may hold a comma or a colon.
    lower = os.open(one.path, os.O_PATH)
    try:
        own = os.fstat(lower)
        os.chown(upper, own.st_uid, own.st_gid)
        os.chmod(upper, stat.S_IMODE(own.st_mode))
        flags = kernel.NODEV | sum(FLAGS.get(option, 0) for option in one.options)
        options = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work}"
        kernel.mount("playgate", ROOT + one.path, "overlay", flags, options)
    finally:
        os.close(lower)
    return upper


def _devices() -> None:
    dev = f"{ROOT}/dev"
    kernel.mount("playgate", dev, "tmpfs", kernel.NODEV | kernel.NOSUID, "mode=755,size=64m")
    for name in DEVICES:
        os.close(os.open(f"{dev}/{name}", os.O_CREAT))
        # It can still be written to, but its owner and mode cannot change.
        kernel.bind_read_only(f"/dev/{name}", f"{dev}/{name}")
    for name, mode in (("pts", 0o755), ("shm", 0o1777)):
        os.mkdir(f"{dev}/{name}")
        os.chmod(f"{dev}/{name}", mode)
    kernel.mount("playgate", f"{dev}/pts", "devpts", kernel.NOSUID, "newinstance,ptmxmode=666")
    streams = {name: f"/proc/self/fd/{at}" for at, name in enumerate(("stdin", "stdout", "stderr"))}
    for name, target in {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", **streams}.items():
        os.symlink(target, f"{dev}/{name}")


def show_kernel() -> None:
    """For the view's first process. Only what is about the view's own processes can be written."""
    locked = kernel.NODEV | kernel.NOSUID | kernel.NOEXEC
    kernel.mount("playgate", f"{ROOT}/proc", "proc", locked)
    for name in os.listdir(f"{ROOT}/proc"):
        if not name.isdigit() and not os.path.islink(path := f"{ROOT}/proc/{name}"):
            kernel.bind_read_only(path, path, locked)
    with contextlib.suppress(OSError):  # Some containers allow none, and /sys then stays empty.
        kernel.mount("playgate", f"{ROOT}/sys", "sysfs", locked | kernel.RDONLY)
