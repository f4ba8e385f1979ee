"""Finds what a reviewer must not miss in a task whose module does not say it: wider modes, and commands."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..seams import module

# A kind, an action and a name, as in `gist`.
Risk = tuple[str, str, str]

GRANTING = re.compile(r"/sudoers(\.d(/|$)|$)|/doas\.conf$|/authorized_keys2?(/|$)")
OLD_MODE, NEW_MODE = re.compile(r"^(?:-mode: |mode: (?=\d+ →))(\d+)", re.M), re.compile(r"^\+?mode: ", re.M)
# For others to read or write, for the group to write, and to run as the owner or the group.
OPENING, ALWAYS_RISKY = 0o6066, 0o6002
_START = r"(?:^|[;&|(]|\b(?:sudo|then|do|else) )\s*(?:/[\w/]*/)?"
_UNIT = r"((?:{{.*?}}|[\w@.-])+)"
SYSTEMCTL = re.compile(
    rf"{_START}systemctl (?:-\S+ )*(?:try-|reload-or-)?(restart|reload|stop) (?:-\S+ )*{_UNIT}", re.M
)
SERVICE = re.compile(rf"{_START}service {_UNIT} (restart|reload|stop)\b", re.M)
REBOOT = re.compile(rf"{_START}(?:systemctl )?(?:reboot|shutdown|poweroff)(?![\w.-])", re.M)
REMOVAL = re.compile(rf"{_START}rm (?:-\S+ )*-[a-z]*[rR][a-z]* (?:-\S+ )*((?:{{{{.*?}}}}|[^\s;&|])+)", re.M)


def of_modes(args: Mapping[str, Any], changes: list[dict[str, Any]]) -> Iterator[Risk]:
    for change in changes:
        text = "" if change["text"].startswith("@@") else change["text"]
        old = int(found[1], 8) if (found := OLD_MODE.search(text)) else None
        new = module.mode_bits(args.get("mode"), old or 0)
        is_new_file = change["text"].startswith("@@ -0,0") or (old is None and NEW_MODE.search(text))
        if new is None or not change["path"]:
            continue
        if old is not None and new & ~old & OPENING:
            yield "access", "change", f"{change['path']}: mode {old:04o} → {new:04o}"
        elif is_new_file and new & ALWAYS_RISKY and not new & 0o1000:
            yield "access", "change", f"{change['path']}: mode {new:04o}"


def of_a_command(args: Mapping[str, Any]) -> Iterator[Risk]:
    """Check mode does not run a command, so its words are all that there is to go by."""
    argv = args.get("argv")
    text = str(args.get("_raw_params") or args.get("cmd") or " ".join(map(str, argv or ())))[:16384]
    yield from (("services", verb, name) for verb, name in SYSTEMCTL.findall(text))
    yield from (("services", verb, name) for name, verb in SERVICE.findall(text))
    yield from (("files", "remove", path) for path in REMOVAL.findall(text))
    yield from [("reboots", "change", "")] * bool(REBOOT.search(text))
