"""A run's claim speaks for it while it has no session, and tells it later whether another run got in."""

import os
import time

from . import folder

START = "playgate-lock-"
# How long a claim holds after its session's end, and after a boot.
SECONDS, SECONDS_AFTER_A_BOOT = 10, 180
LONGEST_REBOOT = 1800
FORGOTTEN_AFTER = 86400


def _proc(path: str) -> str:
    with open("/proc/" + path) as file:
        return file.read().split()[0]


def place() -> str:
    """Containers can share a kernel and a network. Each has a `/run` of its own."""
    return str(os.stat("/run" if os.path.isdir("/run") else "/").st_dev)


def machine() -> str:
    """Another after each boot."""
    return str(folder.attempt(_proc, "sys/kernel/random/boot_id")) + "-" + place()


class Claim:
    def __init__(self, run: str) -> None:
        self.stem = START + "".join(letter for letter in run if letter.isalnum()) + "."
        self.name = self.stem + str(os.getuid())
        self.is_made = False

    def lost_to(self) -> str:
        return folder.read(self.stem + "lost")

    def _others(self) -> list[tuple[str, float]]:
        """Each with its age."""
        found = folder.find(START)
        return [
            (name, abs(time.time() - one.st_mtime)) for name, one in found if not name.startswith(self.stem)
        ]

    def rival(self) -> str:
        """The holder of another claim that still stands."""
        for name, age in self._others():
            where, _, holder = folder.read(name).partition("\n")
            has_just_booted = float(folder.attempt(_proc, "uptime") or "inf") < SECONDS_AFTER_A_BOOT
            if holder and age < (SECONDS if where == machine() else LONGEST_REBOOT * has_just_booted):
                return holder
        return ""

    def oust_others(self, holder: str) -> None:
        for name, age in self._others():
            if name.endswith(".lost") and age < FORGOTTEN_AFTER:
                continue
            if age < FORGOTTEN_AFTER:
                folder.write(name.rpartition(".")[0] + ".lost", holder)
            folder.remove(name)

    def renew(self, holder: str) -> None:
        if not (self.is_made and folder.touch(self.name)):
            folder.write(self.name, machine() + "\n" + holder)
        self.is_made = True

    def withdraw(self) -> None:
        folder.remove(self.name)
        self.is_made = False
