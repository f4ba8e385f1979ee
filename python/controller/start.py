"""What playgate's inventory plugin does as Ansible loads it."""

import json
import os

from ansible import constants

from . import channel, given, registry
from .seams import inventory, output, playbook, versions


def start(job_file: str) -> None:
    with open(job_file, encoding="utf-8") as source:
        given.take_job(json.load(source))
    for folder in given.job.libraries:
        _add_library(folder)
    channel.emit("hello", format=1, ansible=versions.version())
    registry.start()
    # playgate passes a limit that matches nothing, so that without this plugin nothing runs.
    playbook.set_option("subset", None)
    output.add_callbacks(os.path.join(os.path.dirname(__file__), "plugins", "callback"))
    # Last: if anything above fails, Ansible has no inventory plugin and stops.
    # `ini` would make a host of each line of an inventory that playgate has written.
    inventory.restore_plugins(given.job.displaced, yaml_first=given.job.own_inventory)


def _add_library(folder: str) -> None:
    # After the roles that the project holds itself, and before any that the machine happens to have.
    paths, project = constants.DEFAULT_ROLES_PATH, os.getcwd() + os.sep
    own = [at + 1 for at, path in enumerate(paths) if path.startswith(project)]
    paths.insert(max(own, default=0), os.path.join(folder, "roles"))
    playbook.add_collections(folder)
