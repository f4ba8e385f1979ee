"""Every task begins in a thread, and forks where it meets anything that could tell the difference.

From then on, that task begins in a fork.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

from .. import baton, given, results
from ..seams import action as actions
from ..seams import connection as connections
from ..seams import facts, plugins, task_run, templating, trial, versions, worker, worker_thread
from ..seams.action import Action
from ..seams.connection import HostKind
from ..seams.seam import TUNING, Function, Patch, expect
from ..seams.task_run import TaskRun
from ..seams.worker_thread import Work
from ..transport import sessions
from . import job, stateless
from .job import Job

PATCH = Patch(
    "threads",
    TUNING,
    "Runs a task in the controller's own process, unless something could tell that from a fork",
    lambda: given.orders.tuning.threads and versions.IS_LAZY and not given.orders.rehearsal,
)
# They sleep, prompt, use a signal or, from 2.21 on, wait for the strategy.
FORKING_ACTIONS = {"pause", "reboot", "wait_for_connection", "add_host", "group_by"}
# They wait for a program, the network or a lock.
FORKING_LOOKUPS = {"pipe.py", "lines.py", "url.py", "password.py"}
CONNECTIONS = {f"{prefix}{name}" for prefix in ("", "ansible.builtin.") for name in ("ssh", "smart", "local")}
# Nothing has to poll while no fork is at work.
LONGEST_WAIT, NEAR_SECONDS = 0.1, 1

# Each is called with the variables of the task that is about to fork.
BEFORE_A_FORK: list[Callable[[Iterable[Any]], None]] = []
_strategies: list[Any] = []
_workers: dict[int, Any] = {}
_forking: set[tuple[str, str]] = set()
# The plugins that the controller has imported for tasks, and not for itself.
_imported: set[str] = set()


@PATCH.sets_up
def take_the_baton() -> None:
    threading.stack_size(job.STACK_BYTES)
    baton.take()


def _kind(work: Work) -> tuple[str, str]:
    connection = work.variables.get("ansible_connection")
    return work.task.get_path() or work.task.action, connection if isinstance(connection, str) else ""


@PATCH.around(worker.QUEUE_TASK)
def with_its_strategy(queue: Function, strategy: Any, *args: Any, **kwargs: Any) -> Any:
    _strategies[:] = [strategy]
    return queue(strategy, *args, **kwargs)


@PATCH.around(worker_thread.MAKE)
def in_a_thread(make: Function, **keywords: Any) -> Any:
    work = Work(_strategies[0], keywords)
    task = work.task
    # To delegate, Ansible loads another host's variables, and may make a `localhost`.
    by_a_keyword = task.timeout or task.async_val or task.delegate_to
    if (
        by_a_keyword
        or results.action(task) in FORKING_ACTIONS
        or _kind(work) in _forking
        or not work.is_in_step
    ):
        for prepare in BEFORE_A_FORK:
            prepare([work.variables])
        made = make(**keywords)
    else:
        made = Job(work)
    _workers[keywords["worker_id"]] = made
    return made


@PATCH.around(worker.SLEEP)
def until_a_job_ends(_: Function, seconds: float) -> None:
    sessions.hand_over(NEAR_SECONDS)
    is_polling = any(one.pid and one.is_alive() for one in _workers.values())
    job.news.clear()
    if not job.collect():
        with baton.aside():
            job.news.wait(seconds if is_polling else LONGEST_WAIT)
        job.collect()


@PATCH.around(connections.RUN_SSH, worker_thread.WAIT)
def beside_the_others(wait: Function, *args: Any, **kwargs: Any) -> Any:
    with baton.aside():
        return wait(*args, **kwargs)


def is_in_a_thread() -> bool:
    return baton.is_held() and job.current.get() is not None


def _fork() -> None:
    if is_in_a_thread() and (own := job.current.get()):
        _forking.add(_kind(own.work))
        for prepare in BEFORE_A_FORK:
            prepare(own.work.copies_of_its_variables())
        own.fork()


@PATCH.around(*worker_thread.READ_HOSTVARS)
def as_they_were_at_its_start(read: Function, hostvars: Any, name: str) -> Any:
    """Ansible would also keep the host's files as it has read them, for the rest of the run."""
    _fork()
    return read(hostvars, name)


