"""The view's namespaces, and the only way for a command to get into them."""

from __future__ import annotations

import contextlib
import errno
import os
import pwd
import signal
from collections.abc import Callable
from typing import Any

from . import kernel, mounts, preparation, tracer, walls

# chown, dac_override, fowner, fsetid, kill, setgid, setuid, setpcap, net_bind_service, sys_chroot,
# audit_write, setfcap
CAPABILITIES = sum(1 << number for number in (0, 1, 3, 4, 5, 6, 7, 8, 10, 18, 29, 31))


def _namespaces() -> dict[str, str]:
    return {name: os.readlink(f"/proc/self/ns/{name}") for name in kernel.NAMESPACES}


def _fork(work: Callable[[], None]) -> tuple[int, int]:
    """Returns the child, and what `check` needs."""
    hear, tell = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            work()
        except BaseException as error:
            os.write(tell, (str(error) or repr(error)).encode(errors="replace"))
        finally:
            os._exit(0)
    os.close(tell)
    return child, hear


def check(hear: int) -> None:
    """Waits until the child has closed its descriptors, and raises what it raised by then."""
    with open(hear, errors="replace") as pipe:
        if why := pipe.read():
            raise OSError(why)


def _own_network() -> int:
    """A namespace whose loopback is up."""
    lifeline, done = os.pipe()

    def make() -> None:
        kernel.unshare("net")
        try:
            preparation.raise_loopback()
        except PermissionError:  # In a container, root may configure only a network that it owns.
            kernel.unshare_as_its_owner("net")
            preparation.raise_loopback()
        _wait_on(lifeline)

    maker, hear = _fork(make)
    check(hear)
    network = os.open(f"/proc/{maker}/ns/net", os.O_RDONLY)
    os.close(done)
    os.waitpid(maker, 0)
    return network


def _wait_on(lifeline: int) -> None:
    os.dup2(lifeline, 0)
    os.closerange(1, 1024)
    os.read(0, 1)


class View:
    def __init__(self, max_bytes: int, login: str) -> None:
        if os.geteuid() != 0:
            raise OSError("playgate did not become root there")
        if os.uname().machine not in kernel.MACHINES:
            raise OSError("its processor is neither x86-64 nor ARM64")
        if os.path.exists("/sys/fs/selinux/enforce"):
            raise OSError("it has SELinux, whose labels and rules a view would not keep")
        self.login = pwd.getpwnam(login)
        self.outside, self.devices = _namespaces(), {one.device for one in mounts.table()}
        self.layers = mounts.build(max_bytes)
        network = _own_network()
        # For our children only. We stay outside, where nothing in the view can see us.
        kernel.unshare("pid")
        lifeline, self.lifeline = os.pipe()

        def first_process() -> None:
            kernel.join(network)
            kernel.unshare("mnt", "ipc", "uts")
            mounts.show_kernel()
            kernel.make_root(mounts.ROOT)
            preparation.prepare()
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            # However we end, this ends, and with it the kernel kills all that is in the view.
            _wait_on(lifeline)

        self.first, hear = _fork(first_process)
        check(hear)
        self.witness = walls.Witness(self.first)
        self.inside = {
            name: os.open(f"/proc/{self.first}/ns/{name}", os.O_RDONLY)
            for name in ("net", "ipc", "uts", "mnt")
        }

    def start(
        self, command: str, user: str | None, online: bool, is_thorough: bool, streams: list[int]
    ) -> tuple[int, int]:
        """Returns the command's process, and what `check` needs once that has ended."""
        is_traced, go = os.pipe()

        def enter() -> None:
            os.close(go)
            if not os.read(is_traced, 1):
                return
            os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for name, namespace in self.inside.items():
                if not (online and name == "net"):
                    kernel.join(namespace)
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
                score.write("1000")
            # No namespace holds the kernel's keyrings.
            kernel.intercept(dict.fromkeys(("add_key", "request_key", "keyctl")), kernel.FAIL | errno.EPERM)
            preparation.set_download_only(online)
            kernel.intercept(walls.calls(is_thorough), kernel.TRACE)
            kernel.keep_capabilities(CAPABILITIES)
            self.prove(online)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            os.execve("/bin/sh", ["sh", "-c", command], {**preparation.environment(), **self._become(user)})

        child, hear = _fork(enter)
        os.close(is_traced)
        with open(go, "wb") as traced:
            self.witness.tracer.adopt(child)
            traced.write(b"!")
        return child, hear

    def prove(self, online: bool) -> None:
        """From inside, by the very process that is about to become the command."""
        shared = [name for name, own in _namespaces().items() if own == self.outside[name]]
        open_mounts = [
            one.path for one in mounts.table() if one.device in self.devices and "ro" not in one.options
        ]
        powers = [name for name, held in kernel.capabilities().items() if held & ~CAPABILITIES]
        if faults := [*(name for name in shared if not (online and name == "net")), *open_mounts, *powers]:
            raise OSError(f"its view did not pass the proof ({', '.join(faults)})")

    def _become(self, user: str | None) -> dict[str, str]:
        account: Any = self.login
        try:
            account = (
                pwd.getpwuid(int(user)) if user and user.isdigit() else pwd.getpwnam(user or account.pw_name)
            )
        except KeyError:
            if user:
                os.write(2, f"sudo: unknown user {user}\n".encode(errors="replace"))
                os._exit(1)
        with contextlib.suppress(OSError):
            os.chdir(self.login.pw_dir)
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
        return {
            "HOME": account.pw_dir,
            "USER": account.pw_name,
            "LOGNAME": account.pw_name,
            "SHELL": account.pw_shell,
        }

    def is_full(self) -> bool:
        room = os.statvfs(mounts.STAGE)
        return room.f_bavail * room.f_frsize < 1 << 20 or room.f_favail < 16

    def end(self) -> None:
        os.close(self.lifeline)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.waitpid(-1, tracer.THREADS_TOO)
