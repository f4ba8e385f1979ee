"""Applies the settings that playgate chose, and tells it which ones the project has made itself."""

import contextlib
import importlib.util
import os
import sys
from typing import Any

from ansible.playbook.play import Play
from ansible.plugins.loader import strategy_loader

from ansible import constants

from . import bytecode, controller, crowding, mitogen_fit, pipelining

SSH = {"plugin_type": "connection", "plugin_name": "ssh"}
SETTINGS = {
    "forks": ("DEFAULT_FORKS", {}),
    "strategy": ("DEFAULT_STRATEGY", {}),
    "pipelining": ("pipelining", SSH),
    "ssh_args": ("ssh_args", SSH),
    "internal_poll_interval": ("DEFAULT_INTERNAL_POLL_INTERVAL", {}),
}


def describe() -> dict[str, Any]:
    origin = constants.config.get_config_value_and_origin
    return {
        "own": [name for name, (key, plugin) in SETTINGS.items() if origin(key, **plugin)[1] != "default"],
        "python": sys.executable,
        "has_mitogen": _mitogen() is not None,
    }


def _mitogen() -> str | None:
    found = importlib.util.find_spec("ansible_mitogen")
    return os.path.dirname(found.origin) if found and found.origin else None


def apply(executor: Any, settings: dict[str, str], sockets: str) -> None:
    if "forks" in settings:
        executor._tqm._forks = executor._variable_manager._options_vars["ansible_forks"] = int(
            settings["forks"]
        )
        if int(settings["forks"]) > crowding.STOCK_FORKS:
            crowding.install(sockets)
    if "pipelining" in settings:
        pipelining.install()
    if "ssh_args" in settings:
        # Through the environment, over which inventory variables still win.
        os.environ["ANSIBLE_SSH_ARGS"] = settings["ssh_args"]
    if "strategy" in settings:
        strategy_loader.add_directory(os.path.join(_mitogen() or "", "plugins", "strategy"))
        Play.fattributes["strategy"].default = settings["strategy"]
        with contextlib.suppress(ImportError, AttributeError):
            mitogen_fit.unburden()
        mitogen_fit.reset_whole_logins()
    if "internal_poll_interval" in settings:
        controller.poll_every(float(settings["internal_poll_interval"]))
    if "warm_workers" in settings:
        controller.warm_workers()
    if "bytecode" in settings:
        bytecode.install()
