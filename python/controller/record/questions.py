"""What a task asks of its host, in a form that is equal wherever and whenever the same is asked."""

import contextlib
import dataclasses
import datetime
import hashlib
import json
import os
import posixpath
import re
import shlex
import time
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleError

from ansible import constants

from .. import results
from ..seams import action as actions
from ..seams import module, task_run, versions
from ..seams.action import Action
from ..seams.protocols import Result
from ..seams.seam import Function
from . import foresight, modules, stand_ins, store
from .patches import REPLAY

# They say how a file's content is made, and the content itself is compared.
OF_THE_SOURCE = re.compile(r"src|content|checksum|decrypt|local_follow|\w+_(string|blocks|sequence|encoding)")
# By module, the arguments that tell one of its things from another, each with its aliases.
SUBJECTS = {
    "lineinfile": ["path dest destfile name", "regexp regex search_string line value"],
    "blockinfile": ["path dest destfile name", "marker"],
    "replace": ["path dest destfile name", "regexp"],
    "ini_file": ["path dest", "section", "option"],
    "authorized_key": ["user", "key"],
    "cron": ["name", "user", "cron_file"],
    "debconf": ["name pkg", "question selection setting"],
}
_TODAY = (datetime.date.today() + datetime.timedelta(days) for days in (-1, 0, 1))
RECENT = re.compile(rf"((?:{'|'.join(map(str, _TODAY))})[ T]\d\d:\d\d)(:\d\d(\.\d+)?)?".encode())


@dataclasses.dataclass
class File:
    digest: str
    # Why it has no diff, in Ansible's words.
    undiffable: dict[str, int]
    source: str
    marks: list[str]
    # The digest with every stand-in masked.
    outline: str


@dataclasses.dataclass
class Question:
    action: str
    args: dict[str, Any]
    # For `copy` and `template`, by the path on the host.
    files: dict[str, File] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_note(cls, note: dict[str, Any]) -> "Question":
        return cls(note["action"], note["args"], {path: File(**one) for path, one in note["files"].items()})

    @property
    def family(self) -> str:
        return modules.family(self.action)

    @property
    def key(self) -> str:
        return stand_ins.digest(
            self.family, self.args, {path: one.digest for path, one in self.files.items()}
        )

    @property
    def outline(self) -> str:
        """Equal for two that differ only in their stand-ins."""
        files = sorted(one.outline for one in self.files.values())
        return stand_ins.digest(self.family, stand_ins.masked(json.dumps(self.args, sort_keys=True)), files)

    @property
    def marks(self) -> set[str]:
        return stand_ins.marks(json.dumps(self.args)).union(*(one.marks for one in self.files.values()))

    @property
    def path(self) -> str | None:
        named = modules.first(self.args, "path", "dest", *["name"] * (self.family == "file"))
        return (
            posixpath.normpath(next(iter(self.files)) if len(self.files) == 1 else str(named))
            if named
            else None
        )

    @property
    def subject(self) -> str | None:
        """The thing on the host that it is about."""
        parts = [modules.first(self.args, *names.split()) for names in SUBJECTS.get(self.action, ())]
        if self.family in modules.WRITERS:
            return stand_ins.digest(self.path, self.args.get("delegate_to"))
        named = parts or self.path or modules.first(self.args, "name", "service", "unit")
        is_vague = self.action in modules.COMMANDS or modules.installs(self.action) or not named
        return None if is_vague else stand_ins.digest(self.family, named, self.args.get("delegate_to"))


@dataclasses.dataclass
class _Copying:
    files: dict[str, File] = dataclasses.field(default_factory=dict)
    is_into_a_folder: bool = False


def ask(action: Action, copy: Callable[[], Result], is_into_a_folder: bool) -> tuple[Question, Result | None]:
    """Returns a failure too, if the task's own action has found one. `copy` runs that action."""
    task, name = action.task, results.action(action.task)
    args = json.loads(_steady(json.dumps(stand_ins.plain(task.args)).encode()))
    args = {key: value for key, value in args.items() if value is not None}
    if task.delegate_to:
        args["delegate_to"] = str(task.delegate_to)
    become = action.connection.become
    if become and modules.family(name) not in modules.WRITERS and become.get_option("become_user") != "root":
        args["become_user"] = str(become.get_option("become_user"))
    if name in modules.COMMANDS and any(task.environment or ()):
        args["environment"] = json.loads(_steady(json.dumps(stand_ins.plain(task.environment)).encode()))
    if name in modules.COPIERS and action.is_stock and not module.is_true(args.get("remote_src", False)):
        copying = task_run.scope().keep(_Copying(is_into_a_folder=is_into_a_folder))
        result = copy()
        args = {key: value for key, value in args.items() if not OF_THE_SOURCE.fullmatch(key)}
        return Question(name, args, copying.files), result if result.get("failed") else None
    return Question(name, {**args, **_local_files(action, name, args)}), None


