"""A view runs no daemon, so a service is judged by its state on the host itself."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .. import effects, results
from ..unknowns import forecast, lacks
from ..unknowns.things import SERVICE
from .views import View

VERBS = {"started": "start", "restarted": "restart", "reloaded": "reload", "stopped": "stop"}
UNIT_FOLDERS = (
    "/etc/systemd/system",
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/usr/local/lib/systemd/system",
)


def complete(view: View, task: Any, result: dict[str, Any]) -> dict[str, Any]:
    """`result` is that of the check on the host, which fails for a service that only the view has."""
    name = str(task.args.get("name") or "")
    lacked = lacks.read(results.action(task), task.args, result, "") if results.is_failure(result) else []
    is_new = any(lack.kind == SERVICE for lack in lacked)
    if is_new and not _is_in(view, name):
        forecast.view = view.id
        return result
    wanted = _would(task.args, result.get("status") or {}, is_new)
    if is_new:
        result = {"changed": bool(wanted), "name": name, "status": {}}
    if name and wanted and result.get("changed") and (effect := effects.current):
        effect.changes = [{"path": None, "names": [], "text": "", "note": None}]
        effect.item = {"label": name, "is_name": True, **(effect.item or {}), "wanted": wanted}
    return result


def _is_in(view: View, name: str) -> bool:
    unit = re.sub(r"@[^.]*", "@", name)
    paths = [f"{folder}/{unit}{end}" for folder in UNIT_FOLDERS for end in ("", ".service")]
    paths.append(f"/etc/init.d/{name.removesuffix('.service')}")
    return view.run(" || ".join(f"test -e {shlex.quote(path)}" for path in paths), user="root")[0] == 0


def _would(args: Mapping[str, Any], status: Mapping[str, Any], is_new: bool) -> str:
    """Only systemd gives a status."""
    state, active, verbs = args.get("state"), status.get("ActiveState"), []
    if state in ("restarted", "reloaded"):
        verbs.append(VERBS[state] if active in (None, "active") else "start")
    elif state in VERBS and active != ("active" if state == "started" else "inactive"):
        verbs.append(VERBS[state])
    enabled = boolean(args.get("enabled"), strict=False)
    if args.get("enabled") is not None and (is_new or status or not verbs):
        verbs += ["enable" if enabled else "disable"] * (
            enabled != (status.get("UnitFileState") == "enabled")
        )
    return f"would {' and '.join(verbs)}" if verbs else ""
