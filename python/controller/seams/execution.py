"""A task as its worker executes it, alike on every version of Ansible."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.template import Templar

from .patching import Function, wrap


def flag(result: Any, name: str) -> bool:
    """From 2.21 on, a result is an object."""
    return bool(result.get(name) if isinstance(result, Mapping) else getattr(result, name, False))


def variables(executor: Any) -> dict[str, Any]:
    own: dict[str, Any] | None = getattr(executor, "_job_vars", None)
    # From 2.21 on, they are in the context.
    return own if own is not None else sys.modules["ansible._internal._task"].TaskContext.current().task_vars


def repeatable(executor: Any, execute: Function) -> Function:
    """Ansible leaves the connection's settings among the variables, under names that it cannot load again."""
    own = variables(executor)
    before = set(own)

    def afresh() -> Any:
        for name in own.keys() - before:
            del own[name]
        return execute()

    return afresh


def arguments(executor: Any, names: Any) -> tuple[dict[str, Any], list[str]]:
    """For a task that Ansible left as written: the values of these arguments, and those that have none."""
    templar, values, unknown = Templar(loader=executor._loader, variables=variables(executor)), {}, []
    for name in sorted(executor._task.args.keys() & names):
        try:
            values[name] = templar.template(executor._task.args[name])
        except Exception:
            unknown.append(name)
    return values, unknown


def written(task: Any, keyword: str) -> list[Any]:
    """What the task, and each thing around it, says of a keyword. The nearest comes first."""
    owners, parent = [task], task._parent
    while parent is not None:
        owners.append(parent)
        parent = parent._parent
    texts = (getattr(owner, "_ds", None) for owner in [*owners, task._role, task.get_play()])
    return [text[keyword] for text in texts if isinstance(text, Mapping) and keyword in text]


def around_actions(handle: Callable[[Any, Function], Any]) -> None:
    """`handle` gets each action that no other action started, and the function that runs it."""
    running = False

    @wrap(ActionBase, "__init__")
    def watched(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)

        @wrap(self, "run")
        def outermost(run: Function, *args: Any, **kwargs: Any) -> Any:
            nonlocal running
            if running:
                return run(*args, **kwargs)
            running = True
            try:
                return handle(self, functools.partial(run, *args, **kwargs))
            finally:
                running = False


def notified(task: Any) -> list[str]:
    return [str(name) for name in ([task.notify] if isinstance(task.notify, str) else task.notify or [])]
