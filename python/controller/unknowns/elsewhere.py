"""What a task needs from another machine: a file on the controller, or a daemon on another host."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .. import results
from ..seams.protocols import Task
from . import forecast, lacks, links
from .things import DAEMON, FILE, FOLDER, GONE, PATH, SCRIPT, STEM, TREE, Cause, Lack, Thing

CONTROLLER, DAEMONS = "controller", "daemons"


def note(
    task: Task, variables: Mapping[str, Any], args: Mapping[str, Any], things: list[Thing], likely: bool
) -> None:
    name = str(task.delegate_to or variables["inventory_hostname"])
    if results.action(task) == "fetch":
        things = [Thing(kind, str(args.get("dest"))) for kind in (FILE, TREE)]
    elif name not in ("localhost", "127.0.0.1") and task.connection != "local":
        started = any(thing.kind == DAEMON for thing in things)
        addresses = {name, str(name if task.delegate_to else variables.get("ansible_host", name))}
        return forecast.add(DAEMONS, (Thing(DAEMON, address) for address in addresses if started), task, True)
    base = str(variables.get("playbook_dir"))
    placed = [
        Thing(one.kind, os.path.normpath(os.path.join(base, one.name)), likely=one.likely)
        for one in things
        if one.kind in (FILE, FOLDER, GONE, STEM, TREE)
    ]
    forecast.add(CONTROLLER, [*placed, *(one for one in things if one.kind == SCRIPT)], task, likely)


def source(task: Task, complaint: str) -> Cause | None:
    found = lacks.ON_THE_CONTROLLER.search(complaint)
    paths = [found[1], *_places(task, found[1])] if found else []
    return links.explain([Lack(PATH, path) for path in paths], forecast.read(CONTROLLER, paths), "")


def _places(task: Task, path: str) -> Iterable[str]:
    for folder in task.get_search_path():
        yield from (
            os.path.normpath(os.path.join(folder, kind, path)) for kind in ("", "files", "templates", "vars")
        )


def daemon(args: Mapping[str, Any], complaint: str) -> Cause | None:
    if not lacks.NO_LISTENER.search(complaint):
        return None
    named = set(re.findall(r"[\w.-]+", " ".join(map(str, args.values()))))
    return next((Cause(one.task, True) for one in forecast.everything(DAEMONS) if one.name in named), None)
