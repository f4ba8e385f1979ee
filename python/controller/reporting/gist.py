"""Says in a word what kind of change a task makes, for the lines that open a comment."""

import re
from collections.abc import Mapping
from typing import Any

from .. import results
from ..seams import tasks
from ..seams.protocols import Task
from . import diffs, risks

MAX_NAMES = 200
MAX_NAME = 4096
KINDS = {
    "packages": "package apt dnf dnf5 yum zypper apk pacman pkgng homebrew snap flatpak pip pipx gem npm",
    "services": "service systemd systemd_service sysvinit supervisorctl runit",
    "access": "authorized_key sudoers",
    "users": "user",
    "groups": "group",
    "reboots": "reboot",
    "commands": "command shell raw script",
    "files": "file copy template lineinfile blockinfile replace assemble unarchive get_url git ini_file xml",
}
KIND_OF = {module: kind for kind, modules in KINDS.items() for module in modules.split()}
# Each with its aliases.
NAMING = ("name", "pkg", "package", "service", "unit", "user")
# Those that say what a task is about. No lookup in any other is run for the sake of a task that was skipped.
ARGUMENTS = {*NAMING, "state", "path", "dest"}
KEY = re.compile(r"\bAAAA[\w+/=]*?([\w+/=]{0,12})(?: +(\S.*))?$", re.M)
SERVICE_STATES = {"restarted": "restart", "reloaded": "reload", "stopped": "stop"}
# A file goes with `state: absent`; to the other modules that means a line or a block.
REMOVES_FILES = {"file"}
APT_REMOVES = re.compile(r"^The following packages will be REMOVED:\n((?: .*\n?)+)", re.M)
# The name comes before a version, a release and an architecture.
DNF_REMOVES = re.compile(r"Removed: (\S+?)(?:-[^-]+-[^-]+)?$")


def describe(
    task: Task,
    result: Mapping[str, Any],
    changes: list[dict[str, Any]],
    args: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`names` is empty where the task's own name must stand for it. `also` is what it does besides."""
    args = task.args if args is None else args
    module, state = results.action(task), str(args.get("state"))
    kind = KIND_OF.get(module, "other")
    names = _names(args, result) if kind in ("packages", "services", "users", "groups") else []
    removes, also = state in ("absent", "removed"), []
    if kind == "files":
        names = [path for path in [one["path"] for one in changes] or [diffs.path_of({}, args)] if path]
        also = list(risks.of_modes(args, changes))
        if names and all(map(risks.GRANTING.search, names)):
            kind = "access"
        else:
            also += [("access", "change", name) for name in names if risks.GRANTING.search(name)]
            removes = removes and module in REMOVES_FILES
    elif kind == "access":
        names = _keys(args) if module == "authorized_key" else [f"sudo rule {args.get('name')}"]
    elif kind == "packages":
        also = [(kind, "remove", name) for name in _removed(result)]
    elif kind == "commands":
        also = list(risks.of_a_command(args))
    action = SERVICE_STATES.get(state, "change") if kind == "services" else "remove" if removes else "change"
    return {
        "kind": kind,
        "action": action,
        "role": tasks.role_name(task) or None,
        "names": [name[:MAX_NAME] for name in names[:MAX_NAMES]],
        "also": [[kind, action, name[:MAX_NAME]] for kind, action, name in also[:MAX_NAMES]],
    }


def without_names(gist: dict[str, Any]) -> dict[str, Any]:
    return {**gist, "names": [], "also": [[kind, action, ""] for kind, action, _ in gist["also"]]}


def _keys(args: Mapping[str, Any]) -> list[str]:
    """Each by its comment, or else by its end."""
    labels = [comment.strip() or f"…{end}" for end, comment in KEY.findall(str(args.get("key")))]
    return [f"{f'key {label}' if label else 'a key'} for {args.get('user')}" for label in labels or [""]]


def _removed(result: Mapping[str, Any]) -> list[str]:
    """A package manager also removes what conflicts with a package, or depends on one that goes."""
    diff, listed = result.get("diff"), result.get("results")
    said = f"{result.get('stdout') or ''}\n{diff.get('prepared', '') if isinstance(diff, Mapping) else ''}"
    by_apt = (name.rstrip("*") for block in APT_REMOVES.findall(said) for name in block.split())
    by_dnf = (DNF_REMOVES.match(str(line)) for line in (listed if isinstance(listed, list) else []))
    names = [*(re.sub(r"\{.*", "", name) for name in by_apt), *(found[1] for found in by_dnf if found)]
    return list(dict.fromkeys(names))


def _names(args: Mapping[str, Any], result: Mapping[str, Any]) -> list[str]:
    value: Any = next((args[key] for key in NAMING if args.get(key)), [])
    listed = [str(name).strip() for name in (value if isinstance(value, list) else str(value).split(","))]
    if listed in ([], ["*"]):  # An upgrade of everything, of which apt gives an account.
        return re.findall(r"^(?:Inst|Unpacking) ([^\s:]+)", str(result.get("stdout")), re.M)
    # A task names all of its packages, and the package manager only those that it would touch.
    diff = result.get("diff")
    said = f"{diff.get('prepared', '') if isinstance(diff, Mapping) else ''} {result.get('results') or ''}"
    touched = [
        name for name in listed if re.search(rf"(?<![\w.+-]){re.escape(_bare(name))}(?!-?[a-z])", said)
    ]
    return touched or listed


def _bare(package: str) -> str:
    return re.split(r"[=<>]", package)[0]
