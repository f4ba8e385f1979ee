"""Gives a task its result: the recorded one if the base asks the same, or else the change that it makes."""

import posixpath
import re
from collections.abc import Callable
from typing import Any

from ansible import constants

from .. import results
from ..reporting import effects, touched
from ..reporting.effects import Effect
from ..seams import tasks
from ..seams.action import Action
from ..seams.module import is_true
from ..seams.protocols import Result
from ..unknowns import doubts, forecast, links
from ..unknowns.doubts import BLIND, Doubt
from ..unknowns.things import Cause
from . import conditions, differences, edits, facts, handlers, modules, questions, reads, stand_ins
from .execution import NO_ANSWER, WITHHELD, Execution
from .patches import replay
from .questions import File, Question

AS_RECORDED = "as the record saw it"
DRIFTED = "the host differed from the base when it was recorded, and this is the difference from the base"
UNSEEN = "the record does not say whether the host has this file already"
NOT_RECORDED = "the base asks the same, and the record is from before or after that"
MOVED = "the request gives the host another address, and the record is of the old one"
NO_ENTRY = "the record has no entry for the host in this playbook that can be read"


def give(own: Execution, action: Action, copy: Callable[[], Result]) -> Result:
    name, step = own.step.action, own.step
    if own.notified_by and own.notified_by.startswith(handlers.MAYBE):
        own.give_up(Cause(own.notified_by.removeprefix(handlers.MAYBE), likely=True))
    if name in modules.GATHERERS:
        if (found := facts.of(str(own.task.delegate_to or own.run.host))) is None:
            own.give_up(NO_ANSWER)
        gathered = {"_ansible_facts_gathered": True} if name == "gather_facts" else {}
        return {"changed": False, "ansible_facts": found | gathered, "_ansible_verbose_override": True}
    if _has_moved(own, action):
        own.tell_once("differs")
        own.give_up(MOVED)
    folder = stand_ins.digest("folder", own.task.args.get("dest"))
    is_into_a_folder = own.memory.recall(folder, "into_a_folder" in _flags(own.by_position) or None)
    with reads.noted() as read:
        question, failure = questions.ask(action, copy, bool(is_into_a_folder))
    if failure:
        return failure
    own.question, sources = question, [render.text for render in step.renders[step.began :]]
    if read.is_unsure and any(map(_branches, sources)):
        own.inputs = stand_ins.digest(sources, read.digest)
    heard = (
        own.by_position
        if own.by_position and (own.by_position.get("flags") or own.by_position.get("unknown"))
        else {}
    )
    own.answer = own.memory.recall(question.key, heard)
    if not own.is_of_the_request:
        return _as_the_base(own, question)
    return _for_the_request(own, action, question, own.edited_vault(question.marks | read.marks))


def _has_moved(own: Execution, action: Action) -> bool:
    """Whether the request reaches the host at an address at which the base does not."""
    if own.task.delegate_to or own.task.run_once:
        return False
    base, playbook = own.memory.base, replay().playbook
    anywhere, here = f"reached {playbook}", stand_ins.digest(playbook, action.connection.place)
    if own.memory.stage == "base" and here not in base.notes:
        base.add(anywhere, {})
        base.add(here, {})
    return own.is_of_the_request and anywhere in base.notes and here not in base.notes


def _is_on_the_controller(own: Execution) -> bool:
    name = own.task.delegate_to or own.run.host
    return name in constants.LOCALHOST or str(own.task.connection).endswith("local")


def _flags(answer: dict[str, Any] | None) -> list[str]:
    return list((answer or {}).get("flags", ()))


def _branches(template: str) -> bool:
    return any(conditions.compares(part.partition("%}")[0]) for part in template.split("if ")[1:])


def _blind_input(own: Execution) -> Cause | None:
    """An earlier task that did not run, and on whose result this one rests."""
    doubt = doubts.swaying(own.own_renders, own.step.doubts())
    return doubt.cause if doubt and doubt.kind == BLIND else None


def _for_the_request(own: Execution, action: Action, question: Question, vault: str | None) -> Result:
    base = own.memory.base.notes
    if question.action in modules.COMMANDS and _is_on_the_controller(own):
        # It may read anything that the request edits.
        own.tell_once("differs")
        if question.key in base and edits.are_named_in(" ".join(map(str, question.args.values()))):
            own.give_up(edits.WHY)
    if same := base.get(question.key):
        if vault or same["inputs"] != own.inputs:
            own.give_up(vault or WITHHELD)
        if own.is_triggered and modules.always_acts(question.action, question.args):
            return _change(
                own, question, differences.of_a_new_one(question, differences.checked(action, question))
            )
        if (earlier := own.memory.learnt.rewritten.get(question.path or "")) and _manages(question):
            own.give_up(Cause(earlier))
        if cause := _altered_source(own, question):
            own.give_up(cause)
        own.origin = handlers.EXISTING if same["changed"] else handlers.REQUEST
        return _as_the_base(own, question)
    own.tell_once("differs")
    before = _predecessor(own, question)
    old = Question.of_note(before["asked"]) if before else None
    if old and old.outline == question.outline:
        own.give_up(vault or "it differs from the base only in a value that the record withholds")
    now = differences.checked(action, question)
    was = differences.checked(action, old) if old and old.action == question.action else None
    if faults := [fault for fault in now.faults if not was or fault not in was.faults]:
        return {"failed": True, "msg": f"The arguments of `{question.action}` are wrong: {'; '.join(faults)}"}
    if question.action in modules.WAITERS or modules.only_reads(question.action, question.args):
        return _reading(own, question)
    if (doubt := own.step.swaying(own.task.when)) and doubt.kind == BLIND:
        own.give_up(doubt.cause)
    if old and question.files and _replaces(question) and not _replaces(old):
        own.give_up("the base leaves the host's own file in place, and the record has no file's content")
    if old and was is None:
        was = differences.Checked(old.args, [], set())
        now = differences.Checked(question.args, [], now.secret)
    return _compared(own, question, now, was, before)


