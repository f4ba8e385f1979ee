"""A plan gathers the slow facts only if something reads them.

Those that the play's files name are gathered as usual. Any other is fetched just before the first expression
that could read it, before a task that may change the host, and before any fork, which could read anything.
"""

import contextvars
import dataclasses
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ansible.errors import AnsibleError

from .. import baton, given, results
from ..seams import facts, inventory, module, output, playbook, task_run, tasks, templating, worker
from ..seams.action import Action
from ..seams.playbook import PlaybookRun
from ..seams.protocols import Result, Task
from ..seams.seam import TUNING, Function, Patch
from ..seams.task_run import TaskRun
from ..transport import residents
from . import choice, fact_names
from .fact_names import SLOW

PATCH = Patch(
    "late_facts",
    TUNING,
    "In a plan, gathers the facts of hardware, networks and the like only once something could read them",
    lambda: (
        choice.PATCH.wanted() and playbook.option("check") and not (given.job.listens or given.job.replay)
    ),
)
AT_ONCE = 20


@dataclasses.dataclass
class Pending:
    """All that it takes to ask a host again."""

    action: Action
    context: contextvars.Context
    args: dict[str, Any]
    variables: Any


# The subsets that hosts are now asked for, and those that all of them have.
_read: set[str] = set()
_had: set[str] = set()
_plays: set[str] = set()
# The names of the variables that have been held against those of the slow facts.
_compared = {"ansible_facts"}
_pending: dict[str, Pending] = {}
# By host, the names of the facts that came late.
_late: dict[str, set[str]] = {}
_fetching = threading.Lock()


class _Thread(threading.local):
    is_fetching = False


_own = _Thread()


@PATCH.around(module.RUN_MODULE)
def only_what_is_read(execute: Function, call: module.ModuleCall) -> Any:
    run, task = task_run.current(), call.action.task
    if not (run and results.action(task) == "gather_facts" and _is_ordinary(run, call)):
        return execute(call)
    if (play := task.get_play()) and tasks.uuid(play) not in _plays:
        _plays.add(tasks.uuid(play))
        need(fact_names.read_below(facts.places(play)))
    if not (left_out := SLOW - _read):
        return execute(call)
    subset = ["all", *(f"!{name}" for name in sorted(left_out))]
    result = execute(dataclasses.replace(call, args={**call.args, "gather_subset": subset}))
    if "ansible_facts" in result and not result.get("failed"):
        result["ansible_facts"]["gather_subset"] = ["all"]
        _pending[run.host] = Pending(call.action, contextvars.copy_context(), dict(call.args), run.variables)
        if left_out & _read:  # Another task has come to need them meanwhile.
            result["ansible_facts"] |= _ask(_pending[run.host], left_out & _read)
    return result


def _is_ordinary(run: TaskRun, call: module.ModuleCall) -> bool:
    task = run.task
    is_plain = not (task.register or task.delegate_to or task.run_once or task.until or task.failed_when)
    is_whole = call.args.keys() <= {"gather_timeout", "fact_path"} and call.name == "ansible.legacy.setup"
    is_unseen = not output.screen().verbosity and facts.are_only_for_templates()
    is_stock = call.action.is_stock and module.is_builtin(call.action.module_file(call.name))
    return choice.is_in_a_thread() and is_plain and is_whole and is_unseen and is_stock


def _ask(pending: Pending, subsets: frozenset[str]) -> Result:
    args = {**pending.args, "gather_subset": ["!all", "!min", *sorted(subsets)]}
    result = pending.action.run_module("ansible.legacy.setup", args, pending.variables)
    if result.get("failed"):
        raise AnsibleError(results.message(result))
    return {name: value for name, value in result["ansible_facts"].items() if name != "gather_subset"}


