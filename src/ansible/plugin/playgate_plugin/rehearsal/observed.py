"""Makes changes of what a task has left in the view's upper layer."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from .. import diffs
from ..effects import Effect
from ..unknowns.makes import COMMANDS
from ..unknowns.things import FILE, FOLDER, GONE, Thing

# The rest of what a new account brings follows from these.
ACCOUNTS = ("/etc/passwd", "/etc/group")


def add(effect: Effect, found: Mapping[str, Any], action: str) -> None:
    """A module's own diff comes first. By their last part, since a link may lead to the file."""
    secret = {posixpath.basename(path): why for path, why in found["secret"].items()}
    told = set()
    for change in effect.changes:
        name = posixpath.basename(change["path"] or "")
        if name in secret and change["text"].startswith("@@"):
            change.update(text="", note=secret[name])
        if change["text"] or change["note"]:
            told.add(name)
    untold = [change for change in found["changes"] if posixpath.basename(change["path"]) not in told]
    shown = [change for change in untold if action not in ("user", "group") or change["path"] in ACCOUNTS]
    with_diff = bool(effect.task.diff)
    effect.observed = [one for change in shown for one in _changes(change, action in COMMANDS, with_diff)]
    if found["more"]:
        effect.observed.append(_change(None, "", f"and {found['more']} more files"))
    effect.left_out = found["left_out"] + len(untold) - len(shown)
    if found["paths"]:
        folders = [path for path, new, old in found["paths"] if (new, old) == ("gone", "directory")]
        effect.touch({"files": [path for path, *_ in found["paths"]], "folders": folders})


def _changes(change: Mapping[str, Any], is_command: bool, with_diff: bool) -> Iterator[dict[str, Any]]:
    """What a module brings, such as the files of an archive, is only named."""
    path, (old, new) = change["path"], change["attributes"]
    if not with_diff or (change["new"] and not is_command):
        yield _change(path, "", None)
        return
    text, note = diffs.between(*change["texts"]) if "texts" in change else ("", change.get("note"))
    if text or note:
        yield _change(path, text, note)
    if old != new and not ((text or note) and "absent" in (old["state"], new["state"])):
        yield _change(path, *diffs.between(old, new))


def _change(path: str | None, text: str, note: str | None) -> dict[str, Any]:
    return {"path": path, "names": [], "text": text, "note": note}


def things(found: Mapping[str, Any]) -> list[Thing]:
    """For the tasks that are checked on the host itself, where none of this is yet."""
    kinds = {"gone": GONE, "directory": FOLDER}
    made = (entry for entry in found["paths"] if not entry[0].startswith("/usr/share/"))
    return [Thing(kinds.get(new, FILE), path) for path, new, old in made if new == "gone" or old == "new"]
