"""Keeps out of a diff the lines that only the host has, where other users cannot read the file."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import given, results
from ..seams.action import Action
from ..seams.protocols import Task
from . import secrecy

NOTE = "the lines that only the host has are hidden, because other users cannot read the file"
MASK = "***"
# The file, and then each folder above it.
LIST = (
    'f=$(readlink -f -- {0}) || f={0}; set --; while set -- "$@" "${{f:-/}}"; [ -n "$f" ]; do'
    ' case $f in */*) f=${{f%/*}};; *) f=;; esac; done; ls -dLin -- "$@"; echo end'
)
ENTRY = re.compile(r"^ *(\d+) ([-a-z])\S{6}(\S)\S(\S)", re.M)
# What modules write around the lines that they are given.
FRAME = "# BEGIN END ANSIBLE MANAGED BLOCK #Ansible: * = []"
PIECE = re.compile(r"\w+|[^\w\s]{4,}")


def screen(action: Action, task: Task, change: dict[str, Any], was_open: bool | None) -> None:
    """`was_open` is whether others could read the file before the task, where the task has said."""
    lines = change["text"].split("\n")
    if not any(line.startswith("@@ -") and not line.startswith("@@ -0,0 ") for line in lines):
        return
    screened = without_the_hosts(lines, task.args, _writes_all_of_it(task))
    if screened != lines and not _is_open(action, change, was_open):
        change.update(text="\n".join(screened), note=change["note"] or NOTE)


def without_the_hosts(lines: list[str], args: Mapping[str, Any], is_whole: bool) -> list[str]:
    """`is_whole`: the task has supplied the whole file, so its new side is the playbook's own."""
    supplied = {line[1:] for line in lines if is_whole and line.startswith(("+", " "))}
    pieces = set() if is_whole else set(PIECE.findall(" ".join([FRAME, *map(_text, args.values())])))

    def may_show(line: str) -> bool:
        is_given = line[1:] in supplied or pieces.issuperset(PIECE.findall(line[1:]))
        return (
            is_given or not line.startswith(("+", "-", " ")) or bool(secrecy.PUBLIC_KEY.fullmatch(line[1:]))
        )

    return [line if may_show(line) else line[0] + MASK for line in lines]


def mode_before(result: Mapping[str, Any]) -> bool | None:
    """For `screen`, from the diff of the file's attributes."""
    raw = result.get("diff")
    for diff in raw if isinstance(raw, list) else []:
        before = diff.get("before") if isinstance(diff, Mapping) else None
        if isinstance(before, Mapping) and re.fullmatch("[0-7]{3,4}", str(before.get("mode"))):
            return str(before["mode"])[-1] in "4567"
    return None


def _text(value: Any) -> str:
    parts = (
        value.items() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else None
    )
    return str(value) if parts is None else " ".join(map(_text, parts))


def _writes_all_of_it(task: Task) -> bool:
    is_remote = str(task.args.get("remote_src")).lower() in ("true", "yes", "1")
    return results.action(task) in ("copy", "template", "win_copy", "win_template") and not is_remote


def _is_open(action: Action, change: Mapping[str, Any], was_open: bool | None) -> bool:
    path = str(change["path"] or "")
    if "/" not in path:
        # A crontab, or a module's account of some state. One line of that is a setting.
        old = sum(line.startswith((" ", "-")) for line in change["text"].split("\n"))
        return old <= 1 and not path.startswith("crontab")
    return is_open(action, path, was_open)


def is_open(action: Action, path: str, was_open: bool | None = None) -> bool:
    """What cannot be found out counts as closed. A replay has nothing that only the host has."""
    if given.job.replay:
        return True
    if was_open is False or action.connection.is_windows:
        return False
    try:
        listed = action.shell(LIST.format(shlex.quote(path)))["stdout"]
    except Exception:
        return False
    entries = ENTRY.findall(listed)
    # The folders that hold the project itself are the job's workspace, and no store of a host's.
    ours = {str(folder.stat().st_ino) for folder in (Path.cwd() / "x").parents}
    is_reachable = all(enter in "xt" or inode in ours for inode, kind, _, enter in entries if kind == "d")
    modes = [read for _, kind, read, _ in entries if kind != "d"]
    # Without a file, the diff is of something else, unless the task has just removed it.
    is_readable = was_open or (modes == ["r"] if modes else action.task.args.get("state") != "absent")
    return bool(entries) and listed.rstrip().endswith("end") and is_reachable and is_readable
