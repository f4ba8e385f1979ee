"""Holds a run at its start until playgate has said on which hosts, and how, it is to go on.

The survey is made in a fork of the waiting process. That spares a second start of Ansible and a
second reading of the inventory, and whatever the survey loads dies with the fork.
"""

import json
import os
import time
from typing import Any

from ansible.executor.playbook_executor import PlaybookExecutor

from ansible import context

from . import survey, tuning


def install(request: dict[str, Any] | None, orders_file: str) -> None:
    run = PlaybookExecutor.run
    # playgate passes a limit that matches nothing, so that without this plugin nothing runs.
    context.CLIARGS._store["subset"] = None

    def ordered(executor: Any) -> Any:
        if request is not None and not _survey_apart(executor, request):
            return 1
        while not os.path.exists(orders_file):
            time.sleep(0.002)
        with open(orders_file, encoding="utf-8") as source:
            orders = json.load(source)
        if orders is None:
            return 0
        if limit := orders["limit"]:
            executor._inventory.subset(limit)
            context.CLIARGS._store["subset"] = executor._variable_manager._options_vars["ansible_limit"] = (
                limit
            )
        tuning.apply(executor, orders["tuning"])
        return run(executor)

    PlaybookExecutor.run = ordered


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
