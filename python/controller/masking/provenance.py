"""Tells playgate the values that are secret by their source: a lookup, `no_log`, or a variable's name.

It only looks at what Ansible has evaluated by itself, so no lookup runs that bare Ansible would not run.
"""

import base64
import contextlib
import importlib
import os
import pkgutil
import re
import stat
from typing import Any

from ansible.plugins.loader import filter_loader
from ansible.template import Templar
from ansible.vars.hostvars import HostVarsVars

from .. import channel, results
from ..seams import lookups
from ..seams.patching import Function, wrap
from ..unknowns.expressions import trusted
from . import private_files, secrecy, secrets
from .secrecy import Suspicion

# They only rearrange what they are given, name files or ask DNS. What a template reads is seen by itself.
PURE = re.compile(
    r"(indexed_|sub)?(items|elements)|list|dict|nested|cartesian|together|flattened|sequence|random_choice|config"
    r"|first_found|fileglob|filetree|template|varnames|inventory_hostnames|dependent|merge_variables|\w+_src"
    r"|dig(_\w+)?|dnstxt"
)
# Commands and variables that describe the job.
OF_THE_JOB = re.compile(r"\s*(git|date|hostname|whoami|id|uname|pwd)( |$)|(CI|GITHUB|GITLAB|RUNNER)_\w+$")
# What they make of a secret is as good as the secret.
DIGESTS = {"hash", "md5", "sha1", "checksum", "password_hash", "to_uuid"}
MAX_DIGESTED = 64 * 1024
LAZY = "ansible._internal._templating._lazy_containers:_AnsibleLazyTemplateMixin"
IS_LAZY = hasattr(importlib.import_module("ansible.template"), "trust_as_template")
LOOKS_UP = "ansible._internal._templating._jinja_plugins" if IS_LAZY else "ansible.template"

# The lazy lists and mappings under a secret's name, whose parts Ansible has yet to evaluate.
_suspected: dict[int, tuple[Any, Suspicion]] = {}


def install() -> None:
    lookups.around(_looked_up)
    wrap(HostVarsVars, "__getitem__")(_read)
    if IS_LAZY:
        wrap(pkgutil.resolve_name(LAZY), "_proxy_or_render_lazy_value")(_read)
    else:
        wrap(pkgutil.resolve_name("ansible.template.vars:AnsibleJ2Vars"), "__getitem__")(_read)

    @wrap(filter_loader, "get")
    def watched(get: Function, name: str, *args: Any, **kwargs: Any) -> Any:
        plugin = get(name, *args, **kwargs)
        if (
            plugin is not None
            and name.rsplit(".", 1)[-1] in DIGESTS
            and not hasattr(plugin, "playgate_wrapped")
        ):
            plugin.playgate_wrapped = True
            wrap(plugin, "_function")(_digested)
        return plugin


def read_a_secret() -> None:
    probe = "playgate's probe of names"
    Templar(loader=None, variables={"probe": {"password": probe}}).template(trusted("{{ probe.password }}"))
    if not secrets.was_told(probe):
        raise LookupError("templates no longer read their variables where playgate looks")


def _tell(value: Any, suspicion: Suspicion) -> None:
    for text in secrecy.inside(value, suspicion):
        secrets.tell(text)
        secrets.note_read(text)


def _read(read: Function, owner: Any, key: Any, *args: Any) -> Any:
    value = read(owner, key, *args)
    suspicion = secrecy.of_name(key) if isinstance(key, str) else Suspicion.NONE
    if _suspected and id(owner) in _suspected:
        whole = _suspected[id(owner)][1]
        is_whole = isinstance(owner, list) or key in secrecy.OUTPUTS
        suspicion = whole if is_whole else secrecy.of_part(key, whole)
    if not isinstance(value, dict | list | tuple):
        secrets.note_read(value)
    elif IS_LAZY:
        if suspicion:
            _suspected[id(value)] = value, suspicion
        return value
    elif key not in ("groups", "ansible_facts"):
        secrets.note_all_read(value)
    if suspicion or not IS_LAZY:
        _tell(value, suspicion)
    return value


def _looked_up(name: str, terms: Any, run: Function) -> Any:
    found = run()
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


def _digested(digest: Function, *args: Any, **kwargs: Any) -> Any:
    made = digest(*args, **kwargs)
    if args and isinstance(args[0], str) and isinstance(made, str):
        channel.emit("derived", source=str(args[0])[:MAX_DIGESTED], value=str(made))
    return made


def after_action(plugin: Any, task: Any, result: dict[str, Any]) -> None:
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
            outputs = [base64.b64decode(result["content"])]
        if outputs:
            _tell(
                outputs,
                Suspicion.FULL if is_hidden or secrecy.STORE.search(action) else _of_reading(plugin, task),
            )


def _of_reading(plugin: Any, task: Any) -> Suspicion:
    named = max(map(secrecy.of_name, results.registered(task)))
    if results.action(task) != "slurp":
        return named
    path = str(task.args.get("src") or task.args.get("path"))
    if not private_files.is_open(plugin, path):
        return Suspicion.FULL
    return max(named, secrecy.of_terms(path.removeprefix("/etc/passwd")), Suspicion.SLIGHT)
