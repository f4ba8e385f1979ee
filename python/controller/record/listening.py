"""Tells playgate what each host answers in a check run. playgate decides what of it is safe to keep."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleActionSkip, AnsibleError

from .. import notes, results
from ..reporting.effects import Effect
from ..seams import action as actions
from ..seams import task_run, tasks, templating
from ..seams.action import Action
from ..seams.protocols import Result
from ..seams.seam import Function
from ..seams.task_run import TaskRun
from ..seams.versions import flag
from ..unknowns.step import Step
from . import modules, places
from .patches import LISTENING, tell
from .stand_ins import WITHHELD, plain

FLAGS = ("changed", "failed", "skipped")
ATTRIBUTES = ("owner", "group", "mode")
UNREAD = {"invocation", "diff", "warnings", "deprecations", "exception", "start", "end", "delta"}
MAX_TEXT, MAX_ASKED = 4096, 256 * 1024
PACKAGES = (
    "dpkg-query -W -f '${db:Status-Abbrev} ${Package}\\n' 2>/dev/null | sed -n 's/^.i.  *//p' | grep . ||"
    " rpm -qa --qf '%{NAME}\\n'"
)


@dataclasses.dataclass
class Heard:
    """Of one execution."""

    step: Step | None
    place: places.Place
    answer: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The arguments and the environment, in which playgate looks for secrets.
    asked: str = ""


@LISTENING.sets_up
def announce() -> None:
    tell("listens")


@LISTENING.around(task_run.LIST_ITEMS)
def counted(list_items: Function, run: TaskRun) -> Any:
    places.turn(run)
    return list_items(run)


@LISTENING.around(task_run.EXECUTE)
def told(execute: Function, run: TaskRun) -> Any:
    step, before = run.find(Step), run.find(Heard)
    # The plan carries on past this task, by executing it again as a skip.
    is_unknown = before is not None and step is not None and before.step is step
    heard = run.keep(Heard(step, before.place if before and is_unknown else places.next_one(run)))
    fails = True
    try:
        result = execute(run)
        fails = flag(result, "failed")
        return result
    finally:
        answer = {**heard.answer, "fails": fails, "unknown": is_unknown, "label": heard.place.label}
        if any(answer.values()):
            tell(
                "answer",
                host=run.host,
                at=heard.place.at,
                asked=heard.asked,
                role=tasks.role_folder(role) if (role := tasks.role(run.task)) else None,
                answer={
                    **answer,
                    "label": None if run.task.no_log else heard.place.label,
                    "module": results.action(run.task),
                    "turn": heard.place.turn,
                    "index": heard.place.index,
                },
            )


@LISTENING.around(templating.CONDITION)
def with_its_way(evaluate: Function, owner: Any, condition: Any, *more: Any) -> Any:
    way, run = evaluate(owner, condition, *more), task_run.current()
    if run and (heard := run.find(Heard)) and (name := places.of_condition(run.task, condition)):
        heard.answer.setdefault("ways", {})[name] = bool(way)
    return way


@LISTENING.around(actions.RUN)
def with_its_result(act: Function, run: TaskRun, action: Action) -> Any:
    heard, name = run.find(Heard), results.action(run.task)
    if heard is None or name in modules.HARMLESS:
        return act(run, action)
    try:
        result = act(run, action)
    except Exception as error:
        ending = "skipped" if isinstance(error, AnsibleActionSkip) else "failed"
        heard.answer["flags"] = _flags(run, {ending: True, "msg": error})
        raise
    _note(heard, run, result)
    if name in modules.SYSTEM_PACKAGES and not (result.get("failed") or run.task.delegate_to):
        _tell_packages(run.host, action)
    return result


def _flags(run: TaskRun, result: Result) -> list[str]:
    own = {**result, "failed": result["failed"] if "failed" in result else results.is_failure(result)}
    is_settled = own.get("skipped") and not results.skipped_for_check_mode(run.task, result)
    # `answered` keeps the list from being empty.
    return ["answered", *(name for name in FLAGS if own.get(name)), *["settled"] * bool(is_settled)]


def _note(heard: Heard, run: TaskRun, result: Result) -> None:
    task, name = run.task, results.action(run.task)
    heard.answer["flags"] = flags = _flags(run, result)
    if task.no_log:
        return
    facts = dict(result.get("ansible_facts") or {})
    if name in modules.GATHERERS:
        tell("facts", host=str(task.delegate_to or run.host), facts=_bounded(plain(facts)))
        return
    facts.pop("discovered_interpreter_python", None)
    if modules.family(name) in modules.WRITERS:
        diff = result.get("diff")
        before = (diff[0] if isinstance(diff, list) and diff else diff) or {}
        target, dest = run.state(Effect).target, str(task.args.get("dest"))
        flags += ["absent"] * (result.get("state") == "absent" or before.get("before") == "")
        flags += ["into_a_folder"] * (target.count("/") > dest.count("/") and dest.startswith("/"))
        heard.answer["attributes"] = {key: str(result[key]) for key in ATTRIBUTES if result.get(key)}
    if task.register or facts:
        kept = {key: value for key, value in result.items() if key not in UNREAD and not key.startswith("_")}
        kept = {**(kept if task.register else {}), "ansible_facts": facts}
        heard.answer["result"] = _bounded(
            plain({key: kept[key] for key in kept if facts or key != "ansible_facts"})
        )
        heard.asked = "\n".join(_texts(plain([task.args, task.environment])))[:MAX_ASKED]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif not isinstance(value, bool | None):
        yield str(value)


def _bounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _bounded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_bounded(part) for part in value]
    return WITHHELD if isinstance(value, str) and len(value) > MAX_TEXT else value


def _tell_packages(host: str, action: Action) -> None:
    """By them, a replay knows whether a package that a request adds is there already."""
    if not notes.read("packages", notes.key(host)):
        notes.add("packages", notes.key(host), [True])
        try:
            listed = action.shell(PACKAGES, sudoable=False)
        except AnsibleError:
            return
        if not listed["rc"]:
            tell("packages", host=host, names=sorted(set(listed["stdout"].split())))
