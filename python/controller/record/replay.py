"""Runs a playbook with no host. docs/development.md describes the stages of such a replay."""

import re
from typing import Any

from .. import channel, results
from ..reporting.effects import Effect
from ..seams import action as actions
from ..seams import playbook, task_run, tasks
from ..seams.action import Action
from ..seams.playbook import PlaybookRun
from ..seams.protocols import Task
from ..seams.seam import Function
from ..seams.task_run import TaskRun
from ..seams.versions import flag
from ..unknowns import doubts
from ..unknowns.step import Step
from ..unknowns.things import Cause
from . import (
    answers,
    conditions,
    facts,
    foresight,
    handlers,
    managed,
    modules,
    reads,
    stand_ins,
    store,
    vaults,
)
from .execution import WITHHELD, Execution
from .patches import REPLAY, tell
from .questions import Question

OTHER_HOSTS = {"hostvars", "play_hosts", "ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch"}
OF_A_FACT = re.compile(r"'(ansible|getent)_\w+' is undefined|has no attribute")
NO_FIELD = re.compile(r"(dict object'|of type 'dict'|'_?AnsibleLazyTemplateDict') has no attribute")


@REPLAY.sets_up
def as_an_apply() -> None:
    PlaybookRun.current.pass_for_an_apply()
    vaults.prepare()


@REPLAY.around(playbook.LOAD)
def once_the_hosts_are_chosen(load: Function, *args: Any, **kwargs: Any) -> Any:
    facts.give_to_the_others(PlaybookRun.current)
    return load(*args, **kwargs)


@REPLAY.around(actions.RUN)
def from_the_record(act: Function, run: TaskRun, action: Action) -> Any:
    if (own := run.find(Execution)) is None:
        return act(run, action)
    run.task.async_val, run.task.retries = 0, None if run.task.until else 0
    if own.step.action not in modules.HARMLESS:
        if foresight.is_wanted():
            foresight.of_a_task(run, action)
        action.set_check_mode(True)
        return answers.give(own, action, lambda: act(run, action))
    own.question = Question(own.step.action, {"task": own.identity})
    if own.memory.base.notes.get(own.question.key, {}).get("changed"):
        own.origin = handlers.EXISTING
    return act(run, action)


@REPLAY.around(task_run.EXECUTE)
def replayed(execute: Function, run: TaskRun) -> Any:
    step, before = run.find(Step), run.find(Execution)
    if step is None:
        return execute(run)
    if before and before.step is step:
        # The plan carries on past this task, by executing it again as a skip.
        _note_undecided(before)
        return execute(run)
    own = run.keep(Execution(run, step))
    _tell_loaded_vaults(own)
    with reads.noted() as read:
        try:
            result = execute(run)
        except Exception as error:  # Before 2.19, some failures are raised.
            _judge_failure(own, read, str(error))
            raise
    if run.task.run_once or run.task.delegate_to or any(one.names & OTHER_HOSTS for one in own.own_renders):
        own.tell_once("crosses")
    if flag(result, "failed"):
        _judge_failure(own, read, str(result.get("msg") if isinstance(result, dict) else result.msg))
    elif flag(result, "skipped") and step.args is None and step.swaying(run.task.when):
        _note_undecided(own)
    elif not step.excuse:
        _note_result(own, read, flag(result, "changed"), flag(result, "skipped"))
    return result


def _tell_loaded_vaults(own: Execution) -> None:
    for edit in vaults.edits():
        if not own.memory.learnt.told.get(edit.file) and any(
            name in own.run.variables for name in edit.names
        ):
            own.memory.learn("told", edit.file, True)
            tell("unread", file=edit.file, hosts=[own.run.host], task=None)


def _note_result(own: Execution, read: reads.Reads, changed: bool, skipped: bool) -> None:
    memory, task = own.memory, own.task
    if own.origin == handlers.EXISTING and own.is_triggered:
        own.origin = handlers.REQUEST
    own.run.state(Effect).origin = own.origin
    own.note_for_the_request(changed=changed)
    is_ours = changed and own.is_of_the_request and own.origin != handlers.EXISTING
    for name in results.registered(task):
        if is_ours or own.place.index == 0:
            memory.learn("changed", name, is_ours or None)
    if changed:
        handlers.note(memory, task, handlers.REQUEST if is_ours else handlers.EXISTING)
    if own.step.action == "set_fact":
        for name, value in (own.step.args or {}).items():
            is_guessed = read.is_unsure and not stand_ins.marks(str(value))
            memory.learn("guessed", name, read.digest if is_guessed else None)
    if skipped and own.question and own.step.was_skipped_for_the_plan():
        _note_lacking(own)
    _tell_what_it_manages(own)


