"""Applies the settings that playgate chose, and tells it which ones the project has made itself."""

import dataclasses
import importlib.util
import os
import sys
from typing import Any

from ansible.errors import AnsibleError

from ansible import constants

from . import login_throttle

SSH = {"plugin_type": "connection", "plugin_name": "ssh"}
SETTINGS = {
    "forks": ("DEFAULT_FORKS", {}),
    "strategy": ("DEFAULT_STRATEGY", {}),
    "pipelining": ("pipelining", SSH),
    "ssh_args": ("ssh_args", SSH),
    "internal_poll_interval": ("DEFAULT_INTERNAL_POLL_INTERVAL", {}),
}


@dataclasses.dataclass
class Orders:
    """How playgate wants the playbook run."""

    executor: Any
    sockets: str
    limit: Any
    # By the name of a patch.
    settings: dict[str, str]
    # What the attempt before this one handed over.
    held: str
    # What the earlier playbooks of this plan would make.
    forecast: dict[str, str]
    # The task that `--start-at-task` names, if this playbook has it.
    start_at: str | None


def _is_own(key: str, plugin: dict[str, str]) -> bool:
    try:
        return bool(constants.config.get_config_value_and_origin(key, **plugin)[1] != "default")
    except AnsibleError:  # The project's own `ssh` plugin has no such setting.
        return True


def describe() -> dict[str, Any]:
    return {
        "own": [name for name, (key, plugin) in SETTINGS.items() if _is_own(key, plugin)],
        "python": sys.executable,
        "has_mitogen": find_mitogen() is not None,
    }


def find_mitogen() -> str | None:
    found = importlib.util.find_spec("ansible_mitogen")
    return os.path.dirname(found.origin) if found and found.origin else None


def set_forks(orders: Orders) -> None:
    forks, executor = int(orders.settings["forks"]), orders.executor
    if not hasattr(executor._tqm, "_forks"):
        raise LookupError("the task queue has no _forks")
    if forks > login_throttle.STOCK_FORKS:
        login_throttle.install(orders.sockets)
    executor._tqm._forks = executor._variable_manager._options_vars["ansible_forks"] = forks


def set_ssh_args(orders: Orders) -> None:
    # Through the environment, over which inventory variables still win.
    os.environ["ANSIBLE_SSH_ARGS"] = orders.settings["ssh_args"]


def check_ssh_args() -> None:
    if constants.config.get_config_value("ssh_args", **SSH) != os.environ["ANSIBLE_SSH_ARGS"]:
        raise LookupError("ANSIBLE_SSH_ARGS has no effect")
