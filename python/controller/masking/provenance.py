"""Tells playgate the values that are secret by their source: a lookup, `no_log`, or a variable's name.

It only looks at what Ansible has evaluated by itself, so no lookup runs that bare Ansible would not run.
"""

import base64
import contextlib
import os
import re
import stat
from typing import Any

from .. import channel, results
from ..seams import task_run, templating
from ..seams.action import Action
from ..seams.protocols import Result, Task
from ..seams.seam import MASKING, Function, Patch, expect
from ..seams.versions import IS_LAZY
from . import private_files, secrecy, secrets
from .secrecy import Suspicion

PATCH = Patch(
    "provenance", MASKING, "Learns the values that are secret by their lookup, their name or `no_log`"
)
# They only rearrange what they are given, name files or ask DNS. What a template reads is seen by itself.
PURE = re.compile(
    r"(indexed_|sub)?(items|elements)|list|dict|nested|cartesian|together|flattened|sequence|random_choice|config"
    r"|first_found|fileglob|filetree|template|varnames|inventory_hostnames|dependent|merge_variables|\w+_src"
    r"|dig(_\w+)?|dnstxt"
)
# Commands and variables that describe the job.
OF_THE_JOB = re.compile(r"\s*(git|date|hostname|whoami|id|uname|pwd)( |$)|(CI|GITHUB|GITLAB|RUNNER)_\w+$")
MAX_DIGESTED = 64 * 1024


class Suspects(dict[int, tuple[Any, Suspicion]]):
    """By id: the lazy lists and mappings under a secret's name, whose parts Ansible has yet to evaluate."""


@PATCH.proves
def a_secret_by_name_is_told() -> None:
    probe = "playgate's probe of names"
    templating.evaluate("{{ probe.password }}", probe={"password": probe})
    expect(secrets.was_told(probe), "templates no longer read their variables where playgate looks")


def _tell(value: Any, suspicion: Suspicion) -> None:
    for text in secrecy.inside(value, suspicion):
        secrets.tell(text)
        secrets.note_read(text)


@PATCH.around(*templating.READS)
def by_its_name(read: Function, owner: Any, key: Any, *args: Any) -> Any:
    value, suspects = read(owner, key, *args), task_run.scope().state(Suspects)
    suspicion = secrecy.of_name(key) if isinstance(key, str) else Suspicion.NONE
    if id(owner) in suspects:
        whole = suspects[id(owner)][1]
        is_whole = isinstance(owner, list) or key in secrecy.OUTPUTS
        suspicion = whole if is_whole else secrecy.of_part(key, whole)
    if not isinstance(value, dict | list | tuple):
        secrets.note_read(value)
    elif IS_LAZY:
        if suspicion:
            suspects[id(value)] = value, suspicion
        return value
    elif key not in ("groups", "ansible_facts"):
        secrets.note_all_read(value)
    if suspicion or not IS_LAZY:
        _tell(value, suspicion)
    return value


@PATCH.around(templating.LOOKUP)
def by_its_lookup(run: Function, name: str, /, terms: Any, *args: Any, **kwargs: Any) -> Any:
    found = run(name, terms, *args, **kwargs)
    if not PURE.fullmatch(name):
        words = [str(term) for term in (terms if isinstance(terms, list | tuple) else [terms])]
        _tell(found, _of_lookup(name, words))
    return found


def _of_lookup(name: str, terms: list[str]) -> Suspicion:
    if secrecy.STORE.search(name):
        return Suspicion.FULL
    if name in ("env", "vars"):
        named = max(map(secrecy.of_name, terms), default=Suspicion.NONE)
        is_plain = name == "vars" or all(map(OF_THE_JOB.match, terms))
        return named if is_plain else max(named, Suspicion.SLIGHT)
    if name == "file":
        return max(map(_of_file, terms), default=Suspicion.NONE)
    if named := secrecy.of_terms(" ".join(terms)):
        return named
    return Suspicion.NONE if terms and all(map(OF_THE_JOB.match, terms)) else Suspicion.SOME


def _of_file(path: str) -> Suspicion:
    path = os.path.expanduser(path)
    own = os.path.relpath(path) if os.path.isabs(path) else os.path.normpath(path)
    is_outside = own.startswith("..")
    with contextlib.suppress(OSError):
        # A checkout that a strict umask has closed as a whole says nothing of one file.
        if not os.stat(path).st_mode & stat.S_IROTH and (is_outside or os.stat(".").st_mode & stat.S_IROTH):
            return Suspicion.FULL
    named = secrecy.of_terms(own.lstrip("./"))
    return max(named, Suspicion.SOME if is_outside else Suspicion.SLIGHT)


@PATCH.around(templating.FILTER)
def by_its_source(digest: Function, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """What a filter makes of a secret is as good as the secret."""
    made = digest(name, *args, **kwargs)
    if name in templating.DIGESTS and args and isinstance(args[0], str) and isinstance(made, str):
        channel.emit("derived", source=str(args[0])[:MAX_DIGESTED], value=str(made))
    return made


def after_action(plugin: Action, task: Task, result: Result) -> None:
    """What a task hands to later ones is as secret as the task, or as the place that it was read from."""
    action, is_hidden = results.action(task), task.no_log is True
    if action in ("set_fact", "include_vars"):
        for name, value in (result.get("ansible_facts") or {}).items() if is_hidden else ():
            # `include_vars` hands its values over unevaluated.
            if not (action == "include_vars" and isinstance(value, str) and "{{" in value):
                _tell(value, Suspicion.FULL if name not in secrecy.LABELS else Suspicion.SOME)
    elif task.register:
        outputs = [result[key] for key in secrecy.OUTPUTS if key in result]
        if action == "slurp" and result.get("content"):
            # In a plan from the record it is a stand-in.
            with contextlib.suppress(ValueError):
                outputs = [base64.b64decode(result["content"])]
        if outputs:
            _tell(
                outputs,
                Suspicion.FULL if is_hidden or secrecy.STORE.search(action) else _of_reading(plugin, task),
            )


def _of_reading(plugin: Action, task: Task) -> Suspicion:
    named = max(map(secrecy.of_name, results.registered(task)))
    if results.action(task) != "slurp":
        return named
    path = str(task.args.get("src") or task.args.get("path"))
    if not private_files.is_open(plugin, path):
        return Suspicion.FULL
    return max(named, secrecy.of_terms(path.removeprefix("/etc/passwd")), Suspicion.SLIGHT)
