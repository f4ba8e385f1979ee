"""Holds a run at its start until playgate has said on which hosts, and how, it is to go on.

The survey is made in a fork of the waiting process. That spares a second start of Ansible and a
second reading of the inventory, and whatever the survey loads dies with the fork.
"""

import json
import os
import time
from collections.abc import Callable
from typing import Any

from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.playbook import Playbook

from ansible import context

from ..masking import secrets
from ..seams.patching import Function, fire, wrap
from ..survey import survey
from ..tuning import settings


def install(config: dict[str, Any], follow: Callable[[settings.Orders], None]) -> None:
    request, orders_file = config["survey"], config["orders"]
    # playgate passes a limit that matches nothing, so that without this plugin nothing runs.
    context.CLIARGS._store["subset"] = None

    @wrap(PlaybookExecutor, "run")
    def ordered(run: Function, executor: Any) -> Any:
        if request is not None and not _survey_apart(executor, request):
            return 1
        if orders_file is None or (orders := _await(orders_file)) is None:
            return 0
        secrets.hand_down(list(context.CLIARGS["vault_ids"]))
        follow(settings.Orders(executor, config["sockets"], **orders))
        if isinstance(limit := orders["limit"], list):
            with open(f"{orders_file}.limit", "w", encoding="utf-8") as hosts:
                hosts.write("\n".join(limit))
            limit = f"@{hosts.name}"
        if limit:
            executor._inventory.subset(limit)
        context.CLIARGS._store["subset"] = config["stated_limit"]
        context.CLIARGS._store["start_at_task"] = orders["start_at"]
        survey.state_limit(executor, config["stated_limit"])
        fire("orders")
        return run(executor)

    @wrap(Playbook, "load")
    def moved(load: Function, *args: Any, **kwargs: Any) -> Any:
        """One of playgate's own playbooks sees the `group_vars` and `host_vars` of the project's."""
        playbook = load(*args, **kwargs)
        if config["beside"] and os.path.dirname(os.path.dirname(__file__)) in playbook._basedir:
            playbook._basedir = config["beside"]
        return playbook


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
