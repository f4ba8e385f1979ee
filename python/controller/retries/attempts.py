"""Hands what one attempt held to the next, so that a retry sees what an unbroken run would."""

import base64
import pickle
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.vars.manager import VariableManager

from .. import channel
from ..locks import owed_handlers
from ..seams import execution, progress
from ..seams.patching import Function, wrap
from ..tuning.settings import Orders
from .consequences import Consequences
from .journal import Call, Journal
from .pending_handlers import Debts

SETTERS = ("set_host_facts", "set_nonpersistent_facts", "set_host_variable", "clear_facts")
ADDERS = ("add_dynamic_host", "add_dynamic_group")
PART = 1 << 20

debts, journal, consequences = Debts(), Journal(), Consequences()
# By name, each watched function as it was, bound to its owner.
_unwatched: dict[str, Function] = {}


def install(orders: Orders) -> None:
    for owner, names in ((orders.executor._variable_manager, SETTERS), (orders.executor._inventory, ADDERS)):
        for name in names:
            _unwatched[name] = getattr(owner, name)
            _keep_calls(type(owner), name)

    progress.watch()

    @wrap(TaskQueueManager, "run")
    def caught_up(run: Function, self: Any, play: Any) -> Any:
        try:
            return run(self, play)
        finally:
            _repeat(journal.after_play())

    if orders.held:
        entries, debts.open, unreached = pickle.loads(base64.b64decode(orders.held))
        journal.resume(entries, set(orders.limit))
        consequences.resume(entries, unreached, orders.limit)
        wrap(VariableManager, "get_vars")(_with_earlier_changes)


def _with_earlier_changes(get_vars: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    host, task = kwargs.get("host"), kwargs.get("task")
    if host and task and (values := consequences.before_task(host.name, journal.play, task)):
        self.set_nonpersistent_facts(host.name, values)
    return get_vars(self, *args, **kwargs)


def _keep_calls(owner: type, name: str) -> None:
    @wrap(owner, name)
    def kept(call: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        journal.note(name, args, kwargs, None if name == "add_dynamic_host" else str(args[0]))
        return call(self, *args, **kwargs)


def _repeat(calls: list[Call]) -> None:
    for call in calls:
        _unwatched[call.name](*call.args, **call.kwargs)


def note_play(index: int, has_hosts: bool) -> None:
    journal.begin_play(index)
    if not has_hosts:
        _repeat(journal.after_play())


def note_start(host: str, task: Any) -> None:
    if _unwatched:
        journal.start(host, task.get_path(), bool(task.delegate_facts))


def note_result(host: str, task: Any, status: str, changed: bool) -> None:
    if not _unwatched:
        return
    consequences.after_task(host, journal.play, task, status)
    _repeat(journal.after_task(host, task.get_path()))
    handler = task._uuid if hasattr(task, "notified_hosts") else None
    place = (progress.iterator._play.get_path(), task.get_path())
    if status == "unreachable":
        unflushed = progress.unflushed(host)
        if changed and not handler:
            # Ansible notifies at the end of a loop, which this one did not come to.
            unflushed += debts.after_task(host, place, changed) + execution.notified(task)
        debts.dropped(host, handler, unflushed)
    elif handler:
        debts.after_handler(host, handler)
    else:
        for name in debts.after_task(host, place, status == "changed"):
            progress.iterator.add_notification(host, name)


def hand_over(stats: Any) -> None:
    for debt in debts.open:
        if not owed_handlers.is_kept(debt.host):
            channel.emit("owed", host=debt.host, handlers=debt.handlers)
    consequences.close(stats.dark)
    for host in sorted(consequences.missed):
        channel.emit("missed", host=host)
    if not _unwatched or not stats.dark:
        return
    try:
        held = base64.b64encode(pickle.dumps((journal.entries, debts.open, consequences.breaks)))
    except Exception as error:
        channel.emit("dropped_patch", name="retries", cause=type(error).__name__)
        return
    for start in range(0, len(held), PART):
        channel.emit("held", part=held[start : start + PART].decode())
