"""Names an item of a loop, and says what the task asks for it."""

import json
from collections.abc import Mapping
from typing import Any

from ..seams.protocols import Task
from ..seams.seam import Function

# playgate shows less than this, so a secret that is cut in half here is never on show.
MAX_TEXT = 16 * 1024
NAMING = ("name", "key", "username", "user", "dest", "path", "id")
# Arguments that say what becomes of a thing, and that hold no content.
TELLING = ("state", "version", "enabled", "groups", "shell", "home", "uid", "owner", "group", "mode")


def describe(
    task: Task, template: Function, variables: Mapping[str, Any], result: Mapping[str, Any]
) -> dict[str, Any]:
    """`is_name`: the label was chosen to be shown, or only names what the task is about."""
    own = task.loop_control.label
    label = template(own) if own else variables[variables["ansible_loop_var"]]
    if isinstance(label, Mapping) and not own:
        label = next((label[key] for key in NAMING if isinstance(label.get(key), str | int)), label)
    text = _text(label)
    subjects = [str(task.args.get(key)) for key in ("name", "user", "dest", "path")]
    is_name = bool(own) or any(text in subject for subject in subjects)
    return {
        "label": text[:MAX_TEXT] if is_name or task.diff else None,
        "is_name": is_name,
        "wanted": ", ".join(_wanted(task, result))[:MAX_TEXT],
    }


def _wanted(task: Task, result: Mapping[str, Any]) -> list[str]:
    """A plan's result holds some of the present values, and an apply's the new ones."""
    wanted = []
    if str(task.action).endswith(".user") or task.action == "user":
        absent = task.args.get("state") == "absent"
        wanted += ["new user"] if task.check_mode and not absent and "uid" not in result else []
    for key in TELLING:
        if (value := task.args.get(key)) not in (None, "", []):
            present = result.get(key) if task.check_mode and key in ("shell", "home", "uid") else None
            old = f"{present} → " if present is not None and str(present) != str(value) else ""
            wanted.append(f"{key}: {old}{_text(value)}")
    return wanted


def _text(value: Any) -> str:
    return (
        json.dumps(value, default=str, ensure_ascii=False)
        if isinstance(value, Mapping | list)
        else str(value)
    )
