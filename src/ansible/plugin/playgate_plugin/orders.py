"""Holds a run at its start until playgate has said on which hosts, and how, it is to go on.

The survey is made in a fork of the waiting process. That spares a second start of Ansible and a
second reading of the inventory, and whatever the survey loads dies with the fork.
"""

import json
import os
import time
from typing import Any

from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.playbook import Playbook

from ansible import context

from . import survey, tuning


def install(job: dict[str, Any]) -> None:
    request, orders_file = job["survey"], job["orders"]
    run = PlaybookExecutor.run
    # playgate passes a limit that matches nothing, so that without this plugin nothing runs.
    context.CLIARGS._store["subset"] = None

    def ordered(executor: Any) -> Any:
        if request is not None and not _survey_apart(executor, request):
            return 1
        if orders_file is None or (orders := _await(orders_file)) is None:
            return 0
        if isinstance(limit := orders["limit"], list):
            with open(f"{orders_file}.limit", "w", encoding="utf-8") as hosts:
                hosts.write("\n".join(limit))
            limit = f"@{hosts.name}"
        if limit:
            executor._inventory.subset(limit)
        context.CLIARGS._store["subset"] = job["stated_limit"]
        survey.state_limit(executor, job["stated_limit"])
        tuning.apply(executor, orders["tuning"], job["sockets"])
        return run(executor)

    PlaybookExecutor.run = ordered


def stand_beside(folder: str) -> None:
    """One of playgate's own playbooks sees the `group_vars` and `host_vars` of the project's."""
    load = Playbook.load

    def moved(*args: Any, **kwargs: Any) -> Any:
        playbook = load(*args, **kwargs)
        if os.path.dirname(os.path.dirname(__file__)) in playbook._basedir:
            playbook._basedir = folder
        return playbook

    Playbook.load = staticmethod(moved)


def _await(orders_file: str) -> Any:
    while not os.path.exists(orders_file):
        time.sleep(0.002)
    with open(orders_file, encoding="utf-8") as source:
        return json.load(source)


def _survey_apart(executor: Any, request: dict[str, Any]) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    # The run itself will print each warning that matters.
    errors, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    try:
        survey.send(executor, request)
    except BaseException as error:
        os.write(errors, f"ERROR! {error}\n".encode(errors="replace"))
        os._exit(1)
    os._exit(0)
