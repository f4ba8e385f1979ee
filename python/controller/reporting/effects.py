"""Reports what a task, or one item of its loop, does to its host.

This happens in the worker, because only there are the task's true arguments known, and its result
whole: before `no_log`, `changed_when`, `register` and any callback have had it.
"""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionSkip
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.action import ActionBase

from .. import channel, results
from ..masking import forced_diffs, private_files, provenance, secrets
from ..seams import execution
from ..seams.execution import flag
from ..seams.patching import Function, wrap
from . import diff_faults, diffs, gist, items, touched


@dataclasses.dataclass
class Effect:
    task: Any
    # How many actions are running, one inside the other.
    depth: int = 0
    # The action changed something or, in a plan, was skipped and so may.
    acted: bool = False
    changes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    has_diff: bool = False
    item: dict[str, Any] | None = None
    gist: dict[str, Any] | None = None
    touched: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    # The files that `copy` changes, of which its result names one at most.
    copied: list[tuple[str, Mapping[str, Any]]] = dataclasses.field(default_factory=list)
    # For each file that `copy` found, whether other users could read it.
    was_open: dict[Any, bool] = dataclasses.field(default_factory=dict)
    # What a rehearsal found on disk besides, and how many files of that were noise.
    observed: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    left_out: int = 0
    saw_writes: bool = False
    # The task will be executed again, and this result does not count.
    is_withdrawn: bool = False

    def touch(self, found: dict[str, list[str]]) -> None:
        self.acted = True
        for kind, paths in found.items():
            self.touched.setdefault(kind, []).extend(paths)


# That of the task, or the item, that this worker is on.
current: Effect | None = None


def install() -> None:
    os.register_at_fork(after_in_child=secrets.forget_read)

    @wrap(TaskExecutor, "_execute")
    def reported(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        global current
        effect = current = Effect(self._task)
        forced_diffs.begin(self._task)
        try:
            result = execute(self, *args, **kwargs)
        except Exception:
            secrets.send_read(self._host.name)
            raise
        if flag(result, "changed") or flag(result, "failed") or effect.observed:
            secrets.send_read(self._host.name)
        if flag(result, "skipped") and "ansible_check_mode" in str(self._task.when) and not effect.acted:
            effect.touch(would_touch(self))
        changed = flag(result, "changed")
        if changed or effect.acted:
            hidden = flag(result, "_ansible_no_log") or flag(result, "no_log") or self._task.no_log is True
            shown = changed and not hidden
            about = effect.gist or gist.describe(self._task, {}, [])
            channel.emit(
                "effect",
                host=self._host.name,
                task=self._task._uuid,
                changed=changed and not flag(result, "failed"),
                skipped=flag(result, "skipped"),
                hidden=hidden,
                changes=effect.changes if shown else [],
                has_diff=shown and effect.has_diff,
                item=effect.item if shown else None,
                gist=about if shown else {**about, "names": [], "removed": []},
                touched=effect.touched,
                observed=[] if hidden else effect.observed,
                left_out=effect.left_out,
            )
        return result

    @wrap(ActionBase, "__init__")
    def watched(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        if current is not None:
            diff_faults.watch(self)
            _watch_run(self, current)
            if hasattr(self, "_copy_file"):
                _watch_copy(self, current)


def _watch_run(action: Any, effect: Effect) -> None:
    @wrap(action, "run")
    def noted(run: Function, *args: Any, **kwargs: Any) -> Any:
        effect.depth += 1
        try:
            result = run(*args, **kwargs)
        except AnsibleActionSkip:
            effect.touch(touched.describe(results.action(effect.task), effect.task.args, {}))
            raise
        finally:
            effect.depth -= 1
        if effect.depth == 0 and isinstance(result, dict):
            provenance.after_action(action, effect.task, result)
            _note(effect, action, kwargs.get("task_vars") or {}, result)
            forced_diffs.take_out(result)
        return result


def _note(effect: Effect, action: Any, variables: Mapping[str, Any], result: Mapping[str, Any]) -> None:
    task = effect.task
    if result.get("changed") or result.get("skipped"):
        effect.touch(touched.describe(results.action(task), task.args, result))
    elif not task.changed_when or "erased" in result:  # The latter tidies up after an async task.
        return
    parts: list[Mapping[str, Any]] = [
        ({**result, "dest": path, "diff": part.get("diff")}) for path, part in effect.copied
    ]
    if len(parts) == 1 and result.get("diff"):
        parts = [{**parts[0], "diff": result["diff"]}]
    effect.changes = []
    for part in parts or [result]:
        was_open = effect.was_open.get(part.get("dest"), private_files.mode_before(part))
        for change in diffs.describe(part, task):
            if not task.no_log:
                private_files.screen(action, task, change, was_open)
            effect.changes.append(change)
    effect.gist = gist.describe(task, result, effect.changes)
    effect.has_diff, effect.copied = bool(task.diff and result.get("diff")), []
    if task.loop is not None or task.loop_with:
        with contextlib.suppress(Exception):  # Ansible itself reports a label that is broken.
            effect.item = items.describe(task, action._templar, variables, result)


def _watch_copy(action: Any, effect: Effect) -> None:
    target = ""

    @wrap(action, "_execute_remote_stat")
    def located(stat: Function, path: str, *args: Any, **kwargs: Any) -> Any:
        nonlocal target
        target, found = str(path), stat(path, *args, **kwargs)
        if found.get("isreg"):
            effect.was_open[target] = bool(found.get("roth"))
        return found

    @wrap(action, "_copy_file")
    def listed(copy: Function, *args: Any, **kwargs: Any) -> Any:
        result = copy(*args, **kwargs)
        if result and result.get("changed"):
            effect.copied.append((target, dict(result)))
            effect.touch(touched.describe("", {"dest": target}, {}))
        return result

    @wrap(action, "_execute_module")
    def with_links(execute: Function, *args: Any, **kwargs: Any) -> Any:
        result = execute(*args, **kwargs)
        if result.get("changed"):
            effect.touch(touched.describe("", {}, result))
        return result


def withdraw(host: str, effect: Effect) -> None:
    """What it was seen to write, an apply will write too."""
    if effect.saw_writes:
        secrets.send_read(host)
        observed = [] if effect.task.no_log else effect.observed
        channel.emit("effect", host=host, task=effect.task._uuid, touched=effect.touched, observed=observed)
    effect.acted, effect.observed, effect.is_withdrawn = False, [], True


def would_touch(executor: Any) -> dict[str, list[str]]:
    """For a task that did not run, and whose arguments Ansible leaves as written."""
    args, unknown = execution.arguments(executor, touched.ARGUMENTS)
    return {"unknown": unknown} if unknown else touched.describe(results.action(executor._task), args, {})
