"""Answers what a run would target, without running anything."""

import contextlib
import fnmatch
import os
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from ansible.inventory.helpers import get_group_vars
from ansible.inventory.manager import split_host_pattern
from ansible.playbook import Playbook
from ansible.playbook.block import Block
from ansible.plugins.loader import add_all_plugin_dirs, become_loader, connection_loader, shell_loader
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.collection_loader._collection_finder import _get_collection_playbook_path

from ansible import constants

from .. import channel, results
from ..locks import logins
from ..masking import secrets
from ..reach import prompts, sources
from ..tuning import settings
from . import narrowing, patterns

DYNAMIC = {"include", "include_tasks", "include_role"}


def send(executor: Any, request: dict[str, Any]) -> None:
    inventory = executor._inventory
    secrets.open_project(executor._loader)
    for loader in (connection_loader, shell_loader, become_loader):
        list(loader.all(class_only=True))
    # As ansible-playbook does for the playbooks that it is given.
    folders = [os.path.dirname(os.path.abspath(one["path"])) for one in request["playbooks"]]
    for folder in dict.fromkeys(folders):
        add_all_plugin_dirs(folder)
    known = [os.path.dirname(path) for path in AnsibleCollectionConfig.playbook_paths]
    AnsibleCollectionConfig.playbook_paths = known + folders
    limit = _limit(inventory, request["limit"])
    own = settings.describe()
    if request["logins"]:
        logins.prepare(executor, request["logins"]["ssh_args"], limit["hosts"] if limit else None)
    channel.emit(
        "survey",
        number=request["number"],
        hosts=_names(inventory.get_hosts("all")),
        ordinary_loopbacks=_ordinary_loopbacks(inventory),
        groups={name: _names(group.get_hosts()) for name, group in inventory.groups.items()},
        sources=[os.path.realpath(source) for source in inventory._sources],
        playbooks=[_playbook(executor, request, **one) for one in request["playbooks"]],
        **_endpoints(executor, request["endpoints"]),
        collections=_collections(),
        logins=logins.found,
        limit=limit,
        settings=own,
        is_computed=sources.is_computed(),
        plain_vaults=secrets.plain_vaults(),
        vaults=secrets.vaults,
        closed_earlier=secrets.open_earlier(executor._loader, request.get("earlier_vaults", [])),
    )


def state_limit(executor: Any, limit: str | None) -> None:
    """`ansible_limit` is the limit that a person gave, and never the hosts of a wave, shard or retry."""
    variables = executor._variable_manager._options_vars
    variables.pop("ansible_limit", None)
    if limit:
        variables["ansible_limit"] = limit


def _names(hosts: Any) -> list[str]:
    return [host.name for host in hosts]


def _ordinary_loopbacks(inventory: Any) -> list[str]:
    """Of the hosts with one of the control node's names, one at most is the control node."""

    def is_local(host: Any) -> bool:
        return bool({**get_group_vars(host.get_groups()), **host.vars}.get("ansible_connection") == "local")

    named = [host for name, host in inventory.hosts.items() if name in constants.LOCALHOST]
    control = inventory.hosts.get("localhost") or next(filter(is_local, named), None)
    return _names(host for host in named if host is not control)


def _limit(inventory: Any, pattern: str | None) -> dict[str, Any] | None:
    if pattern is None:
        return None
    inventory.subset(pattern)
    terms = [term for term in inventory._subset if term]
    inventory.subset(None)
    bare = [term.lstrip("!&") for term in terms]
    return {
        "hosts": _names(inventory.get_hosts(terms)) if terms else [],
        "unmatched": [
            term for term in bare if term not in inventory.groups and not inventory.get_hosts(term)
        ],
    }


def _playbook(
    executor: Any,
    request: dict[str, Any],
    path: str,
    files: list[str],
    supplied: list[str],
    stated_limit: str | None,
) -> dict[str, Any]:
    manager, loader = executor._variable_manager, executor._loader
    likeness, start_at = request["likeness"], request["start_at"]
    state_limit(executor, stated_limit)
    try:
        manager._extra_vars = {}
        for name in files:
            manager._extra_vars.update(_load(loader, name))
        _, path, collection = _get_collection_playbook_path(path) or (None, path, None)
        AnsibleCollectionConfig.default_collection = collection
        playbook = Playbook.load(path, variable_manager=manager, loader=loader)
        plays = [
            _play(executor, playbook, play, supplied, bool(request["logins"]))
            for play in playbook.get_plays()
        ]
        alike: dict[str, str] = {}
        for folder in {play._included_path or playbook._basedir for play in playbook.get_plays() if likeness}:
            loader.set_basedir(folder)
            for host in executor._inventory.get_hosts("all"):
                alike[host.name] = alike.get(host.name, "") + narrowing.likeness(manager, host)
        starts = start_at is not None and any(_has_task(play, start_at) for play in playbook.get_plays())
        return {"plays": plays, "likeness": alike, "has_start": starts, "error": None}
    except Exception as error:
        cause = {"error": _explain(error), "needs_secret": secrets.is_for_want_of_one(error)}
        return {"plays": [], "likeness": {}, **cause}