def _unknown_to_those_running(store: str) -> Function:
    def learnt(learn: Function, manager: Any, host: str, *args: Any, **kwargs: Any) -> Any:
        if job.running and not job.current.get():
            undo = facts.undoing(store, manager, host, next(iter([*args, *kwargs.values()])))
            for one in list(job.running):
                one.undo.append(undo)
        return learn(manager, host, *args, **kwargs)

    return learnt


for seam, store in facts.STORES.items():
    PATCH.around(seam)(_unknown_to_those_running(store))


@PATCH.around(task_run.CONNECT)
def by_a_known_plugin(connect: Function, executor: Any, variables: Any, templar: Any, name: str) -> Any:
    if name not in CONNECTIONS:
        _fork()
    return connect(executor, variables, templar, name)


@PATCH.around(actions.RUN)
def by_a_known_action(act: Function, run: TaskRun, action: Action) -> Any:
    name, connection = results.action(run.task), action.connection
    stays_here = name in results.ON_THE_CONTROLLER or given.job.replay
    is_known = stays_here or (connection.kind == HostKind.STOCK_SSH and connection.has_stock_helpers)
    if name in FORKING_ACTIONS or not (is_known and action.is_stock):
        _fork()
    return act(run, action)


@PATCH.around(actions.LOAD)
def with_known_helpers(load: Function, *args: Any, **kwargs: Any) -> Any:
    """An action may hand its task to another, as `package` does."""
    plugin, run = load(*args, **kwargs), task_run.current()
    if run and run.is_acting and plugin is not None and not plugins.is_stock(plugins.file_of(plugin)):
        _fork()
    return plugin


@PATCH.around(templating.LOAD_LOOKUP)
def if_it_is_quick(load: Function, name: str, *args: Any, **kwargs: Any) -> Any:
    file = is_in_a_thread() and plugins.file_of_a_lookup(name)
    if file and (os.path.basename(file) in FORKING_LOOKUPS or not stateless.is_harmless(file)):
        _fork()
    return load(name, *args, **kwargs)


@PATCH.around(templating.LOAD_FILTER, templating.LOAD_TEST)
def if_it_keeps_no_state(load: Function, *args: Any, **kwargs: Any) -> Any:
    plugin = load(*args, **kwargs)
    if plugin is not None and not stateless.is_harmless(plugins.file_of(plugin)):
        _fork()
    return plugin


@PATCH.around(plugins.IMPORT)
def noted(load: Function, loader: Any, *, python_module_name: str, path: str) -> Any:
    if not job.current.get():
        _imported.discard(python_module_name)
    elif python_module_name not in sys.modules:
        _imported.add(python_module_name)
    return load(loader, python_module_name=python_module_name, path=path)


@PATCH.around(plugins.ADD_FOLDER)
def over_what_tasks_have_loaded(add: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
    """A role that is included late may replace a plugin that only forks would have loaded so far."""
    before = plugins.folders(loader)
    add(loader, *args, **kwargs)
    for folder in plugins.folders(loader)[len(before) :]:
        for name in set(plugins.modules_in(loader, folder)) & _imported:
            sys.modules.pop(name, None)


@PATCH.proves
def a_task_leaves_nothing_behind() -> None:
    own: list[int] = []
    templating.evaluate("{{ probe.append(1) }}{{ vars.probe.append(1) }}.", probe=own, vars={"probe": own})
    expect(not own, "a template can change a variable")
    expect(trial.runs_in_a_thread(), "a worker in a thread gave no result, or changed its task")
