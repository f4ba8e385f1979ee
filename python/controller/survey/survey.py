"""Describes the inventory and the playbooks, in the `survey` event."""

import contextlib
import fnmatch
import itertools
import os
import sys
from typing import Any

from ansible import constants

from .. import channel, given, results
from ..given import Survey, SurveyedPlaybook
from ..locks import logins
from ..masking import vaults
from ..record import vaults as recorded_vaults
from ..seams import inventory as inventories
from ..seams import tasks as of_task
from ..seams import templating, vault
from ..seams.playbook import PlaybookRun
from ..seams.protocols import Task
from ..seams.seam import Function
from ..tuning import settings
from . import endpoints, narrowing, patterns

DYNAMIC = {"include", "include_tasks", "include_role"}


def send(run: PlaybookRun, request: Survey, is_computed: bool) -> None:
    inventory = run.inventory
    vaults.open_project(run.loader)
    if given.job.listens:
        recorded_vaults.tell_shapes(run.loader)
    run.prepare_for([one.path for one in request.playbooks])
    limit, own_settings = _limit(inventory, request.limit), settings.describe()
    found = (
        logins.Logins(run, request.logins["ssh_args"], limit["hosts"] if limit else None)
        if request.logins
        else None
    )
    channel.emit(
        "survey",
        number=request.number,
        hosts=_names(inventory.get_hosts("all")),
        ordinary_loopbacks=_ordinary_loopbacks(inventory),
        groups={name: _names(group.get_hosts()) for name, group in inventory.groups.items()},
        sources=[os.path.realpath(source) for source in inventories.sources(inventory)],
        playbooks=[_playbook(run, request, one, found) for one in request.playbooks],
        **endpoints.describe(run, request.endpoints),
        collections=_collections(),
        logins=found.by_host if found else {},
        limit=limit,
        settings=own_settings,
        is_computed=is_computed,
        plain_vaults=vaults.plain,
        vaults=vaults.opened,
        closed_earlier=vaults.open_earlier(run.loader, request.earlier_vaults or []),
    )


def _names(hosts: Any) -> list[str]:
    return [host.name for host in hosts]


def _ordinary_loopbacks(inventory: Any) -> list[str]:
    """Of the hosts with one of the control node's names, one at most is the control node."""

    def is_local(host: Any) -> bool:
        return bool(inventories.own_variables(host).get("ansible_connection") == "local")

    named = [host for name, host in inventory.hosts.items() if name in constants.LOCALHOST]
    control = inventory.hosts.get("localhost") or next(filter(is_local, named), None)
    return _names(host for host in named if host is not control)


def _limit(inventory: Any, pattern: str | None) -> dict[str, Any] | None:
    if pattern is None:
        return None
    terms = inventories.limit_terms(inventory, pattern)
    bare = [term.lstrip("!&") for term in terms]
    return {
        "hosts": _names(inventory.get_hosts(terms)) if terms else [],
        "unmatched": [
            term for term in bare if term not in inventory.groups and not inventory.get_hosts(term)
        ],
    }


def _playbook(
    run: PlaybookRun, request: Survey, one: SurveyedPlaybook, found: logins.Logins | None
) -> dict[str, Any]:
    run.state_limit(one.stated_limit)
    try:
        loaded, start_at = list(run.load(one.path, one.files)), request.start_at
        plays = [_play(run, play, folder, one.supplied, found) for play, folder in loaded]
        alike: dict[str, str] = {}
        for folder in {folder for _, folder in loaded if request.likeness}:
            run.loader.set_basedir(folder)
            for host in run.inventory.get_hosts("all"):
                alike[host.name] = alike.get(host.name, "") + narrowing.likeness(run.variables, host)
        starts = start_at is not None and any(_has_task(play, start_at) for play, _ in loaded)
        return {"plays": plays, "likeness": alike, "has_start": starts, "error": None}
    except Exception as error:
        return {
            "plays": [],
            "likeness": {},
            "error": _explain(error),
            "needs_secret": vault.would_not_open(error),
        }