def _load(loader: Any, name: str) -> Any:
    # From 2.19 on, only trusted text is a template.
    trust = {"trusted_as_template": True} if hasattr(loader, "get_text_file_contents") else {}
    return loader.load_from_file(name, **trust) or {}


def _explain(error: Exception) -> str:
    origin = getattr(error, "obj", None)
    where = f"\nOrigin: {origin}" if hasattr(origin, "line_num") else ""
    return f"{error}{where}"[: results.MAX_MESSAGE]


def _play(executor: Any, playbook: Any, play: Any, supplied: list[str], with_logins: bool) -> dict[str, Any]:
    manager, loader = executor._variable_manager, executor._loader
    loader.set_basedir(play._included_path or playbook._basedir)
    templar = Templar(loader=loader, variables=manager.get_vars(play=play))
    tasks = list(_tasks(play.compile()))
    handlers = list(_tasks(play.handlers + play.compile_roles_handlers()))
    try:
        pattern = ",".join(split_host_pattern(templar.template(play.hosts)))
        hosts = _names(executor._inventory.get_hosts(pattern))
    except Exception:
        # It may rest on a fact that an earlier play sets.
        pattern, hosts = str(play.hosts), None
    if with_logins:
        logins.add(executor, play, tasks, hosts or [])
    return {
        "pattern": pattern,
        "hosts": hosts,
        "misspelt": [] if hosts is None else patterns.misspelt(executor._inventory, pattern),
        "makes_groups": any(results.action(task) == "group_by" for task in tasks),
        "pauses": prompts.certain(tasks),
        "tags": sorted({str(tag) for task in tasks for tag in task.tags} | set(map(str, play.tags))),
        "dynamic": any(results.action(task) in DYNAMIC or "{{" in str(task.tags) for task in tasks),
        "adds_hosts": any(results.action(task) == "add_host" for task in tasks),
        "becomes": play.become is True,
        "escalates": play.become is True or any(task.become is True for task in tasks),
        "user": _user(play, templar),
        "counts_hosts": bool(play.serial) or any(task.run_once for task in tasks),
        "includes_outside_roles": any(
            results.action(task) in DYNAMIC and not task._role for task in tasks + handlers
        ),
        **narrowing.parts(play, tasks + handlers),
        "unanswered": [
            prompt["name"]
            for prompt in play.vars_prompt or []
            if prompt.get("default") is None
            and prompt["name"] not in manager.extra_vars
            and prompt["name"] not in supplied
        ],
    }


def _user(play: Any, templar: Any) -> str | None:
    with contextlib.suppress(Exception):  # It may rest on a host's variables.
        return str(templar.template(play.remote_user)) if play._ds.get("remote_user") else None
    return None


def _has_task(play: Any, pattern: str) -> bool:
    """As `--start-at-task` looks for one."""
    names = (name for task in _tasks(play.compile()) for name in (task.name, task.get_name()))
    return any(name == pattern or fnmatch.fnmatch(name, pattern) for name in names)


def _tasks(blocks: Any) -> Iterator[Any]:
    for item in blocks:
        if isinstance(item, Block):
            yield from _tasks(item.block + item.rescue + item.always)
        else:
            yield item


def _collections() -> dict[str, str]:
    """The folder of each that Ansible has had to open."""
    opened = [
        name for name in sys.modules if name.startswith("ansible_collections.") and name.count(".") == 2
    ]
    folders = {name.partition(".")[2]: list(getattr(sys.modules[name], "__path__", [])) for name in opened}
    if "community.sops.sops" not in constants.VARIABLE_PLUGINS_ENABLED:
        folders.pop("community.sops", None)  # We open it wherever it is installed, to mask for it.
    return {name: os.path.realpath(paths[0]) for name, paths in folders.items() if paths}


def _endpoints(executor: Any, are_wanted: bool) -> dict[str, list[Any]]:
    """What `ssh` would be given for each host, so that `validate` can look up its host key."""
    found, unaddressed = [], []
    for host in executor._inventory.get_hosts("all") if are_wanted else []:
        try:
            variables = executor._variable_manager.get_vars(host=host, include_hostvars=False)
            arguments = _ssh_arguments(host, Templar(executor._loader, variables), variables)
        except Exception:  # Its variables need a vault password or a running play.
            unaddressed.append(host.name)
            continue
        if arguments is not None:
            found.append({"host": host.name, "arguments": arguments})
    return {"endpoints": found, "unaddressed": unaddressed}


def _ssh_arguments(host: Any, templar: Any, variables: dict[str, Any]) -> list[str] | None:
    def option(name: str) -> Any:
        value = constants.config.get_config_value(
            name, plugin_type="connection", plugin_name="ssh", variables=variables
        )
        return templar.template(value)

    connection = templar.template(variables.get("ansible_connection", constants.DEFAULT_TRANSPORT))
    if connection.rsplit(".", 1)[-1] not in ("ssh", "smart"):
        return None
    port = ["-o", f"Port={option('port')}"] if option("port") else []
    extra = f"{option('ssh_common_args') or ''} {option('ssh_extra_args') or ''}"
    address = templar.template(variables.get("ansible_host", host.name))
    return [*shlex.split(option("ssh_args") or ""), *port, *shlex.split(extra), "--", str(address)]
