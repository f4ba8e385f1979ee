"""Tells when a Python that was started now, through a new login and `become`, could differ from this one."""

import os
import site
import sys
from typing import Any

# A file that is made or replaced changes its folder, so /etc stands for most. These are edited in place too.
FILES = """
/etc /etc/passwd /etc/group /etc/shadow /etc/environment /etc/sudoers /etc/profile /etc/bash.bashrc
/etc/bashrc /etc/nsswitch.conf /etc/login.defs /etc/localtime /etc/locale.conf /etc/default/locale
/etc/ssh/sshrc /etc/zsh/zshenv /usr/lib/locale /usr/lib/locale/locale-archive /usr/local/etc
"""
FOLDERS = "/etc/sudoers.d /etc/security /etc/security/limits.d /etc/pam.d /etc/profile.d"
AT_HOME = ".profile .bashrc .bash_profile .zshenv .cshrc .pam_environment .ssh/rc .ssh/environment"


def stamp(path: str) -> Any:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime, found.st_ctime


def _entries(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    except OSError:
        return []


def of_a_login() -> list[str]:
    homes = {os.path.expanduser("~"), os.path.expanduser("~" + os.environ.get("SUDO_USER", ""))}
    paths = FILES.split() + [os.path.join(home, name) for home in homes for name in AT_HOME.split()]
    for folder in FOLDERS.split():
        paths += [folder] + _entries(folder)
    # Also the folders for libraries that do not exist yet. An old virtualenv has no function for them.
    libraries = sys.path + getattr(site, "getsitepackages", list)() + [site.USER_SITE or ""]
    paths += [path for one in libraries for path in _entries(one) if path.endswith((".pth", "customize.py"))]
    return paths + libraries + [sys.executable] + os.environ.get("PATH", "").split(os.pathsep)


def of_apt() -> list[str]:
    """Its library reads these as it is imported, or with a cache that is kept."""
    folders = ["/etc/apt", "/etc/apt/apt.conf.d", "/etc/apt/preferences.d"]
    return folders + [path for folder in folders for path in _entries(folder)] + ["/var/lib/dpkg/arch"]


class Surroundings:
    def __init__(self, watched: Any) -> None:
        self.paths = sorted({path for path in watched() if os.path.isabs(path)})
        self.at_start = self._now()

    def _now(self) -> Any:
        return os.uname(), [stamp(path) for path in self.paths]

    def have_changed(self) -> bool:
        return bool(self._now() != self.at_start)


def was_started_as(program: str) -> bool:
    """False for a script that starts Python, which could do something else each time."""
    found = (os.path.join(folder, program) for folder in os.environ.get("PATH", "").split(os.pathsep))
    first = next((path for path in found if os.access(path, os.X_OK)), program)
    return os.path.realpath(os.path.expanduser(first)) == os.path.realpath(sys.executable)
