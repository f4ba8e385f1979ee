"""Starts playgate's code inside Ansible.

Inventory plugins load before any vault file is read, which a callback does not. playgate names
this one as the only inventory plugin, so Ansible cannot run without it; the first thing it does
is give the project its own inventory plugins back.
"""

import json
import os
import sys
from typing import Any

from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import callback_loader, inventory_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig

from ansible import constants

PLUGINS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ROOT = os.path.normpath(f"{PLUGINS}/../../..")


class InventoryModule(BaseInventoryPlugin):
    NAME = "playgate_hook"

    def verify_file(self, path: str) -> bool:
        return False


def restore_inventory_plugins(displaced: dict[str, str]) -> None:
    for name in ("ANSIBLE_INVENTORY_PLUGINS", "ANSIBLE_INVENTORY_ENABLED"):
        del os.environ[name]
    os.environ.update(displaced)
    setting = constants.config.get_config_value
    for folder in setting("DEFAULT_INVENTORY_PLUGIN_PATH"):
        inventory_loader.add_directory(folder)
    # Ansible is walking this very list, so it must grow in place.
    constants.INVENTORY_ENABLED.extend(setting("INVENTORY_ENABLED"))
    constants.INVENTORY_ANY_UNPARSED_IS_FAILED = True


def add_library(folder: str) -> None:
    # After the roles that the project holds itself, and before any that the machine happens to have.
    paths, project = constants.DEFAULT_ROLES_PATH, os.getcwd() + os.sep
    own = [at + 1 for at, path in enumerate(paths) if path.startswith(project)]
    paths.insert(max(own, default=0), os.path.join(folder, "roles"))
    # Ansible looks for `collections` in each of these, before its configured paths.
    beside = [os.path.dirname(path) for path in AnsibleCollectionConfig.playbook_paths]
    AnsibleCollectionConfig.playbook_paths = [*beside, folder]


def start(config: dict[str, Any]) -> None:
    for folder in config["libraries"]:
        add_library(folder)
    sys.path.insert(0, ROOT)
    from ansible.release import __version__
    from playgate.controller import channel, registry

    sys.path.remove(ROOT)
    channel.connect(config["channel"])
    channel.emit("hello", format=1, ansible=__version__)
    registry.start(config)
    callback_loader.add_directory(os.path.join(PLUGINS, "callback"))
    # Last: if anything above fails, Ansible has no inventory plugin and stops.
    restore_inventory_plugins(config["displaced"])
    if config["own_inventory"]:
        # Next after this one, since `ini` would make a host of each line.
        constants.INVENTORY_ENABLED.insert(1, "yaml")


# Popped, so that an Ansible started by a task is an ordinary one.
if config_file := os.environ.pop("PLAYGATE_JOB", None):
    with open(config_file, encoding="utf-8") as source:
        start(json.load(source))