def _replaces(question: Question) -> bool:
    return is_true(question.args.get("force", True))


def _altered_source(own: Execution, question: Question) -> Cause | None:
    """The earlier task that changes a path on the host by which this one goes."""
    args = question.args
    is_remote = is_true(args.get("remote_src", question.action == "assemble"))
    names = ("creates", "removes", *["src"] * is_remote)
    paths = [posixpath.normpath(str(args[name])) for name in names if args.get(name)]
    things = forecast.read(own.step.machine, paths) if paths else []
    return next(filter(None, (links.alters_within(path, things) for path in paths)), None)


def _manages(question: Question) -> bool:
    return question.action not in modules.COMMANDS and not modules.only_reads(question.action, question.args)


def _predecessor(own: Execution, question: Question) -> dict[str, Any] | None:
    """What the base asks last about the same thing or, failing that, in the same task."""
    notes = [note for note in reversed(own.memory.base.notes.values()) if "asked" in note]
    alike = [note for note in notes if question.subject and note["subject"] == question.subject]
    is_named = question.family in (*modules.WRITERS, "user", "group", "service", "authorized_key", "cron")
    by_task = [note for note in alike or ([] if is_named else notes) if note["task"] == own.identity]
    return next(iter(by_task + alike), None)


def _reading(own: Execution, question: Question) -> Result:
    if _flags(own.answer):
        return _as_the_base(own, question)
    if question.action not in modules.WAITERS:
        own.give_up(NO_ANSWER)
    return {"changed": False} if question.action in ("pause", "ping") else _not_previewed(own)


def _compared(
    own: Execution,
    question: Question,
    now: differences.Checked,
    was: differences.Checked | None,
    before: dict[str, Any] | None,
) -> Result:
    old, answer = Question.of_note(before["asked"]) if before else None, (before or {}).get("answer") or {}
    lines = (
        differences.of_arguments(question, now, was, answer)
        if was
        else differences.of_a_new_one(question, now)
    )
    files = {
        path: diff
        for path, file in question.files.items()
        if (diff := differences.of_a_file(path, file, _old_file(own, path), question.args))
    }
    if modules.installs(question.action) and modules.packages(question.args):
        lines = _of_packages(own, question, lines if was else [])
    elif question.family == "service" and not question.subject:
        lines = []  # It only has systemd read its units again.
    elif old and any(
        old.args.get(key) and old.args[key] == question.args.get(key) for key in ("creates", "removes")
    ):
        lines = lines if "changed" in _flags(answer) else []
    elif not old and question.family not in ("service", "package"):
        lines = lines or [""] * (not question.files)
    elif modules.always_acts(question.action, question.args):
        lines = lines or differences.of_a_new_one(question, now) or [""]
    if not (lines or files):
        own.answer, own.origin = (before["answer"] if before else {"flags": ["answered"]}), handlers.EXISTING
        return _as_the_base(own, question)
    if not old and (cause := _may_be_there(own, question)):
        own.give_up(cause)
    effect, is_drifted = own.run.state(Effect), "changed" in _flags(answer) and _manages(question)
    if is_drifted and not modules.always_acts(question.action, question.args):
        own.origin, effect.note = "both", DRIFTED if files else None
    elif any(not _old_file(own, path) for path in files) and not (old and modules.removes(old.args)):
        effect.note = UNSEEN if own.memory.recorded else None
    attributes = [{"prepared": "\n".join(lines)}] if any(lines) and (was or not files) else []
    effect.copied = [(path, {"diff": [diff, *attributes]}) for path, diff in files.items()]
    for path in files:
        effect.touch(touched.describe("", {"dest": path}, {}))
    result = _change(own, question, [] if files else lines)
    return {**result, "diff": effect.copied[0][1]["diff"]} if len(files) == 1 else result


def _old_file(own: Execution, path: str) -> File | None:
    notes = (note["asked"]["files"] for note in reversed(own.memory.base.notes.values()) if "asked" in note)
    return next((File(**files[path]) for files in notes if path in files), None)


