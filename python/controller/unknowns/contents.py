"""What packages bring, by the word of the host's package manager."""

import dataclasses
import functools
import os
import posixpath
import re
import shlex
from collections.abc import Iterable

from .. import notes
from ..seams.action import Action
from .things import DAEMON, DEBS, GROUP, LIBRARY, PATH, PROGRAM, RPMS, SERVICE, USER, Lack, Thing

MAX_BYTES = 300 << 20
SCRIPTS = "\nplaygate-scripts\n"
# The packages are downloaded as the login user, into a folder that is gone afterwards. Nothing is installed.
ASK = {
    DEBS: f"""folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT && cd "$folder" &&
apt-get download --print-uris "$@" | awk '{{size += $3}} END {{exit size > {MAX_BYTES}}}' &&
timeout 120 apt-get download -qq "$@" >&2 &&
for deb in *.deb; do dpkg-deb --fsys-tarfile "$deb" | tar t; done |
grep -Ev '^./usr/share/(doc|man|locale)/.' &&
printf '{SCRIPTS}' && for deb in *.deb; do dpkg-deb --info "$deb" preinst postinst 2>/dev/null; done; true""",
    RPMS: 'timeout 120 dnf --quiet repoquery --list "$@"',
}
MAKES_ACCOUNTS = re.compile(r"(?im)^.*(add(user|group)|(user|group)add|getent|(user|group)\w*=).*$")
# Daemons make their own files elsewhere.
INSTALLED = ("/etc/", "/usr/", "/lib/", "/opt/")


@dataclasses.dataclass
class Contents:
    paths: set[str]
    # The folders that come empty, for a script or a daemon to fill.
    empty: set[str]
    # The packages' install scripts, which only apt gives.
    scripts: str | None

    def settles(self, lack: Lack) -> bool:
        """Whether the listing is the last word on that lack, so that the packages' names do not count."""
        return self.scripts is not None and lack.kind == PATH and lack.name.startswith(INSTALLED)

    def bring(self, lack: Lack) -> bool:
        if lack.kind == PATH:
            return bool({lack.name, f"/usr{lack.name}", lack.name.removeprefix("/usr")} & self.paths)
        name = re.escape(re.sub(r"@[^.]*", "@", lack.name))
        ends = {SERVICE: rf"/(systemd/system|init\.d)/{name}(\.service)?", PROGRAM: f"bin/{name}"}
        return lack.kind in ends and bool(re.search(f"(?m){ends[lack.kind]}$", self._listing))

    def may_bring(self, lack: Lack) -> bool:
        if lack.kind == PATH:
            folder, name = posixpath.split(lack.name)
            is_named = self._mention(name) and (folder in self.paths or self._mention(folder))
            is_inside = any(lack.name.startswith(f"{one}/") for one in self.empty)
            return is_inside or self._mention(lack.name) or (is_named and folder.count("/") > 1)
        if lack.kind in (USER, GROUP):
            lines = "\n".join(found[0] for found in MAKES_ACCOUNTS.finditer(self.scripts or ""))
            return self._mention(lack.name, lines)
        if lack.kind == LIBRARY:
            libraries = re.findall(r"-packages/(\w+)", self._listing.lower())
            return bool(set(libraries) & set(re.findall(r"\w+", lack.name.lower())))
        if lack.kind == DAEMON:
            return bool(re.search(r"(?m)/systemd/system/.*\.service$", self._listing))
        return lack.kind == PROGRAM and self._mention(lack.name)

    @functools.cached_property
    def _listing(self) -> str:
        return "\n".join(self.paths)

    def _mention(self, word: str, text: str | None = None) -> bool:
        return bool(
            re.search(
                rf"(?<![\w.-]){re.escape(word)}(?![\w.-])", (self.scripts or "") if text is None else text
            )
        )


def parse(answer: str) -> Contents | None:
    listing, has_scripts, scripts = answer.replace("\r", "").partition(SCRIPTS)
    entries = {line.removeprefix(".") for line in listing.splitlines() if line.startswith(("./", "/"))}
    paths = {entry.rstrip("/") for entry in entries}
    folders = {entry.rstrip("/") for entry in entries if entry.endswith("/") and entry.count("/") > 2}
    code = re.sub(r"(?m)^\s*#.*", "", scripts).replace("\\\n", " ")
    empty = folders - set(map(posixpath.dirname, paths))
    return Contents(paths, empty, code if has_scripts else None) if paths else None


def ask(action: Action, things: Iterable[Thing]) -> None:
    """One host answers for all that would install the same versions."""

    def answer(thing: Thing) -> bytes:
        command = shlex.join(["sh", "-c", ASK[thing.kind], "-", *thing.name.split()])
        return str(action.shell(command, sudoable=False)["stdout"]).encode(errors="replace")

    for thing in things:
        if thing.kind in ASK and thing.name not in _parsed:
            notes.made_once(notes.key(thing.name), functools.partial(answer, thing))


_parsed: dict[str, Contents | None] = {}


def of(thing: Thing) -> Contents | None:
    """None unless a host has been asked, and has answered."""
    if thing.name not in _parsed and os.path.exists(notes.path("made", notes.key(thing.name))):
        _parsed[thing.name] = parse(notes.made_once(notes.key(thing.name), bytes).decode())
    return _parsed.get(thing.name)
