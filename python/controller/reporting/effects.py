"""Reports what a task, or one item of its loop, does to its host.

This happens in the worker, because only there are the task's true arguments known, and its result
whole: before `no_log`, `changed_when`, `register` and any callback have had it.
"""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionSkip

from .. import channel, results
from ..masking import forced_diffs, private_files, provenance, secrets
from ..seams import action as actions
from ..seams import module, task_run, tasks, trial, versions
from ..seams.action import Action
from ..seams.protocols import Result, Task
from ..seams.seam import MASKING, Function, Patch, expect
from ..seams.task_run import TaskRun
from ..seams.versions import flag
from . import diffs, gist, items, touched, traces

PATCH = Patch(
    "effects", MASKING, "Reports what each task changes, and takes the content of files out of its result"
)


@dataclasses.dataclass
class Effect:
    """Of the latest execution of the task."""

    # The action changed something or, in a plan, was skipped and so may.
    acted: bool = False
    changes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    has_diff: bool = False
    item: dict[str, Any] | None = None
    gist: dict[str, Any] | None = None
    touched: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    # The files that `copy` changes, of which its result names one at most.
    copied: list[tuple[str, Mapping[str, Any]]] = dataclasses.field(default_factory=list)
    # The file that `copy` has looked at last.
    target: str = ""
    # For each file that `copy` found, whether other users could read it.
    was_open: dict[Any, bool] = dataclasses.field(default_factory=dict)
    # And what `stat` said of it.
    found: dict[Any, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    # What a rehearsal found on disk besides, and how many files of that were noise.
    observed: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    left_out: int = 0
    saw_writes: bool = False
    # The task will be executed again, and this result does not count.
    is_withdrawn: bool = False
    # From a replay: whether the request or drift causes the change, and what its diff cannot show.
    origin: str | None = None
    note: str | None = None

    def touch(self, found: dict[str, list[str]]) -> None:
        self.acted = True
        for kind, paths in found.items():
            self.touched.setdefault(kind, []).extend(paths)


def emit(run: TaskRun, **fields: Any) -> None:
    channel.emit("effect", host=run.host, task=tasks.uuid(run.task), **fields)


@PATCH.around(task_run.EXECUTE)
def reported(execute: Function, run: TaskRun) -> Any:
    effect = run.keep(Effect())
    try:
        result = execute(run)
    except Exception:
        secrets.send_read(run)
        raise
    changed, task = flag(result, "changed"), run.task
    if changed or flag(result, "failed") or effect.observed or results.action(task) == "debug":
        secrets.send_read(run)
    if flag(result, "skipped") and "ansible_check_mode" in str(task.when) and not effect.acted:
        fields = unseen(run)
        effect.touch(fields["touched"])
        effect.gist = fields["gist"]
    if changed or effect.acted:
        hidden = versions.is_hidden(result) or task.no_log is True
        shown = changed and not hidden
        about = effect.gist or gist.describe(task, {}, [])
        emit(
            run,
            changed=changed and not flag(result, "failed"),
            skipped=flag(result, "skipped"),
            hidden=hidden,
            changes=effect.changes if shown else [],
            has_diff=shown and effect.has_diff,
            item=effect.item if shown else None,
            gist=gist.without_names(about) if hidden else about,
            trace=traces.of(task) if changed and task.check_mode else None,
            touched=effect.touched,
            observed=[] if hidden else effect.observed,
            left_out=effect.left_out,
            origin=effect.origin,
        )
    return result


@PATCH.around(actions.RUN)
def noted(act: Function, run: TaskRun, action: Action) -> Any:
    try:
        result = act(run, action)
    except AnsibleActionSkip:
        run.state(Effect).touch(touched.describe(results.action(run.task), run.task.args, {}))
        raise
    if isinstance(result, dict):
        provenance.after_action(action, run.task, result)
        _note(run, action, result)
        forced_diffs.take_out(run.task, result)
    return result


def _note(run: TaskRun, action: Action, result: Result) -> None:
    task, effect = run.task, run.state(Effect)
    if result.get("changed") or result.get("skipped"):
        effect.touch(touched.describe(results.action(task), task.args, result))
    elif not task.changed_when or "erased" in result:  # The latter tidies up after an async task.
        return
    parts = [{**result, "dest": path, "diff": part.get("diff")} for path, part in effect.copied]
    if len(parts) == 1 and result.get("diff"):
        parts = [{**parts[0], "diff": result["diff"]}]
    effect.changes = []
    for part in parts or [result]:
        was_open = effect.was_open.get(part.get("dest"), private_files.mode_before(part))
        for change in diffs.describe(part, task):
            if not task.no_log:
                private_files.screen(action, task, change, was_open)
            effect.changes.append({**change, "note": change["note"] or effect.note})
        effect.changes += _attributes(task, part, effect.found.get(part.get("dest")))
    effect.gist = gist.describe(task, result, effect.changes)
    effect.has_diff, effect.copied = bool(task.diff and result.get("diff")), []
    if task.loop is not None or task.loop_with:
        with contextlib.suppress(Exception):  # Ansible itself reports a label that is broken.
            effect.item = items.describe(task, action.template, run.variables, result)


def _attributes(task: Task, part: Mapping[str, Any], found: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """Where the content changes, `copy` says nothing of the mode, the owner and the group."""
    if not found or not task.diff or not isinstance(part.get("diff"), list):
        return []
    mode = module.mode_bits(task.args.get("mode"), int(found.get("mode", "0"), 8))
    sides = {
        "mode": ([found.get("mode")], None if mode is None else f"{mode:04o}"),
        "owner": ([found.get("pw_name", found.get("uid")), found.get("uid")], task.args.get("owner")),
        "group": ([found.get("gr_name", found.get("gid")), found.get("gid")], task.args.get("group")),
    }
    differing = {
        key: pair for key, pair in sides.items() if pair[1] and str(pair[1]) not in map(str, pair[0])
    }
    if not differing or any(isinstance(one.get("before"), Mapping) for one in part["diff"]):
        return []
    before, after = (
        {key: pair[0][0] if old else pair[1] for key, pair in differing.items()} for old in (True, False)
    )
    return [{"path": part["dest"], "names": [], "text": diffs.between(before, after)[0], "note": None}]


@PATCH.around(actions.STAT)
def with_its_target(stat: Function, action: Action, path: str, *args: Any, **kwargs: Any) -> Any:
    effect, found = task_run.scope().state(Effect), stat(action, path, *args, **kwargs)
    if actions.copies_files(action):
        effect.target = str(path)
        if found.get("isreg"):
            effect.was_open[effect.target], effect.found[effect.target] = bool(found.get("roth")), found
    return found


@PATCH.around(actions.COPY_FILE)
def with_each_file(copy: Function, *args: Any, **kwargs: Any) -> Any:
    effect, result = task_run.scope().state(Effect), copy(*args, **kwargs)
    if result and result.get("changed"):
        effect.copied.append((effect.target, dict(result)))
        effect.touch(touched.describe("", {"dest": effect.target}, {}))
    return result


@PATCH.around(module.RUN_MODULE)
def with_copied_links(execute: Function, call: module.ModuleCall) -> Any:
    result = execute(call)
    if actions.copies_files(call.action) and result.get("changed"):
        task_run.scope().state(Effect).touch(touched.describe("", {}, result))
    return result


@PATCH.proves
def a_copy_is_reported() -> None:
    # `dest` is a folder, so only the handler at `STAT` can learn the file's name.
    outcome = trial.run("copy", {"src": __file__, "dest": "/playgate-trial/"}, check_mode=True)
    files = [path for effect in outcome.sent("effect") for path in effect["touched"].get("files", [])]
    expect(any(path.endswith(".py") for path in files), "the file that a `copy` changes was not reported")


def withdraw(run: TaskRun) -> None:
    """What the task was seen to write, an apply will write too."""
    effect = run.state(Effect)
    if effect.saw_writes:
        secrets.send_read(run)
        emit(run, touched=effect.touched, observed=[] if run.task.no_log else effect.observed)
    effect.acted, effect.observed, effect.is_withdrawn = False, [], True


def unseen(run: TaskRun) -> dict[str, Any]:
    """The fields of an effect, for a task that did not run, and whose arguments Ansible leaves as written."""
    task = run.task
    args, unknown = run.arguments({*touched.ARGUMENTS, *gist.ARGUMENTS})
    unknown = [name for name in unknown if name in touched.ARGUMENTS]
    about = gist.describe(task, {}, [], {**task.args, **args})
    return {
        "skipped": True,
        "hidden": bool(task.no_log),
        "touched": {"unknown": unknown} if unknown else touched.describe(results.action(task), args, {}),
        "gist": gist.without_names(about) if task.no_log else about,
    }
