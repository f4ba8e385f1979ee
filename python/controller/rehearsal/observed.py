"""Reports the files that a task has written in the view as its changes."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from .. import results
from ..reporting import diffs, effects
from ..seams.task_run import TaskRun
from ..unknowns import forecast
from ..unknowns.makes import COMMANDS
from ..unknowns.things import FILE, FOLDER, GONE, Thing
from . import modules
from .views import View

# The rest of what a new account brings follows from these.
ACCOUNTS = ("/etc/passwd", "/etc/group")


def look(view: View, run: TaskRun) -> bool:
    """Adds to the task's effect what it has changed in the view, and returns whether it has."""
    task, effect, action = run.task, run.state(effects.Effect), results.action(run.task)
    # Until the view has said which of them may be shown, the effect has none.
    own, effect.changes = effect.changes, []
    told = [
        (_resolved(view, one["path"]), one) for one in own if one["path"] and (one["text"] or one["note"])
    ]
    kind = "install" if action in modules.INSTALLING else "command" if action in COMMANDS else "module"
    paths = [path for path, _ in told]
    found, _ = view.ask(look={"kind": kind, "unspoken": bool(task.no_log or not task.diff), "about": paths})
    for path, change in told:
        change["names"] += found["about"][path]["names"]
        if found["about"][path]["secret"] and change["text"].startswith("@@"):
            change.update(text="", note=found["about"][path]["secret"])
    effect.changes = own

    untold = [change for change in found["changes"] if change["path"] not in paths]
    shown = [change for change in untold if action not in ("user", "group") or change["path"] in ACCOUNTS]
    effect.observed += [
        one for change in shown for one in _changes(change, kind == "command", bool(task.diff))
    ]
    if found["more"]:
        effect.observed.append(_change({"path": None, "names": []}, "", f"and {found['more']} more files"))
    effect.left_out += found["left_out"] + len(untold) - len(shown)
    if found["paths"]:
        effect.saw_writes = True
        folders = [path for path, new, old in found["paths"] if (new, old) == ("gone", "directory")]
        effect.touch({"files": [path for path, *_ in found["paths"]], "folders": folders})
    forecast.add(forecast.machine(task, run.variables), _things(found), task)
    return bool(found["paths"])


def _resolved(view: View, path: str) -> str:
    """A link may lead to the file."""
    code, real, _ = view.run(f"readlink -f -- {shlex.quote(path)}", user="root")
    return path if code else os.fsdecode(real).rstrip("\n")


def _changes(change: Mapping[str, Any], is_command: bool, with_diff: bool) -> Iterator[dict[str, Any]]:
    """What a module brings, such as the files of an archive, is only named."""
    old, new = change["attributes"]
    if not with_diff or (change["new"] and not is_command):
        yield _change(change, "", None)
        return
    text, note = diffs.between(*change["texts"]) if "texts" in change else ("", change.get("note"))
    if text or note:
        yield _change(change, text, note)
    if old != new and not ((text or note) and "absent" in (old["state"], new["state"])):
        yield _change(change, *diffs.between(old, new))


def _change(found: Mapping[str, Any], text: str, note: str | None) -> dict[str, Any]:
    removed = "attributes" in found and found["attributes"][1]["state"] == "absent"
    return {"path": found["path"], "names": found["names"], "text": text, "note": note, "removed": removed}


def _things(found: Mapping[str, Any]) -> list[Thing]:
    """For the tasks that are checked on the host itself, where none of this is yet."""
    kinds = {"gone": GONE, "directory": FOLDER}
    made = (entry for entry in found["paths"] if not entry[0].startswith("/usr/share/"))
    return [Thing(kinds.get(new, FILE), path) for path, new, old in made if new == "gone" or old == "new"]
