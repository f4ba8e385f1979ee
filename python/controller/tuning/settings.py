"""Tells playgate which settings the project has made itself, and sets ssh's arguments."""

import os
import sys
from typing import Any

from ansible.errors import AnsibleError

from ansible import constants

from .. import given
from ..seams import mitogen
from ..seams.seam import TUNING, Patch

SSH_ARGS = Patch("ssh_args", TUNING, "Leaves out compression", lambda: given.orders.tuning.ssh_args)
SSH = {"plugin_type": "connection", "plugin_name": "ssh"}
SETTINGS = {
    "forks": ("DEFAULT_FORKS", {}),
    "strategy": ("DEFAULT_STRATEGY", {}),
    "pipelining": ("pipelining", SSH),
    "ssh_args": ("ssh_args", SSH),
    "internal_poll_interval": ("DEFAULT_INTERNAL_POLL_INTERVAL", {}),
}


def _is_own(key: str, plugin: dict[str, str]) -> bool:
    try:
        return bool(constants.config.get_config_value_and_origin(key, **plugin)[1] != "default")
    except AnsibleError:  # The project's own `ssh` plugin has no such setting.
        return True


def describe() -> dict[str, Any]:
    return {
        "own": [name for name, (key, plugin) in SETTINGS.items() if _is_own(key, plugin)],
        "python": sys.executable,
        "has_mitogen": mitogen.folder() is not None,
    }


@SSH_ARGS.sets_up
def set_ssh_args() -> None:
    # Through the environment, over which inventory variables still win.
    os.environ["ANSIBLE_SSH_ARGS"] = str(given.orders.tuning.ssh_args)
    if constants.config.get_config_value("ssh_args", **SSH) != given.orders.tuning.ssh_args:
        del os.environ["ANSIBLE_SSH_ARGS"]
        raise LookupError("ANSIBLE_SSH_ARGS has no effect")