def _explain(error: Exception) -> str:
    origin = getattr(error, "obj", None)
    where = f"\nOrigin: {origin}" if hasattr(origin, "line_num") else ""
    return f"{error}{where}"[: results.MAX_MESSAGE]


def _play(
    run: PlaybookRun, play: Any, folder: str, supplied: list[str], found: logins.Logins | None
) -> dict[str, Any]:
    run.loader.set_basedir(folder)
    template = templating.evaluator(run.loader, run.variables.get_vars(play=play))
    tasks = list(of_task.within(play.compile()))
    handlers = list(of_task.within(play.handlers + play.compile_roles_handlers()))
    try:
        pattern = ",".join(inventories.terms(template(play.hosts)))
        hosts = _names(run.inventory.get_hosts(pattern))
    except Exception:
        # It may rest on a fact that an earlier play sets.
        pattern, hosts = str(play.hosts), None
    if found:
        found.add(play, tasks, hosts or [])
    return {
        "pattern": pattern,
        "hosts": hosts,
        "misspelt": [] if hosts is None else patterns.misspelt(run.inventory, pattern),
        "makes_groups": any(results.action(task) == "group_by" for task in tasks),
        "pauses": _certain_pauses(tasks),
        "tags": sorted({str(tag) for task in tasks for tag in task.tags} | set(map(str, play.tags))),
        "dynamic": any(results.action(task) in DYNAMIC or "{{" in str(task.tags) for task in tasks),
        "adds_hosts": any(results.action(task) == "add_host" for task in tasks),
        "becomes": play.become is True,
        "escalates": play.become is True or any(task.become is True for task in tasks),
        "user": _user(play, template),
        "counts_hosts": bool(play.serial) or any(task.run_once for task in tasks),
        "includes_outside_roles": any(
            results.action(task) in DYNAMIC and not of_task.role(task) for task in tasks + handlers
        ),
        **narrowing.parts(play, tasks + handlers),
        "unanswered": [
            prompt["name"]
            for prompt in play.vars_prompt or []
            if prompt.get("default") is None
            and prompt["name"] not in run.variables.extra_vars
            and prompt["name"] not in supplied
        ],
    }


def _user(play: Any, template: Function) -> str | None:
    with contextlib.suppress(Exception):  # It may rest on a host's variables.
        return str(template(play.remote_user)) if of_task.text(play).get("remote_user") else None
    return None


def _has_task(play: Any, pattern: str) -> bool:
    """As `--start-at-task` looks for one."""
    names = (name for task in of_task.within(play.compile()) for name in (task.name or "", task.get_name()))
    return any(name == pattern or fnmatch.fnmatch(name, pattern) for name in names)


def _certain_pauses(tasks: list[Task]) -> list[str]:
    """The names of those of a play's tasks that will wait for a person, whatever happens before them."""
    found = []
    for task in tasks:
        if results.action(task) == "meta" and str(task.args.get("_raw_params")).startswith("end_"):
            break
        is_open = "_variable_params" in task.args or "_raw_params" in task.args
        if results.asks(task) and not (
            is_open or task.when or task.tags or task.loop or task.loop_with or _rescues(task)
        ):
            found.append(str(task.get_name()))
    return found


def _rescues(task: Task) -> bool:
    chain = [task, *of_task.parents(task)]
    return any(inner in getattr(outer, "rescue", ()) for inner, outer in itertools.pairwise(chain))


def _collections() -> dict[str, str]:
    """The folder of each that Ansible has had to open."""
    opened = [
        name for name in sys.modules if name.startswith("ansible_collections.") and name.count(".") == 2
    ]
    folders = {name.partition(".")[2]: list(getattr(sys.modules[name], "__path__", [])) for name in opened}
    if "community.sops.sops" not in constants.VARIABLE_PLUGINS_ENABLED:
        folders.pop("community.sops", None)  # We open it wherever it is installed, to mask for it.
    return {name: os.path.realpath(paths[0]) for name, paths in folders.items() if paths}
