"""Runs Ansible's own worker in a thread of the controller, on copies of all that a task changes."""

import contextvars
import copyreg
import importlib
import io
import os
import pickle
import signal
import sys
import traceback
import types
from collections.abc import Iterator
from multiprocessing import util
from typing import Any, NoReturn

from ansible.executor.process import worker as workers
from ansible.executor.task_queue_manager import FinalQueue
from ansible.plugins import strategy as strategies
from ansible.plugins.strategy import linear
from ansible.utils.display import Display

from . import versions
from .protocols import Task
from .seam import Function, Seam, module_with
from .task_run import copy_of

_Process = workers.WorkerProcess
_TAGGED: list[type] = []
if versions.IS_LAZY:
    _TAGGED += [
        type(versions.trusted("")),
        importlib.import_module("ansible._internal._datatag._tags").Origin,
    ]


def _alike(original: Any, **changed: Any) -> Any:
    own = object.__new__(type(original))
    vars(own).update(vars(original), **changed)
    return own


def _with_its_parents(task: Any) -> Any:
    """Ansible writes a host's values into a task, and into the blocks and includes around it."""
    return task and _alike(task, _parent=_with_its_parents(task._parent))


def _rebound(function: Any, **names: Any) -> Function:
    """Ansible's function, with other values for some of its module's names."""
    return types.FunctionType(
        function.__code__, {**function.__globals__, **names}, closure=function.__closure__
    )


class _Delivery:
    """Stands for the strategy in the loop of its results thread, which gets one message and ends."""

    def __init__(self, strategy: Any, message: Any) -> None:
        self._strategy, self._messages = strategy, [message, strategies.StrategySentinel()]
        self._final_q = types.SimpleNamespace(get=lambda: self._messages.pop(0))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strategy, name)


_lent: list[Any] = []


def _lend(value: Any) -> Any:
    _lent.append(value)
    return _taken_back, (len(_lent) - 1,)


def _taken_back(index: int) -> Any:
    return _lent[index]


def _detached(message: Any) -> Any:
    """A copy, as between processes. Text with tags cannot change, and is slow to pickle, so it is shared."""
    data = io.BytesIO()
    pickler = pickle.Pickler(data)
    pickler.dispatch_table = {**copyreg.dispatch_table, **dict.fromkeys(_TAGGED, _lend)}
    try:
        pickler.dump(message)
        return pickle.loads(data.getvalue())
    finally:
        _lent.clear()


class _Queue(FinalQueue):
    def __init__(self, strategy: Any) -> None:
        self.strategy, self.is_in_a_fork = strategy, False
        # From the task's result on, messages wait here.
        self.held: list[Any] | None = None

    def send_task_result(self, *args: Any, **kwargs: Any) -> None:
        self.held = []
        super().send_task_result(*args, **kwargs)

    def put(self, message: Any) -> None:
        if self.is_in_a_fork:
            self.strategy._final_q.put(message)
        elif self.held is None:
            self.deliver(_detached(message))
        else:
            self.held.append(_detached(message))

    def deliver(self, message: Any) -> None:
        # No callback sees the task's context.
        contextvars.Context().run(strategies.results_thread_main, _Delivery(self.strategy, message))


class _Streams:
    """Only a fork has streams of its own, which Ansible reads for stray output."""

    def __getattr__(self, name: str) -> Any:
        stream = getattr(sys, name)
        return stream if isinstance(stream, io.StringIO) else io.StringIO()


class Crash(BaseException):
    """A process would have died."""


def _crash(_: str) -> NoReturn:
    raise Crash


def _nothing(*_: Any) -> None:
    pass


_run = _rebound(
    _Process.run,
    display=types.SimpleNamespace(set_queue=_nothing),
    signal=module_with(signal, signal=_nothing),
    _debug=types.SimpleNamespace(register_for_stacktrace=_nothing),
)
_execute = _rebound(_Process._run, sys=_Streams())


class Work:
    """A task on a host, as the strategy hands it to a worker."""

    def __init__(self, strategy: Any, given: dict[str, Any]) -> None:
        self.strategy, self.given = strategy, given
        self.task: Task = given["task"]
        self.variables: dict[str, Any] = given["task_vars"]

    @property
    def is_in_step(self) -> bool:
        """No other strategy is known to let go of the baton as it waits."""
        return type(self.strategy) is linear.StrategyModule

    def prepare(self) -> None:
        given, loader = self.given, self.given["loader"]
        loader = _alike(loader, _tempfiles=set(), _FILE_CACHE=dict(loader._FILE_CACHE))
        task = copy_of(_with_its_parents(given["task"]))
        own = {
            "task": task,
            "task_vars": dict(self.variables),
            "host": _alike(given["host"]),
            "play_context": _alike(given["play_context"]),
            "loader": loader,
            "final_q": _Queue(self.strategy),
        }
        task._loader, self._worker = loader, object.__new__(_Process)
        vars(self._worker).update({f"_{name}": value for name, value in {**given, **own}.items()})
        vars(self._worker).update(_detach=_nothing, _hard_exit=_crash, _run=lambda: _execute(self._worker))

    def run(self) -> None:
        _run(self._worker)

    def deliver_its_result(self) -> None:
        for message in self._worker._final_q.held or ():
            self._worker._final_q.deliver(message)

    def copies_of_its_variables(self) -> Iterator[dict[str, Any]]:
        """Ansible makes several on its way down to an action, and each is a local name of some call."""
        for frame, _ in traceback.walk_stack(None):
            yield from (
                one for one in frame.f_locals.values() if type(one) is dict and "ansible_facts" in one
            )
        yield self._worker._task_vars

    def queue_for_answers(self) -> Any:
        """The strategy answers a fork's prompts there."""
        self._worker.worker_id = self.given["worker_id"]
        self._worker.worker_queue = workers.WorkerQueue(ctx=workers.multiprocessing_context)
        return self._worker.worker_queue

    def become_a_process(self) -> None:
        """In a fork of the thread, this does what Ansible does at the start of a worker."""
        worker = workers.current_worker = self._worker
        util._run_after_forkers()  # type: ignore[attr-defined]
        worker._final_q.is_in_a_fork, Display()._final_q = True, worker._final_q
        _Process._detach(worker)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *how: _Process._term(types.SimpleNamespace(pid=os.getpid()), *how))


def fork() -> int:
    with Display()._lock:
        return os.fork()


# A handler gets the keywords of a worker, and returns something that the strategy can take for a process.
MAKE = Seam("ansible.plugins.strategy:WorkerProcess")
# Between tries, in ssh's retries, and wherever else a task waits.
WAIT = Seam("time:sleep")
# A handler gets `hostvars` and a host's name.
READ_HOSTVARS = tuple(Seam(f"ansible.vars.hostvars:HostVars.{name}") for name in ("raw_get", "__contains__"))
