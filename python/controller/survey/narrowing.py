"""What a play is made of, and which hosts are alike: the survey's facts for narrowing a plan."""

import hashlib
import json
import os
from typing import Any

from ..seams import tasks as of_task

# They say who and where a host is, not what it is like.
IDENTITY = {"ansible_host", "ansible_ssh_host", "inventory_hostname", "inventory_hostname_short"}
SAME_FOR_ALL = {"groups", "omit", "ansible_facts", "vars", "hostvars"}


def parts(play: Any, tasks: list[Any]) -> dict[str, Any]:
    """The folders of its roles, and the files that hold it and its other tasks."""
    roles = [*filter(None, map(of_task.role, tasks)), *play.get_roles()]
    roles += [dependency for role in roles for dependency in role.get_all_dependencies()]
    files = {item.get_path().rpartition(":")[0] for item in [play, *tasks]}
    return {
        "roles": sorted({os.path.realpath(of_task.role_folder(role)) for role in roles}),
        "files": sorted(os.path.realpath(file) for file in files if file),
    }


def likeness(manager: Any, host: Any) -> str:
    """Equal for hosts with the same groups and variables. It is never published."""
    variables = manager.get_vars(host=host, include_hostvars=False)
    kept = {name: value for name, value in variables.items() if name not in IDENTITY | SAME_FOR_ALL}
    return hashlib.sha256(json.dumps(_plain(kept), default=str).encode(errors="replace")).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return [(str(key), _plain(value[key])) for key in sorted(value, key=str)]
    return [_plain(item) for item in value] if isinstance(value, list) else value
