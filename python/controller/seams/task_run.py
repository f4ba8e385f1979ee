"""One task on one host. It holds all of playgate's state for that task, so tasks can share a process."""

import contextvars
import copy
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from ansible.errors import AnsibleError
from ansible.playbook.loop_control import LoopControl
from ansible.template import Templar

from . import versions
from .protocols import Task
from .seam import Around, Function, Seam
from .state import Holder

EXECUTOR = "ansible.executor.task_executor:TaskExecutor"


class TaskRun(Holder):
    def __init__(self, executor: Any) -> None:
        super().__init__()
        self._executor = executor
        self.host: str = executor._host.name
        # An action is running. Any other that starts meanwhile is a part of it.
        self.is_acting = False

    @property
    def task(self) -> Task:
        """This run's own copy, which a feature may change. Each item of a loop has another."""
        task: Task = self._executor._task
        return task

    @property
    def variables(self) -> dict[str, Any]:
        return versions.task_variables(self._executor)

    @property
    def loader(self) -> Any:
        return self._executor._loader

    def arguments(self, names: Collection[str]) -> tuple[dict[str, Any], list[str]]:
        """For a task that did not run: the values of these arguments, and those that have none."""
        templar, values, unknown = Templar(loader=self.loader, variables=self.variables), {}, []
        for name in sorted(self.task.args.keys() & names):
            try:
                values[name] = templar.template(self.task.args[name])
            except Exception:
                unknown.append(name)
        return values, unknown

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that undoes what executing the task does to it."""
        task, context = dict(vars(self.task)), self._executor._play_context

        def restore() -> None:
            vars(self.task).clear()
            vars(self.task).update(task)
            self._executor._play_context = context

        return restore

    def defer_loop_error(self, error: Exception) -> None:
        """As Ansible does for an undefined variable: the task fails with it, unless its `when` is false."""
        self._executor._loop_eval_error = error

    def fail_with(self, message: str) -> None:
        """The next execution fails so, and does nothing else."""

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise AnsibleError(message)

        task: Any = self.task
        task.when, task.post_validate, self._executor._loop_eval_error = [], refuse, None


_outside = Holder()
_current: contextvars.ContextVar[TaskRun | None] = contextvars.ContextVar("task", default=None)
current = _current.get


def scope() -> Holder:
    """That of the running task or, for what the controller evaluates itself, the process's."""
    return current() or _outside


def copy_of(task: Any) -> Any:
    """Ansible's own `copy` leaves out some of a task, and takes the blocks around it along."""
    own = object.__new__(type(task))
    for name, value in vars(task).items():
        plain = copy.copy(value) if isinstance(value, list | dict) else value
        vars(own)[name] = copy_of(value) if isinstance(value, LoopControl) else plain
    return own


def _with_a_copy(stock: Function, around: Around) -> Function:
    def run(worker: Any) -> Any:
        worker._task = copy_of(worker._task)
        return around(stock)(worker)

    return run


def _in_a_task_run(stock: Function, _: Any) -> Function:
    def run(executor: Any) -> Any:
        outer = _current.set(TaskRun(executor))
        try:
            return stock(executor)
        finally:
            _current.reset(outer)

    return run


def _of_the_run(stock: Function, around: Around) -> Function:
    def method(executor: Any, *args: Any, **kwargs: Any) -> Any:
        before = set(variables := versions.task_variables(executor))

        def afresh(_: TaskRun) -> Any:
            # Ansible leaves the connection's settings there, under names that it cannot load again.
            for name in variables.keys() - before:
                del variables[name]
            return stock(executor, *args, **kwargs)

        return around(afresh)(current())

    return method


# In the worker's own process.
WORK = Seam("ansible.executor.process.worker:WorkerProcess.run", _with_a_copy)
RUN = Seam(f"{EXECUTOR}.run", _in_a_task_run, needs=(WORK,))
# A handler of these two gets the `TaskRun`. The second is for the task or one item, and can be repeated.
LIST_ITEMS = Seam(f"{EXECUTOR}._get_loop_items", _of_the_run, needs=(RUN,))
EXECUTE = Seam(f"{EXECUTOR}._execute", _of_the_run, needs=(RUN,))
# A handler gets the executor, the variables, the templar and the name of the connection plugin.
CONNECT = Seam(f"{EXECUTOR}._get_connection")
