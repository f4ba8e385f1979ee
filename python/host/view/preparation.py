"""Tells the programs in the view that no daemon is to be started or asked."""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import struct

OWN = "/dev/.playgate"
POLICY = "/usr/sbin/policy-rc.d"
# A package asks this before it starts its service. It only notes what the host's own would allow.
REFUSE = f"""#!/bin/sh
{{ [ ! -x {OWN}/policy ] || {OWN}/policy "$@"; }} && echo "$*" >>{OWN}/services
exit 101
"""
# While a task has the host's network, apt only downloads, and dpkg does nothing.
SETTINGS_FILE = "zz-ansible-playgate"
DOWNLOAD_ONLY = {
    "/etc/apt/apt.conf.d": 'APT::Get::Download-Only "true";\n',
    "/etc/dpkg/dpkg.cfg.d": "no-act\n",
}
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def prepare() -> None:
    """Only once the view is the root, so that no link can lead a write out of it."""
    os.mkdir(OWN)
    if os.access(POLICY, os.X_OK):
        with open(POLICY, encoding="utf-8", errors="surrogateescape") as own:
            _write(f"{OWN}/policy", own.read())
    if os.path.isdir("/etc/dpkg"):
        with contextlib.suppress(OSError):
            _write(POLICY, REFUSE)


def set_download_only(online: bool) -> None:
    for folder, setting in DOWNLOAD_ONLY.items():
        if online and os.path.isdir(os.path.dirname(folder)):
            os.makedirs(folder, exist_ok=True)
            _write(f"{folder}/{SETTINGS_FILE}", setting)
        elif os.path.exists(f"{folder}/{SETTINGS_FILE}"):
            os.remove(f"{folder}/{SETTINGS_FILE}")


def environment() -> dict[str, str]:
    return {**os.environ, "SYSTEMD_OFFLINE": "1"}


def _write(path: str, text: str) -> None:
    with open(f"{path}.new", "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)
    os.chmod(file.name, 0o755)
    os.rename(file.name, path)
