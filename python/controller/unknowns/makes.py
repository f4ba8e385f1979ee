"""What a task that was not run for real would make on its host."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..reporting import touched
from .things import (
    DAEMON,
    DEBS,
    FILE,
    FOLDER,
    GONE,
    GROUP,
    PACKAGE,
    REPOSITORY,
    RPMS,
    SCRIPT,
    STEM,
    TREE,
    USER,
    Thing,
)

COMMANDS = {"command", "shell", "raw", "script"}
INSTALLERS = {
    "apt",
    "dnf",
    "dnf5",
    "yum",
    "package",
    "zypper",
    "apk",
    "pacman",
    "pip",
    "pipx",
    "snap",
    "npm",
    "gem",
}
SERVICES = {"service", "systemd", "systemd_service", "sysvinit"}
REPOSITORY_MODULE = re.compile(r"_repo(sitory)?$|^copr$")
REPOSITORY_FILE = re.compile(r"/etc/(apt/sources\.list|yum\.repos\.d/|zypp/repos\.d/|apk/repositories)")
REPOSITORY_PACKAGE = re.compile(r"-(release|repo|apt-config)\b")
MAKE_PARENTS = {"lineinfile", "blockinfile", "ini_file"}
# These modules are known to write their one path and nothing beside it.
PLAIN = {*MAKE_PARENTS, "assemble", "copy", "file", "get_url", "replace", "template"}
SKELETON = (".bashrc", ".bash_profile", ".bash_logout", ".profile")


def things(action: str, args: Mapping[str, Any], result: Mapping[str, Any]) -> list[Thing]:
    paths = sorted({posixpath.normpath(path) for path in [*touched.paths(args), *touched.paths(result)]})
    if action in COMMANDS:
        return list(_of_command(args))
    if str(args.get("state")) in ("absent", "removed", "stopped") or action in touched.ONLY_READ:
        return [Thing(GONE, path) for path in paths if action == "file"]
    if action in INSTALLERS:
        return list(_of_installer(args, result))
    if action in SERVICES:
        return [Thing(DAEMON, str(args.get("name")))] if args.get("state") in ("started", "restarted") else []
    if action in ("user", "group"):
        return list(_of_account(action, args))
    if REPOSITORY_MODULE.search(action):
        return [Thing(REPOSITORY, "")]
    return [thing for path in paths for thing in _of_path(action, path, args)]


def _of_command(args: Mapping[str, Any]) -> Iterator[Thing]:
    words = [args.get("_raw_params"), args.get("cmd"), *(args.get("argv") or []), args.get("chdir")]
    text = " ".join(str(word) for word in words if word)
    if created := args.get("creates"):
        yield Thing(FOLDER, posixpath.dirname(str(created)))
        yield Thing(FILE, posixpath.normpath(str(created)))
    if REPOSITORY_FILE.search(text) or re.search(r"add-apt-repository|config-manager", text):
        yield Thing(REPOSITORY, "")
    yield Thing(SCRIPT, text)


def _of_installer(args: Mapping[str, Any], result: Mapping[str, Any]) -> Iterator[Thing]:
    asked = args.get("name") or args.get("pkg") or args.get("package") or args.get("deb") or []
    names = [str(name) for name in (asked.split(",") if isinstance(asked, str) else asked)]
    # apt names what it would bring along.
    for name in [*names, *re.findall(r"^Inst (\S+)", str(result.get("stdout")), re.M)]:
        yield Thing(PACKAGE, re.split(r"[=<>:_\[ ]", posixpath.basename(name.strip()))[0])
        if REPOSITORY_PACKAGE.search(name):
            yield Thing(REPOSITORY, "")
    debs = re.findall(r"^Inst (\S+)(?: \[\S+\])? \((\S+)", str(result.get("stdout")), re.M)
    rpms = re.findall(r"Installed: ([\w.+:~^-]+)", str(result.get("results")))
    for kind, packages in ((DEBS, map("=".join, debs)), (RPMS, rpms)):
        yield from [Thing(kind, listed)] if (listed := " ".join(sorted(packages))) else []
    if folder := args.get("virtualenv"):
        yield from (Thing(kind, posixpath.normpath(str(folder))) for kind in (FOLDER, TREE))


def _of_account(action: str, args: Mapping[str, Any]) -> Iterator[Thing]:
    name = str(args.get("name") or args.get("user"))
    if action == "group" or not args.get("group"):
        yield Thing(GROUP, name)
    if action == "group":
        return
    yield Thing(USER, name)
    if str(args.get("create_home", args.get("createhome"))).lower() not in ("false", "no"):
        for home in (posixpath.normpath(str(args.get("home") or f"/home/{name}")), f"~{name}"):
            yield Thing(FOLDER, home)
            yield from (Thing(FILE, f"{home}/{file}", likely=True) for file in SKELETON)
            if args.get("generate_ssh_key"):
                yield Thing(TREE, f"{home}/.ssh")


def _of_path(action: str, path: str, args: Mapping[str, Any]) -> Iterator[Thing]:
    state, source = args.get("state"), str(args.get("src") or args.get("url") or "")
    if REPOSITORY_FILE.match(path):
        yield Thing(REPOSITORY, "")
    if action in touched.FILL_A_FOLDER or (action == "copy" and source.endswith("/")):
        # `unarchive` makes what is in its folder, and never the folder.
        yield from (Thing(kind, path) for kind in ([TREE] if action == "unarchive" else [FOLDER, TREE]))
        return
    yield Thing(FOLDER if state in ("directory", "mounted") else FILE, path)
    if action not in PLAIN:
        yield Thing(STEM, path)
    if state in ("link", "mounted"):
        yield Thing(TREE, path)
    elif action in MAKE_PARENTS:
        yield Thing(FOLDER, posixpath.dirname(path))
    elif source and action in ("copy", "template", "get_url"):
        # The path may be a folder, and the source of `copy` too.
        inside = posixpath.join(path, posixpath.basename(source))
        yield Thing(TREE if action == "copy" else FILE, inside)
        if str(args.get("dest")).endswith("/") and action != "get_url":
            yield Thing(FOLDER, path)