def _of_packages(own: Execution, question: Question, lines: list[str]) -> list[str]:
    asked = (Question.of_note(note["asked"]) for note in own.memory.base.notes.values() if "asked" in note)
    state = question.args.get("state", "present")
    alike = (
        one for one in asked if (one.family, one.args.get("state", "present")) == (question.family, state)
    )
    had = {name for one in alike for name in modules.packages(one.args)}
    listed = None if own.task.delegate_to else own.memory.recorded.get("packages")
    names = differences.of_packages(question, had, listed)
    # Its other arguments say how to install, apart from where to.
    moved = [line for line in lines if line.startswith(("virtualenv:", "version:", "executable:", "path:"))]
    return [*moved, *(f"{name}: {state}" for name in names)]


def _may_be_there(own: Execution, question: Question) -> Cause | None:
    """The task of this role whose packages may see to a service, a folder or an account by themselves."""
    task, packages = own.memory.learnt.installing.get(tasks.role_name(own.task), (None, []))
    stems = {word for name in packages for word in re.findall(r"[a-z]{3,}", name)[:1]}
    named = str(question.path or question.args.get("name"))
    is_theirs = question.family in ("file", "user", "group") and any(stem in named for stem in stems)
    is_brought = (is_theirs or question.family == "service") and "src" not in question.args
    acts = modules.always_acts(question.action, question.args)
    return Cause(task, True) if task and is_brought and not acts else None


def _change(own: Execution, question: Question, lines: list[str]) -> Result:
    task, name = own.task, question.action
    if name in modules.COMMANDS and results.never_changes(task):
        return _not_previewed(own)
    # They are about a result that only an apply has.
    task.failed_when, task.until, task.retries = [], [], None
    _guess(own, BLIND if name in modules.COMMANDS or name == "uri" else None)
    if modules.installs(name) and not modules.removes(question.args):
        earlier = own.memory.learnt.installing.get(tasks.role_name(task), (None, []))[1]
        own.memory.learn(
            "installing", tasks.role_name(task), [own.name, earlier + modules.packages(question.args)]
        )
    if question.path and (question.files or (question.family == "file" and modules.removes(question.args))):
        own.memory.learn("rewritten", question.path, own.name)
    diff = {"diff": {"prepared": "\n".join(lines)}} if any(lines) else {}
    return {**_made_up(question), "changed": True, **diff}


def _made_up(question: Question) -> Result:
    """The fields that later tasks most often read."""
    word = stand_ins.word(stand_ins.mark("answer"), question.key)
    if question.action in modules.COMMANDS:
        return {"rc": 0, "stdout": word, "stdout_lines": [word], "stderr": "", "stderr_lines": []}
    if question.action == "slurp":
        return {"content": word, "encoding": "base64"}
    return {"dest" if question.files else "path": question.path} if question.path else {}


def _guess(own: Execution, doubt: str | None) -> None:
    """The result is not all that the host would give."""
    own.step.made_up = (
        Doubt(doubt, own.name, of_command=own.step.action in modules.COMMANDS) if doubt else None
    )
    for name in results.registered(own.task):
        own.memory.learn("guessed", name, own.question.key if own.question else "")


def _not_previewed(own: Execution) -> Result:
    """As check mode skips a command."""
    empty = {"rc": 0, "stdout": "", "stdout_lines": [], "stderr": "", "stderr_lines": []}
    return {**(empty if own.step.action in modules.COMMANDS else {}), "changed": False, "skipped": True}


def _as_the_base(own: Execution, question: Question) -> Result:
    answer, flags = own.answer, _flags(own.answer)
    if answer is None:
        own.give_up(NOT_RECORDED if own.memory.has_an_entry else NO_ENTRY)
    if answer.get("unknown"):
        own.give_up("check mode could not tell it when the host was recorded")
    if own.is_of_the_request and _manages(question) and (cause := _blind_input(own)):
        own.give_up(cause)
    if not flags:
        return _hidden_from_check_mode(own, question)
    if "skipped" in flags and "settled" not in flags:
        return _not_previewed(own)
    result = _made_up(question) | stand_ins.filled(
        answer.get("result", {}), stand_ins.mark("answer"), question.key
    )
    if "result" not in answer:
        _guess(own, None)
    own.fails_as_recorded = bool(answer.get("fails"))
    if "changed" in flags:
        own.run.state(Effect).note = AS_RECORDED
    if "failed" in flags:
        result["msg"] = "It failed when the host was recorded."
    reason = {"skipped": True, "skip_reason": AS_RECORDED} if "settled" in flags else {}
    return {**result, "changed": "changed" in flags, "failed": "failed" in flags, **reason}


def _hidden_from_check_mode(own: Execution, question: Question) -> Result:
    """The host has had the task from an apply, and the check run did not come to it."""
    if not _manages(question) or question.action in modules.WAITERS:
        return _not_previewed(own)
    if modules.always_acts(question.action, question.args):
        own.origin = handlers.EXISTING
        return {"changed": True}
    if own.is_of_the_request:
        effects.emit(own.run, **effects.unseen(own.run) | {"touched": {}}, unsure=True)
    _guess(own, None)
    return {**_made_up(question), "changed": False}
