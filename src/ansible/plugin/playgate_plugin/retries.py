"""Hands what one attempt held to the next, so that a retry sees what an unbroken run would."""

import base64
import dataclasses
import pickle
from typing import Any

from ansible.executor.play_iterator import PlayIterator
from ansible.inventory.manager import InventoryManager
from ansible.vars.manager import VariableManager

from . import channel
from .debts import Debt, Debts
from .patching import Function, wrap
from .tuning import Orders

SETTERS = ("set_host_facts", "set_nonpersistent_facts", "set_host_variable", "clear_facts")
ADDERS = ("add_dynamic_host", "add_dynamic_group")
PART = 1 << 20

debts = Debts()
# Each call that taught Ansible a variable, a host or a group.
_journal: list[tuple[str, Any, Any]] = []
_iterator: Any = None


def install(orders: Orders) -> None:
    for owner, names in ((VariableManager, SETTERS), (InventoryManager, ADDERS)):
        for name in names:
            _keep_calls(owner, name)

    @wrap(PlayIterator, "__init__")
    def noted(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        global _iterator
        create(self, *args, **kwargs)
        _iterator = self

    if orders.held:
        journal, owed = pickle.loads(base64.b64decode(orders.held))
        debts.open = [Debt(*debt) for debt in owed]
        for name, args, kwargs in journal:
            # A host that is tried again starts afresh.
            if name == "add_dynamic_host" or str(args[0]) not in orders.limit:
                owner = orders.executor._inventory if name in ADDERS else orders.executor._variable_manager
                getattr(owner, name)(*args, **kwargs)


def _keep_calls(owner: type, name: str) -> None:
    @wrap(owner, name)
    def kept(call: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        _journal.append((name, args, kwargs))
        return call(self, *args, **kwargs)


def note_result(host: str, task: Any, status: str) -> None:
    if _iterator is None:
        return
    handler = task._uuid if hasattr(task, "notified_hosts") else None
    if status == "unreachable":
        debts.dropped(host, handler, list(_iterator.get_state_for_host(host).handler_notifications))
    elif handler:
        debts.after_handler(host, handler)
    else:
        for name in debts.after_task(
            host, (_iterator._play.get_path(), task.get_path()), status == "changed"
        ):
            _iterator.add_notification(host, name)


def hand_over(stats: Any) -> None:
    for debt in debts.open:
        channel.emit("owed", host=debt.host, handlers=debt.handlers)
    if _iterator is None or not stats.dark:
        return
    try:
        held = base64.b64encode(pickle.dumps((_journal, [dataclasses.astuple(debt) for debt in debts.open])))
    except Exception as error:
        channel.emit("dropped_patch", name="retries", cause=type(error).__name__)
        return
    for start in range(0, len(held), PART):
        channel.emit("held", part=held[start : start + PART].decode())