def _note_undecided(own: Execution) -> None:
    """An apply may run the task, and so may its handlers."""
    memory, key = own.memory, f"undecided {own.identity}"
    own.note_for_the_request(changed=False)
    if memory.stage == "base":
        memory.base.add(key, {})
    is_new = own.is_of_the_request and key not in memory.base.notes
    if is_new or (own.is_of_the_request and own.step.excuse):
        handlers.note(memory, own.task, handlers.MAYBE + own.name)
    _note_lacking(own)
    _tell_what_it_manages(own)
    if own.is_of_the_request and not own.question:
        is_include = own.step.action in modules.INCLUDES
        tell("undecided", host=own.run.host, task=None if is_include and is_new else own.name)


def _note_lacking(own: Execution) -> None:
    action = own.step.action
    if action in (*modules.INCLUDES, "include_vars", "load_vars"):
        own.memory.learn("lacking", "variables", own.name)
    elif action in modules.GATHERERS or action.endswith("_facts") or action == "getent":
        own.memory.learn("lacking", "facts", own.name)


def _tell_what_it_manages(own: Execution) -> None:
    things = list(managed.things(own.question)) if own.question and own.memory.stage != "recorded" else []
    is_missing = "absent" in (own.answer or {}).get("flags", ()) and not own.is_of_the_request
    if things and not is_missing and not tasks.is_handler(own.task):
        host = store.ANY_HOST if own.task.run_once else own.run.host
        tell("manages", host=host, task=own.name, hidden=bool(own.task.no_log), things=things)


def _judge_failure(own: Execution, read: reads.Reads, message: str) -> None:
    """Excuses a failure that only the replay has. The base goes on after any, to be compared to its end."""
    step, memory, fault = own.step, own.memory, own.step.fault()
    if step.excuse:
        return
    said = store.relocated(str(fault.error) if fault else message).partition("\n")[0]
    key = stand_ins.digest("failure", own.identity, re.sub(r"\d+", "", said))
    failed_there: bool | None = own.fails_as_recorded or memory.recall(
        key, bool((own.by_position or {}).get("fails"))
    )
    if failed_there and not (own.by_position or {}).get("unknown"):
        own.note_for_the_request(changed=False)
    elif failed_there is not None or own.run.find(conditions.EmptyLoop) is not None:
        step.excuse = Cause(own.name, why=WITHHELD)
    elif not own.is_of_the_request:
        memory.base.add(key, {})
        step.excuse = None if _is_caught(own.task) else Cause(own.name, why=WITHHELD)
    else:
        step.excuse = _excuse(own, read, said)
        if key in memory.base.notes and not memory.has_an_entry:
            step.excuse = step.excuse or Cause(own.name, why=answers.NO_ENTRY)
    if not step.excuse:
        channel.emit("blame", host=own.run.host, origin="existing" if key in memory.base.notes else "request")


def _is_caught(task: Task) -> bool:
    return task.ignore_errors is True or any(getattr(block, "rescue", None) for block in tasks.parents(task))


def _excuse(own: Execution, read: reads.Reads, said: str) -> Cause | None:
    """Why a failure that only the request has may still not be one."""
    fault, lacking = own.step.fault(), own.memory.learnt.lacking
    if fault is None:
        return Cause(own.name, why=WITHHELD) if stand_ins.marks(said) else None
    is_undefined = bool(doubts.undefined(fault) - own.step.doubts().keys())
    if (is_undefined or NO_FIELD.search(said)) and (files := vaults.unshaped(own.run.variables)):
        for edit in vaults.edits():
            if vaults.marker(files[0]) in edit.names:
                tell("unread", file=edit.file, hosts=[own.run.host], task=own.name)
        return Cause(own.name, why=f"it may use a new value in `{files[0]}`, which this plan cannot open")
    if is_undefined and "variables" in lacking:
        return Cause(lacking["variables"], likely=True)
    is_of_a_fact = any(name.startswith(("ansible_", "getent_", "hostvars")) for name in fault.names)
    if "facts" in lacking and is_of_a_fact and OF_A_FACT.search(said):
        return Cause(lacking["facts"])
    if doubts.is_own_fault(fault, own.step.doubts()) or own.step.explain():
        return None
    is_unsure = read.is_guessing or (bool(read.marks) and not NO_FIELD.search(said))
    return Cause(own.name, why=WITHHELD) if is_unsure else None