def _fetch(host: str, subsets: frozenset[str]) -> None:
    baton.take()
    _own.is_fetching = True
    try:
        found, known = _ask(_pending[host], subsets), facts.known(host)
        new = {name: value for name, value in found.items() if name not in known}
        PlaybookRun.current.variables.set_host_facts(host, new)
        _late.setdefault(host, set()).update(new)
    except AnsibleError as error:
        # A host that has dropped out fails the plan already.
        if host not in PlaybookRun.current.stats.dark:
            raise AnsibleError(f"The rest of the facts of {host} could not be gathered: {error}") from None
    finally:
        residents.release_all()
        baton.give()


def need(subsets: frozenset[str]) -> None:
    """Returns once every host has them."""
    if subsets <= _had or not baton.is_held() or _own.is_fetching:
        return
    with baton.aside():
        _fetching.acquire()
    try:
        new = subsets - _had
        _read.update(new)
        asked = [(one.context.copy(), host) for host, one in _pending.items() if new]
        with baton.aside(), ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(lambda one: one[0].run(_fetch, one[1], new), asked))
        _had.update(new)
    finally:
        _fetching.release()


@PATCH.around(worker.QUEUE_TASK)
def before_they_can_change(queue: Function, strategy: Any, host: Any, task: Task, *args: Any) -> Any:
    if results.may_act(task) and not results.never_changes(task):
        need(SLOW)
    return queue(strategy, host, task, *args)


@PATCH.around(inventory.GET_VARIABLES)
def with_those_that_would_win(get: Function, manager: Any, *args: Any, **kwargs: Any) -> Any:
    """A fact replaces a role's default, or the inventory's variable, of the same name."""
    variables = get(manager, *args, **kwargs)
    host = variables.get("inventory_hostname")
    if host in _pending and _had != SLOW and (new := variables.keys() - _compared):
        _compared.update(new)
        own = (name for name in new - facts.known(host).keys() if name.startswith("ansible_"))
        if subsets := fact_names.read_by(" ".join(own)) - _had:
            need(subsets)
            return get(manager, *args, **kwargs)
    return variables


@PATCH.around(inventory.CLEAR_FACTS)
def with_those_to_come(clear: Function, manager: Any, host: str) -> None:
    _pending.pop(host, None)
    _late.pop(host, None)
    clear(manager, host)


def _catch_up(variables: Any) -> None:
    """Adds the late facts to variables that Ansible had put together before they came."""
    host = variables.get("inventory_hostname") if _late else None
    if not (names := _late.get(host or "")) or not isinstance(own := variables.get("ansible_facts"), dict):
        return
    if not all(name.removeprefix("ansible_") in own for name in names):
        run = PlaybookRun.current
        fresh = run.variables.get_vars(host=run.inventory.get_host(host), include_hostvars=False)
        for one in (variables, variables.get("vars", {})):
            one.update({name: fresh[name] for name in names if name in fresh and name not in one})
            one["ansible_facts"] = {**fresh["ansible_facts"], **own}


def _after_its_facts(is_an_expression: bool) -> Function:
    def rendered(render: Function, engine: Any, *args: Any, **kwargs: Any) -> Any:
        source = args[0] if args else next(iter(kwargs.values()))
        is_odd = isinstance(source, str) and (
            facts.has_its_own_syntax(kwargs) or source.startswith("#jinja2")
        )
        if isinstance(source, str) and (is_an_expression or is_odd or "{" in source):
            if _had != SLOW:
                need(SLOW if is_odd else fact_names.read_by(source, is_an_expression))
            _catch_up(facts.variables_of(engine))
        return render(engine, *args, **kwargs)

    return rendered


for seam in templating.RENDERS:
    PATCH.around(seam)(_after_its_facts(seam.name == "evaluate_expression"))


@PATCH.around(templating.LOOKUP)
def with_those_it_may_name(run: Function, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """`with_vars` is no expression."""
    if name in ("vars", "varnames"):
        need(SLOW)
    _catch_up(kwargs.get("variables") or {})
    return run(name, *args, **kwargs)


@PATCH.sets_up
def before_each_fork() -> None:
    def with_all_facts(variables: Iterable[Any]) -> None:
        need(SLOW)
        for own in variables:
            _catch_up(own)

    choice.BEFORE_A_FORK.append(with_all_facts)
