"""The inventory, and the variables that a run adds to it."""

import os
from typing import Any

from ansible.inventory.helpers import get_group_vars
from ansible.inventory.manager import split_host_pattern
from ansible.plugins.loader import inventory_loader
from ansible.vars.clean import module_response_deepcopy

from ansible import constants

from . import templating
from .seam import LateSeam, Seam

VARIABLES = "ansible.vars.manager:VariableManager"

PARSE = LateSeam(
    "ansible.plugins.inventory:BaseInventoryPlugin.parse",
    templating.loader_seam("inventory"),
    templating.by_name,
)
GET_VARIABLES = Seam(f"{VARIABLES}.get_vars")
# Each makes variables of a host's facts, for every task. The last is there from 2.20 on.
CLEAN_FACTS = Seam("ansible.vars.manager:clean_facts")
NAMESPACE_FACTS = Seam("ansible.vars.manager:namespace_facts")
DEPRECATE_FACTS = Seam("ansible.vars.manager:_clean_and_deprecate_top_level_facts", is_optional=True)
# All the ways in which a task's result teaches Ansible a variable, a host or a group.
LESSONS = [
    *(
        Seam(f"{VARIABLES}.{name}")
        for name in ("set_host_facts", "set_nonpersistent_facts", "set_host_variable", "clear_facts")
    ),
    *(Seam(f"ansible.inventory.manager:InventoryManager.add_dynamic_{kind}") for kind in ("host", "group")),
]


CLEAR_FACTS = next(seam for seam in LESSONS if seam.name == "clear_facts")


def restore_plugins(displaced: dict[str, str], yaml_first: bool) -> None:
    """playgate has named its own as the only inventory plugin."""
    for name in ("ANSIBLE_INVENTORY_PLUGINS", "ANSIBLE_INVENTORY_ENABLED"):
        del os.environ[name]
    os.environ.update(displaced)
    setting = constants.config.get_config_value
    for folder in setting("DEFAULT_INVENTORY_PLUGIN_PATH"):
        inventory_loader.add_directory(folder)
    # Ansible is walking this very list, so it must grow in place.
    constants.INVENTORY_ENABLED.extend(["yaml"] * yaml_first + setting("INVENTORY_ENABLED"))
    constants.INVENTORY_ANY_UNPARSED_IS_FAILED = True


def sources(inventory: Any) -> list[str]:
    return list(inventory._sources)


def has_read_a_source(inventory: Any) -> bool:
    return bool(inventory._inventory.processed_sources)


def playbook_folder(inventory: Any) -> str:
    return str(inventory._loader.get_basedir())


def terms(pattern: Any) -> list[str]:
    return list(split_host_pattern(pattern))


def limit_terms(inventory: Any, pattern: str) -> list[str]:
    """With the lines of each `@file` in it."""
    inventory.subset(pattern)
    found = [term for term in inventory._subset if term]
    inventory.subset(None)
    return found


def own_variables(host: Any) -> dict[str, Any]:
    """Those from the inventory's sources alone."""
    return {**get_group_vars(host.get_groups()), **host.vars}


def copy_facts(facts: Any) -> Any:
    return module_response_deepcopy(facts)
