"""Holds a run at its start until playgate has said on which hosts, and how, it is to go on.

The survey is made in a fork of the waiting process. That spares a second start of Ansible and a
second reading of the inventory, and whatever the survey loads dies with the fork.
"""

import json
import os
import time
from collections.abc import Callable
from typing import Any

from .. import given
from ..masking import vaults
from ..seams import playbook
from ..seams.playbook import PlaybookRun
from ..seams.seam import REACH, Function, Patch
from ..survey import survey
from . import sources

PATCH = Patch("orders", REACH, "Holds the playbook until playgate has chosen its hosts")
# Called once the orders are there.
FOLLOWERS: list[Callable[[], None]] = []


@PATCH.around(playbook.RUN)
def on_orders(go_on: Function, run: PlaybookRun) -> Any:
    job = given.job
    sources.require(run.inventory)
    playbook.load_connections()
    if job.survey and not _survey_apart(run, job.survey):
        return 1
    if job.orders is None or (fields := _await(job.orders)) is None:
        return 0
    given.take_orders(fields)
    vaults.hand_down(list(playbook.option("vault_ids")))
    for follow in FOLLOWERS:
        follow()
    if isinstance(limit := given.orders.limit, list):
        with open(f"{job.orders}.limit", "w", encoding="utf-8") as hosts:
            hosts.write("\n".join(limit))
        limit = f"@{hosts.name}"
    if limit:
        run.inventory.subset(limit)
    playbook.set_option("subset", job.stated_limit)
    playbook.set_option("start_at_task", given.orders.start_at)
    run.state_limit(job.stated_limit)
    PATCH.has_fired = True
    return go_on(run)


@PATCH.around(playbook.LOAD)
def beside_the_projects(load: Function, *args: Any, **kwargs: Any) -> Any:
    """One of playgate's own playbooks sees the `group_vars` and `host_vars` of the project's."""
    loaded = load(*args, **kwargs)
    if given.job.beside:
        playbook.move(loaded, os.path.dirname(given.__file__), given.job.beside)
    return loaded


def _await(orders_file: str) -> Any:
    while not os.path.exists(orders_file):
        time.sleep(0.002)
    with open(orders_file, encoding="utf-8") as source:
        return json.load(source)


def _survey_apart(run: PlaybookRun, request: given.Survey) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    # The run itself will print each warning that matters.
    errors, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    try:
        survey.send(run, request, sources.is_computed())
    except BaseException as error:
        os.write(errors, f"ERROR! {error}\n".encode(errors="replace"))
        os._exit(1)
    os._exit(0)