def _steady(data: bytes) -> bytes:
    own = store.relocated(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    now = stand_ins.word(stand_ins.mark("now")).encode()
    return RECENT.sub(lambda found: now if _is_from_a_clock(found) else found[0], own)


def _is_from_a_clock(found: re.Match[bytes]) -> bool:
    """Each stage has its own such times. One that a person typed is in the future, or a round minute."""
    minute, ends = found[1].decode().replace("T", " "), (store.began(), time.time())
    for read in (time.localtime, time.gmtime):
        first, last = (time.strftime("%Y-%m-%d %H:%M", read(end)) for end in ends)
        if minute <= last and (minute >= first or found[2] not in (None, b":00")):
            return True
    return False


@REPLAY.around(actions.COPY_FILE)
def only_noted(
    copy: Function,
    action: Action,
    source: str,
    name: str,
    content: Any,
    own_file: Any,
    folder: str,
    *more: Any,
) -> Result:
    copying, dest = task_run.scope().state(_Copying), str(action.task.args["dest"])
    run, decrypts = task_run.current(), not modules.is_off(action.task.args, "decrypt")
    with open(run.loader.get_real_file(source, decrypt=decrypts) if run else source, "rb") as file:
        data = _steady(whole := file.read())
    is_inside = dest.endswith("/") or folder.endswith("/") or (copying.is_into_a_folder and content is None)
    text, digest, limit = (
        data.decode(errors="replace"),
        hashlib.sha256(data).hexdigest(),
        constants.MAX_FILE_SIZE_FOR_DIFF,
    )
    undiffable = (
        {"src_larger": limit} if 0 < limit < len(data) else {"src_binary": 1} if b"\0" in data else {}
    )
    if not undiffable:
        store.keep_content(digest, data)
    outline = stand_ins.digest(stand_ins.masked(text)) if (marks := stand_ins.marks(text)) else digest
    own = File(digest, undiffable, dest if content is not None else source, sorted(marks), outline)
    copying.files[store.relocated(posixpath.join(dest, name) if is_inside else dest)] = own
    if foresight.is_wanted():
        foresight.of_a_copy(lambda: copy(action, source, name, content, own_file, folder, *more), whole)
    return {"changed": False}


@REPLAY.around(module.RUN_MODULE)
def never_on_a_host(_: Function, call: module.ModuleCall) -> Result:
    """Only `copy` gets this far."""
    return foresight.answer(call)


def _local_files(action: Action, name: str, args: dict[str, Any]) -> dict[str, str]:
    """The digests of what the task takes from the project, as further arguments."""
    found = {}
    own = action.module_file(action.task.action)
    if own.startswith(os.getcwd()) and not module.is_builtin(own) and "/ansible_collections/" not in own:
        found["(its module)"] = _digest_of(own)
    source, is_needed = args.get("src"), name in ("unarchive", "script") and not args.get("remote_src")
    if name == "script":
        source = [*shlex.split(str(modules.first(args, "_raw_params", "cmd") or "")), None][0]
    elif not (is_needed or name in ("assemble", "synchronize", "patch", "win_copy") or "template" in name):
        return found
    try:
        path = action.find_file("templates" if "template" in name else "files", str(source))
    except AnsibleError:
        if is_needed and source and "copy" not in args:
            raise
        return found
    if "template" in name:
        with contextlib.suppress(UnicodeError), open(path, encoding="utf-8") as file:
            rendered = str(action.template(versions.trusted(file.read())))
            return {**found, "(its source)": stand_ins.digest(store.relocated(rendered))[:12]}
    return {**found, "(its source)": _digest_of(path)}


def _digest_of(path: str) -> str:
    digest = hashlib.sha256()
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    for one in filter(os.path.isfile, sorted([path, *inside])):
        with open(one, "rb") as source:
            digest.update(one.removeprefix(path).encode(errors="replace") + source.read())
    return digest.hexdigest()[:12]
