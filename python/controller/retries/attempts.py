"""Notes what this attempt teaches Ansible, and teaches it what the attempt before had."""

import base64
import pickle
from typing import Any

from .. import channel, given
from ..locks import owed_handlers
from ..seams import inventory, playbook, progress, tasks
from ..seams.playbook import PlaybookRun
from ..seams.protocols import Task
from ..seams.seam import FIDELITY, Function, Patch
from .consequences import Consequences
from .journal import Call, Journal
from .pending_handlers import PendingHandlers

PATCH = Patch(
    "retries",
    FIDELITY,
    "Gives a retry the facts, results, added hosts and notified handlers of the attempt before it",
    lambda: given.orders.retries,
)
PATCH.around(progress.BEGIN_PLAY)(progress.note_play)
PART = 1 << 20

pending, journal, consequences = PendingHandlers(), Journal(), Consequences()


@PATCH.sets_up
def resume() -> None:
    journal.is_kept = True
    if given.orders.held:
        retried = list(given.orders.limit or [])
        entries, pending.open, unreached = pickle.loads(base64.b64decode(given.orders.held))
        journal.resume(entries, set(retried))
        consequences.resume(entries, unreached, retried)


def _noting(name: str) -> Function:
    def noted(call: Function, owner: Any, *args: Any, **kwargs: Any) -> Any:
        if journal.is_kept:
            journal.note(name, args, kwargs, None if name == "add_dynamic_host" else str(args[0]))
        return call(owner, *args, **kwargs)

    return noted


for seam in inventory.LESSONS:
    PATCH.around(seam)(_noting(seam.name))


@PATCH.around(playbook.RUN_BATCH)
def caught_up(run: Function, batch: playbook.Batch) -> Any:
    try:
        return run(batch)
    finally:
        _repeat(journal.after_play())


@PATCH.around(inventory.GET_VARIABLES)
def with_earlier_changes(get_vars: Function, manager: Any, *args: Any, **kwargs: Any) -> Any:
    host, task = kwargs.get("host"), kwargs.get("task")
    if (
        given.orders.held
        and host
        and task
        and (values := consequences.before_task(host.name, journal.play, task))
    ):
        manager.set_nonpersistent_facts(host.name, values)
    return get_vars(manager, *args, **kwargs)


def _repeat(calls: list[Call]) -> None:
    """Makes the calls without noting them, since the journal has them already."""
    was_kept, journal.is_kept, run = journal.is_kept, False, PlaybookRun.current
    for call in calls:
        getattr(run.inventory if call.name.startswith("add_") else run.variables, call.name)(
            *call.args, **call.kwargs
        )
    journal.is_kept = was_kept


def note_play(index: int, has_hosts: bool) -> None:
    journal.begin_play(index)
    if not has_hosts:
        _repeat(journal.after_play())


def note_start(host: str, task: Task) -> None:
    if journal.is_kept:
        journal.start(host, task.get_path(), bool(task.delegate_facts))


def note_result(host: str, task: Task, status: str, changed: bool) -> None:
    if not journal.is_kept:
        return
    consequences.after_task(host, journal.play, task, status)
    _repeat(journal.after_task(host, task.get_path()))
    handler = tasks.uuid(task) if tasks.is_handler(task) else None
    place = (progress.play().get_path(), task.get_path())
    if status == "unreachable":
        unflushed = progress.unflushed(host)
        if changed and not handler:
            # Ansible notifies at the end of a loop, which this one did not come to.
            unflushed += pending.after_task(host, place, changed) + tasks.notified(task)
        pending.dropped(host, handler, unflushed)
    elif handler:
        pending.after_handler(host, handler)
    else:
        for name in pending.after_task(host, place, status == "changed"):
            progress.notify(host, name)


def hand_over(stats: Any) -> None:
    for one in pending.open:
        if not owed_handlers.is_kept(one.host):
            channel.emit("owed", host=one.host, handlers=one.handlers)
    consequences.close(stats.dark)
    for host in sorted(consequences.missed):
        channel.emit("missed", host=host)
    if not journal.is_kept or not stats.dark:
        return
    try:
        held = base64.b64encode(pickle.dumps((journal.entries, pending.open, consequences.breaks)))
    except Exception as error:
        channel.emit("dropped_patch", name="retries", cause=type(error).__name__)
        return
    for start in range(0, len(held), PART):
        channel.emit("held", part=held[start : start + PART].decode())
