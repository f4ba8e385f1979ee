"""Reads from the upper layers what has changed in the view since the last look."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from . import files
from .files import State
from .mounts import ROOT

MAX_KEPT_BYTES = 32 << 20
# For one task.
MAX_SHOWN = 50
MAX_PATHS = 20000


class Layer:
    def __init__(self, uppers: dict[str, str], noise: list[str]) -> None:
        self.uppers = uppers
        # As in `report.hide`: a pattern that does not begin at the root matches at any depth.
        rooted = (pattern if pattern.startswith("/") else f"*/{pattern}" for pattern in noise)
        self.noise = re.compile("|".join(map(fnmatch.translate, rooted)))
        self.stamps: dict[str, tuple[int, ...]] = {}
        self.known: dict[str, State | None] = {}
        self.kept_bytes = 0
        # The files that have content which no reviewer has seen, and those that `no_log` covers.
        self.generated: set[str] = set()
        self.unspoken: set[str] = set()
        self.look("install")

    def look(self, kind: str, unspoken: bool = False, about: Sequence[str] = ()) -> dict[str, Any]:
        """`kind` is that of the task. It has diffs of its own for the paths in `about`."""
        suspects = sorted(self._suspects())
        owned = self._of_packages(suspects)
        self.generated.update(path for path in suspects if kind == "command" or not os.path.lexists(path))
        self.unspoken.update(path for path in suspects if unspoken and os.path.isfile(ROOT + path))
        found: dict[str, Any] = {"changes": [], "left_out": 0, "more": 0, "paths": []}
        found["about"] = {path: {"names": _names(path), "secret": self._own_secrecy(path)} for path in about}
        for path in suspects:
            if self.noise.match(path):
                found["left_out"] += os.path.isfile(ROOT + path) and "ansible" not in path
                continue
            quiet = kind == "install" or path in owned
            wanted = not quiet or path.startswith("/etc/")
            old = self.known[path] if path in self.known else files.read("", path, wanted)
            new = files.read(ROOT, path, wanted)
            self._keep(path, new)
            if (old and old[:5]) == (new and new[:5]) or "special" in (old and old.kind, new and new.kind):
                continue
            if len(found["paths"]) < MAX_PATHS:
                found["paths"].append([path, new.kind if new else "gone", old.kind if old else "new"])
            if quiet:
                found["left_out"] += bool(new and new.kind != "directory")
            elif len(found["changes"]) < MAX_SHOWN:
                found["changes"].append(_describe(path, old, new, self._secrecy(path, old, new)))
            else:
                found["more"] += 1
        return found

    def _secrecy(self, path: str, *states: State | None) -> str | None:
        if self.unspoken.intersection(_names(path)):
            return "hidden, because a task with `no_log` or `diff: false` wrote to it"
        return next(filter(None, (files.secrecy(ROOT, path, state) for state in states)), None)

    def _own_secrecy(self, path: str) -> str | None:
        """A module's diff of a file that the host has is one that any plan shows."""
        states = [self.known.get(path), files.read(ROOT, path)] if path in self.generated else []
        return self._secrecy(path, *states)

    def _keep(self, path: str, state: State | None) -> None:
        self.kept_bytes += len(state.text or b"") if state else 0
        if state and state.text and self.kept_bytes > MAX_KEPT_BYTES and not path.startswith("/etc/"):
            self.known[path] = state._replace(text=None, lack="its earlier content was not kept")
        else:
            self.known[path] = state

    def _suspects(self) -> set[str]:
        before, self.stamps = self.stamps, {}
        for mount, upper in self.uppers.items():
            self.stamps.update(_walk(upper, mount))
        found = {path for path in {*before, *self.stamps} if before.get(path) != self.stamps.get(path)}
        # A folder that was removed and made anew has no mark for each file that it has lost.
        for folder in [path for path in found if not self.noise.match(f"{path}/x")]:
            with contextlib.suppress(OSError):
                if not os.path.islink(ROOT + folder):
                    lost = set(os.listdir(folder)) - set(os.listdir(ROOT + folder))
                    found.update(os.path.join(folder, name) for name in lost)
        return found

    def _of_packages(self, paths: list[str]) -> set[str]:
        """For a command that runs dpkg itself."""
        owned: set[str] = set()
        for path in fnmatch.filter(paths, "/var/lib/dpkg/info/*.list"):
            with contextlib.suppress(OSError), open(ROOT + path, errors="surrogateescape") as names:
                owned.update(one for name in names for one in (name.strip(), f"/usr{name.strip()}"))
        return owned


def _walk(upper: str, mount: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    folders = [(upper, mount)]
    while folders:
        folder, seen_as = folders.pop()
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                own, path = entry.stat(follow_symlinks=False), os.path.join(seen_as, entry.name)
                yield path, (own.st_ino, own.st_ctime_ns, own.st_mtime_ns, own.st_size)
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, path))


def _names(path: str) -> list[str]:
    """Its names, and those of the files that it may be a backup of."""
    start = path.rfind("/") + 2
    return [path, *(path[:at] for at in range(start, len(path)) if path[at] in ".~")]


def _describe(path: str, old: State | None, new: State | None, secret: str | None) -> dict[str, Any]:
    change: dict[str, Any] = {
        "path": path,
        "names": _names(path),
        "new": old is None,
        "attributes": [_attributes(old), _attributes(new)],
    }
    if (old and old.content) != (new and new.content):
        texts = [state.text if state else b"" for state in (old, new)]
        change["note"] = secret or (new and new.lack) or (old and old.lack)
        if not change["note"]:
            change["texts"] = [(text or b"").decode(errors="replace") for text in texts]
    return change


def _attributes(state: State | None) -> dict[str, str]:
    if state is None:
        return {"state": "absent"}
    if state.kind == "link":
        return {"state": "link", "src": state.content}
    owners = {"owner": _name("passwd", state.uid), "group": _name("group", state.gid)}
    return {"state": state.kind, "mode": f"{state.mode:04o}", **owners}


def _name(database: str, number: int) -> str:
    with contextlib.suppress(OSError), open(f"{ROOT}/etc/{database}", errors="replace") as lines:
        return next(
            (line.split(":")[0] for line in lines if line.split(":")[2:3] == [str(number)]), str(number)
        )
    return str(number)
