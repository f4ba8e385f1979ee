"""Tells the programs in the view that no daemon is to be started or asked."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import socket
import struct
import sys

OWN = "/dev/.playgate"
DPKG = "/usr/bin/dpkg"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def furnish(kernel_source: str) -> None:
    """Only once the view is the root, so that no link can lead a write out of it."""
    shutil.rmtree("/run/systemd/system", ignore_errors=True)
    with contextlib.suppress(OSError), socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.mkdir(OWN)
    _write(f"{OWN}/apt.conf", f'Dir::Bin::dpkg "{OWN}/dpkg";\n')
    if os.path.exists(DPKG):
        # apt has the host's network, and the scripts of a package must not.
        start = f"import sys\nrun_without_sockets([{DPKG!r}, *sys.argv[1:]])\n"
        _write(f"{OWN}/dpkg", f"#!{sys.executable} -IS\n{kernel_source}\n{start}")
        with contextlib.suppress(OSError):
            _write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")


def environment(online: bool) -> dict[str, str]:
    own = {"PATH": f"{OWN}:{os.environ.get('PATH', os.defpath)}", "APT_CONFIG": f"{OWN}/apt.conf"}
    return {**os.environ, "SYSTEMD_OFFLINE": "1", **(own if online else {})}


def _write(path: str, text: str) -> None:
    with open(f"{path}.new", "w", encoding="utf-8") as file:
        file.write(text)
    os.chmod(file.name, 0o755)
    os.rename(file.name, path)
