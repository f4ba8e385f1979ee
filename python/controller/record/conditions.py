"""A condition that rests on a stand-in goes the way that it went on the host, or is unknown."""

import re
from typing import Any

from ..seams import task_run, templating
from ..seams.seam import Function
from ..seams.task_run import TaskRun
from . import memory, places, reads, stand_ins
from .execution import WITHHELD, Execution
from .patches import REPLAY

# A stand-in is there and is not empty, like its value, and the flags of a result are true.
SURE = re.compile(
    r"is +(not +)?(defined|undefined|none|string|mapping|changed|failed|skipped|succe\w+)\b"
    r"""|\| *length *(> *0|[!=]= *0)\b|[!=]= *(''|"")|\.(changed|failed|skipped) *(\| *bool)?"""
)
COMPARES = re.compile(r"[=<>]|\b(in|is)\b|\| *(bool|int|float|regex)|\.\w+\(")


class EmptyLoop(Exception):
    pass


def compares(condition: str) -> bool:
    return bool(COMPARES.search(SURE.sub("", condition)))


@REPLAY.around(templating.CONDITION)
def as_on_the_host(evaluate: Function, owner: Any, condition: Any, *more: Any) -> Any:
    way, fault = None, None
    with reads.noted() as read:
        try:
            way = evaluate(owner, condition, *more)
        except Exception as error:
            fault = error
    execution = task_run.scope().find(Execution)
    is_sure = not read.is_unsure or not (fault or compares(str(condition)))
    if read.is_unsure and execution:
        if why := execution.edited_vault(read.marks):
            if not is_sure:
                execution.give_up(why)
        elif (recorded := _recorded(execution, condition, read)) is not None:
            return recorded
        elif not is_sure and not _is_a_mistake(fault):
            # Where an earlier task of the plan is the cause, that is the better reason.
            doubt = execution.step.swaying([condition])
            execution.give_up(doubt.cause if doubt else WITHHELD)
    elif not is_sure:
        # That of a `meta` task. If it ends nothing, the plan misses nothing.
        return False
    if fault:
        raise fault
    return way


def _is_a_mistake(fault: Exception | None) -> bool:
    return bool(re.search(r"'\w+' is undefined|[Ss]yntax error|No (filter|test) named", str(fault)))


def _recorded(execution: Execution, condition: Any, read: reads.Reads) -> Any:
    ways = (execution.by_position or {}).get("ways", {})
    question = stand_ins.digest("condition", str(condition), read.digest)
    # The check run went another way there than an apply does.
    by_position = (
        None
        if "ansible_check_mode" in str(read.values)
        else ways.get(places.of_condition(execution.task, condition))
    )
    return execution.memory.recall(question, by_position)


@REPLAY.around(task_run.LIST_ITEMS)
def unless_only_a_stand_in_empties_it(list_items: Function, run: TaskRun) -> Any:
    own = memory.of(run)
    run.state(reads.Open).guessed = own.learnt.guessed
    with reads.noted() as read:
        try:
            items = list_items(run)
        except Exception as error:
            if not read.is_unsure or _is_a_mistake(error):
                raise
            items = []
    if items == [] and read.is_unsure:
        question = stand_ins.digest("loop", str(run.task.loop), read.digest)
        if own.recall(question, not own.answers) is not True:
            run.defer_loop_error(run.keep(EmptyLoop("Its items rest on a value that the record withholds.")))
            return None
    return items
