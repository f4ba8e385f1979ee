"""A view runs no daemon, so a service is judged by its state on the host itself."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from typing import Any

from ...host.view import preparation
from .. import results
from ..reporting import effects
from ..seams.module import is_true
from ..seams.task_run import TaskRun
from ..unknowns import forecast, lacks
from ..unknowns.things import SERVICE
from .views import View

VERBS = {"started": "start", "restarted": "restart", "reloaded": "reload", "stopped": "stop"}
NOTED = f"{preparation.OWN}/services"
ENABLED = ("enabled", "alias", "static", "generated")
EFFECTS = {
    **{verb: {"ActiveState": "active"} for verb in ("start", "restart")},
    "stop": {"ActiveState": "inactive"},
    **{verb: {"UnitFileState": f"{verb}d"} for verb in ("enable", "disable")},
}
UNIT_FOLDERS = (
    "/etc/systemd/system",
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/usr/local/lib/systemd/system",
)


def complete(view: View, run: TaskRun, result: dict[str, Any]) -> dict[str, Any]:
    """`result` is that of the check on the host, which fails for a service that only the view has."""
    task, name = run.task, str(run.task.args.get("name") or "")
    lacked = lacks.read(results.action(task), task.args, result, "") if results.is_failure(result) else []
    is_new = any(lack.kind == SERVICE for lack in lacked)
    if is_new and not _is_in(view, name):
        forecast.see(view.id)
        return result
    status = _status_in(view, name) if is_new else result.get("status") or {}
    wanted = _would(task.args, status)
    if is_new:
        result = {"changed": bool(wanted), "name": name, "status": status}
        _note(view, name, task.args)
    if name and wanted and result.get("changed"):
        effect = run.state(effects.Effect)
        effect.changes = [{"path": None, "names": [], "text": "", "note": None}]
        effect.item = {"label": name, "is_name": True, **(effect.item or {}), "wanted": wanted}
    return result


def _is_in(view: View, name: str) -> bool:
    unit = re.sub(r"@[^.]*", "@", name)
    paths = [f"{folder}/{unit}{end}" for folder in UNIT_FOLDERS for end in ("", ".service")]
    paths.append(f"/etc/init.d/{name.removesuffix('.service')}")
    return view.run(" || ".join(f"test -e {shlex.quote(path)}" for path in paths), user="root")[0] == 0


def _status_in(view: View, name: str) -> dict[str, str]:
    """Debian's packages start and enable their services, and the view has noted which."""
    unit = shlex.quote(_unit(name))
    ask = f"readlink /etc/systemd/system/{unit}; echo; systemctl is-enabled {unit} 2>&1; echo; cat {NOTED}"
    link, state, noted = re.split(
        r"(?m)^\n", view.run(ask, user="root")[1].decode(errors="replace") + "\n", maxsplit=2
    )
    status = {
        "ActiveState": "inactive",
        "UnitFileState": "enabled" if state.strip() in ENABLED else "disabled",
    }
    for words in (line.replace("--quiet", "").split() for line in noted.splitlines()):
        if words[1:] and _unit(words[0]) in (_unit(name), posixpath.basename(link.strip())):
            status.update(EFFECTS.get(words[1], {}))
    return status


def _note(view: View, name: str, args: Mapping[str, Any]) -> None:
    verbs = [VERBS.get(str(args.get("state")))]
    if args.get("enabled") is not None:
        verbs.append("enable" if is_true(args["enabled"]) else "disable")
    view.run(f"cat >>{NOTED}", "".join(f"{name} {verb}\n" for verb in verbs).encode(), user="root")


def _unit(name: str) -> str:
    return name if re.search(r"\.(service|socket|timer|target|path|mount)$", name) else f"{name}.service"


def _would(args: Mapping[str, Any], status: Mapping[str, Any]) -> str:
    """Only systemd gives a status."""
    state, active, verbs = args.get("state"), status.get("ActiveState"), []
    if state in ("restarted", "reloaded"):
        verbs.append(VERBS[state] if active in (None, "active") else "start")
    elif state in VERBS and active != ("active" if state == "started" else "inactive"):
        verbs.append(VERBS[state])
    enabled = is_true(args.get("enabled"))
    if args.get("enabled") is not None and (status or not verbs):
        verbs += ["enable" if enabled else "disable"] * (
            enabled != (status.get("UnitFileState") == "enabled")
        )
    return f"would {' and '.join(verbs)}" if verbs else ""
