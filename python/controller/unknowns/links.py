"""Ties what a task lacks to the earlier task that would make it. When in doubt, there is no link."""

import difflib
import posixpath
import re
from collections.abc import Iterator, Sequence

from . import contents
from .things import (
    DAEMON,
    DEBS,
    FILE,
    FOLDER,
    GONE,
    GROUP,
    LIBRARY,
    PACKAGE,
    PATH,
    PROGRAM,
    REPOSITORY,
    RPMS,
    SCRIPT,
    SERVICE,
    STEM,
    TREE,
    USER,
    Cause,
    Lack,
    Thing,
)

# Words that many packages and paths have, and that so relate nothing.
COMMON = re.compile(
    r"etc|usr|var|opt|srv|run|tmp|log|logs|home|local|share|s?bin|conf|config|default|system|service|server|client"
    r"|common|core|base|data|dev|devel|doc|utils|tools|light|full|daemon|plugins?|modules?|files?|python|perl|ce|."
)
KIN = {"mariadb": "mysql", "postgresql": "postgres", "http": "apache", "name": "bin", "samba": "smb"}
UNIT_FOLDER = re.compile(r"/systemd/(system|user)$|/init\.d$")


def explain(lacks: Sequence[Lack], things: Sequence[Thing], role: str) -> Cause | None:
    """The surest link, and of those the earliest."""
    causes = (cause for lack in lacks for cause in _causes(lack, _standing(lack, things), role))
    return min(causes, key=lambda cause: cause.likely, default=None)


def alters(path: str, things: Sequence[Thing]) -> Cause | None:
    """Why a look at this path may find something else in an apply."""
    path = posixpath.normpath(path)
    gone = (Cause(thing.task) for thing in things if thing.kind == GONE and _within(path, thing.name))
    return explain([Lack(PATH, path)], things, "") or next(gone, None)


def alters_within(path: str, things: Sequence[Thing]) -> Cause | None:
    """The task that writes or removes this path, or anything in it."""
    for thing in things:
        is_inside = thing.kind in (FILE, GONE, TREE) and _within(thing.name, path)
        if is_inside or (thing.kind in (GONE, TREE) and _within(path, thing.name)):
            return Cause(thing.task, thing.likely)
    return None


def _standing(lack: Lack, things: Sequence[Thing]) -> Sequence[Thing]:
    """What came before a removal of the path does not count."""
    removals = [at for at, one in enumerate(things) if one.kind == GONE and _within(lack.name, one.name)]
    return things[removals[-1] :] if removals else things


def _causes(lack: Lack, things: Sequence[Thing], role: str) -> Iterator[Cause]:
    listed = [(thing, own) for thing in things if thing.kind in (DEBS, RPMS) and (own := contents.of(thing))]
    for thing, own in listed:
        if (is_sure := own.bring(lack)) or own.may_bring(lack):
            yield Cause(thing.task, thing.likely or not is_sure)
    settled = {thing.task for thing, own in listed if own.settles(lack)}
    for thing in things:
        if _is_named(lack, thing):
            yield Cause(thing.task, thing.likely)
        elif _is_likely(lack, thing) and not (thing.kind == PACKAGE and thing.task in settled):
            yield Cause(thing.task, True)
    known = {thing.task for thing, _ in listed if lack.kind != LIBRARY}
    packages = [thing for thing in things if thing.kind == PACKAGE and thing.task not in known]
    # A package's services and programs can have any name. One very near its own is a typing error.
    is_slip = lack.kind != LIBRARY and any(_is_slip(lack.name, thing) for thing in things)
    if lack.kind in (SERVICE, PROGRAM, LIBRARY) and not is_slip:
        yield from (Cause(thing.task, True) for thing in reversed(packages) if thing.role == role)


def _is_named(lack: Lack, thing: Thing) -> bool:
    if lack.kind == PATH:
        made = thing.kind == FOLDER and _within(thing.name, lack.name)
        return made or (thing.kind == FILE and thing.name == lack.name)
    if lack.kind == SERVICE:
        return unit(thing) == bare(lack.name)
    if lack.kind == PROGRAM:
        return thing.kind == FILE and thing.name.endswith(f"bin/{lack.name}")
    return lack.kind in (USER, GROUP) and (thing.kind, thing.name) == (lack.kind, lack.name)


def _is_likely(lack: Lack, thing: Thing) -> bool:
    if lack.kind == PACKAGE or (lack.kind == DAEMON and thing.kind != PACKAGE):
        return thing.kind == (REPOSITORY if lack.kind == PACKAGE else DAEMON)
    if lack.kind == LIBRARY and thing.kind != PACKAGE:
        return (
            thing.kind == SCRIPT
            and "install" in thing.name
            and _names_a_library(lack, thing.name.rpartition("install")[2])
        )
    if lack.kind == LIBRARY:
        return _names_a_library(lack, thing.name)
    if thing.kind == PACKAGE:
        return bool(_stems(lack.name) & _stems(thing.name))
    if thing.kind == SCRIPT:
        return bool(re.search(rf"(?<![\w.-]){re.escape(bare(lack.name))}(?![\w-])", thing.name))
    if thing.kind == STEM:
        return lack.name.startswith(f"{thing.name}.")
    if thing.kind == TREE and lack.kind == PATH:
        return _within(lack.name, thing.name)
    return thing.kind == TREE and lack.kind == PROGRAM and thing.name.endswith("bin")


def _names_a_library(lack: Lack, packages: str) -> bool:
    return any(len(stem) > 2 and stem.removeprefix("py") in lack.name.lower() for stem in _stems(packages))


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def bare(name: str) -> str:
    """An instance, `a@b`, comes from the file `a@`."""
    return re.sub(r"@[^./]*", "@", name).removesuffix(".service")


def unit(thing: Thing) -> str | None:
    folder, name = posixpath.split(thing.name)
    return bare(name) if thing.kind == FILE and UNIT_FOLDER.search(folder) else None


def _stems(name: str) -> set[str]:
    words = (word for word in re.findall("[a-z]+", name.lower()) if not COMMON.fullmatch(word))
    stems = (re.sub(r"^(lib|open)|d$", "", word) for word in words)
    return {KIN.get(stem, stem) for stem in stems if len(stem) > 1 and stem != "system"}


def _is_slip(name: str, thing: Thing) -> bool:
    meant = thing.name if thing.kind == PACKAGE else unit(thing)
    return any(difflib.get_close_matches(stem, _stems(meant or ""), cutoff=0.75) for stem in _stems(name))
