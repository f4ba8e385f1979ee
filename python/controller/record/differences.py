"""What would change on a host that has what the base asks for, and is then asked what the request asks."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..masking import secrecy
from ..reporting import diffs
from ..seams import specs
from ..seams.action import Action
from ..seams.module import is_true
from . import modules, stand_ins, store
from .questions import File, Question

# They say how to go about it, and not what is to be.
INERT = {
    *("backup", "validate", "unsafe_writes", "timeout", "lock_timeout", "validate_certs", "force_apt_get"),
    *(
        "update_cache",
        "update-cache",
        "cache_valid_time",
        "daemon_reload",
        "daemon-reload",
        "no_block",
        "use",
    ),
    *("insertafter", "insertbefore", "firstmatch", "create", "tmp_dest", "sleep", "follow"),
}
# With an argument left out, they leave that as it is.
LEAVE_ALONE = {*modules.WRITERS, "user", "group", "service"}
ATTRIBUTES = {"owner", "group", "mode"}
# They are no arguments of the module's.
KEYWORDS = ("delegate_to", "become_user", "environment", "(its module)", "(its source)")
NAMES = {"_raw_params": "cmd"}
# Their action takes arguments that their module does not.
BY_THE_MANUAL = {"copy", "template", "service", "unarchive", "assemble"}


@dataclasses.dataclass
class Checked:
    """A question's arguments, with their aliases, types and defaults as its module has them."""

    args: dict[str, Any]
    faults: list[str]
    secret: set[str]


def checked(action: Action, question: Question) -> Checked:
    args = {key: value for key, value in question.args.items() if key not in KEYWORDS}
    keywords = {key: question.args[key] for key in KEYWORDS if key in question.args}
    name = {"shell": "command", "package": "apt"}.get(question.action, question.action)
    path = action.module_file(
        f"ansible.builtin.{name}" if action.is_stock and name != question.action else action.task.action
    )
    if question.action in ("script", "raw") or not path:
        return Checked(question.args, [], set())
    unchecked = [key for key, value in args.items() if stand_ins.marks(json.dumps(value))]
    taken, faults, secret = specs.check(path, args, unchecked, question.action in BY_THE_MANUAL)
    # `package` and `service` hand their arguments to whichever module the host needs.
    if question.action in ("package", "service"):
        faults = [fault for fault in faults if question.action == "service" and "Unsupported" not in fault]
    return Checked(
        {**{key: value for key, value in taken.items() if value is not None}, **keywords}, faults, secret
    )


def _mode(value: Any) -> Any:
    return (
        f"{value:04o}" if isinstance(value, int) else str(value).zfill(4) if str(value).isdigit() else value
    )


def _is_same(name: str, one: Any, other: Any) -> bool:
    if name == "mode":
        return bool(_mode(one) == _mode(other))
    if isinstance(one, list) and isinstance(other, list) and name != "argv":
        return sorted(map(str, one)) == sorted(map(str, other))
    return bool(one == other)


def of_arguments(question: Question, now: Checked, before: Checked, answer: Mapping[str, Any]) -> list[str]:
    """`answer` is the host's to the base's question."""
    if modules.removes(now.args) and modules.removes(before.args) and question.subject:
        return []
    old = {**before.args, **answer.get("attributes", {})}
    lines: list[str] = []
    for name in sorted({*now.args, *before.args} - INERT):
        is_left_alone = name not in now.args and (question.family in LEAVE_ALONE or name in ATTRIBUTES)
        is_of_a_file = bool(question.files) and name in ("dest", "force", "remote_src")
        is_met = name in ATTRIBUTES and _is_same(name, now.args.get(name), before.args.get(name))
        if not (is_left_alone or is_of_a_file or is_met or _is_same(name, now.args.get(name), old.get(name))):
            lines += _lines(name, old.get(name), now.args.get(name), name in now.secret)
    return lines


def of_a_new_one(question: Question, now: Checked) -> list[str]:
    shown = {key: value for key, value in question.args.items() if key not in {*INERT, *diffs.NAMING}}
    return [line for name, value in shown.items() for line in _lines(name, ..., value, name in now.secret)]


def _lines(name: str, old: Any, new: Any, is_secret: bool) -> Iterator[str]:
    """With `...` for `old`, there was no such thing."""
    shown = NAMES.get(name, name)
    if is_secret or secrecy.of_name(name) == secrecy.Suspicion.FULL:
        yield f"{shown}: ***"
    elif isinstance(old, list) and isinstance(new, list) and name != "argv":
        gained, lost = [one for one in new if one not in old], [one for one in old if one not in new]
        yield from (
            f"{shown}: {sign} {_text(name, one)}"
            for sign, some in (("+", gained), ("−", lost))
            for one in some
        )
    elif any("\n" in side.strip() for side in (old, new) if isinstance(side, str)):
        yield f"{shown}:"
        sides = ("" if side in (None, ...) else f"{str(side).rstrip()}\n" for side in (old, new))
        yield from (line for line in diffs.between(*sides)[0].split("\n") if not line.startswith("@@"))
    else:
        yield f"{shown}: {'' if old is ... else f'{_text(name, old)} → '}{_text(name, new)}"


def _text(name: str, value: Any) -> str:
    if value is None or isinstance(value, bool | dict | list):
        return "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return str(_mode(value) if name == "mode" else value).strip()


def of_packages(question: Question, had: set[str], listed: list[str] | None) -> list[str]:
    """The packages that would come or go. `had` are those that the base names in the same way."""
    names = [name for name in modules.packages(question.args) if name not in had]
    if listed is None or question.family != "package" or question.args.get("state") == "latest":
        return names
    present = set(listed)
    return [
        name
        for name in names
        if re.search(r"[*=<>/]", name) or (name in present) == modules.removes(question.args)
    ]


def of_a_file(path: str, now: File, before: File | None, args: Mapping[str, Any]) -> dict[str, Any] | None:
    """A diff as Ansible makes one, or None for no change."""
    if before and (before.digest == now.digest or not is_true(args.get("force", True))):
        return None
    if undiffable := now.undiffable or (before and before.undiffable):
        return dict(undiffable)
    old, new = (store.content(one.digest).decode(errors="replace") if one else "" for one in (before, now))
    return {"before": old, "after": new, "before_header": path, "after_header": now.source}
