"""The things on a host that a task manages. playgate lists those that the request no longer does."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..seams.module import is_true
from . import modules
from .questions import SUBJECTS, Question

KEY = re.compile(r"\b((?:sk-)?(?:ssh|ecdsa)-[\w@.-]+) (AAAA[\w+/=]+) *(.*)")
# `kept` is there after the task, and `gone` is not, with all that is below it. `edited` is a part of a file.
KEPT, GONE, EDITED = "kept", "gone", "edited"


def things(question: Question) -> Iterator[dict[str, str]]:
    """`id` is a path: a key and a cron job are below their user."""
    args = question.args
    state = GONE if modules.removes(args) else KEPT
    on = f"{args['delegate_to']}:" if "delegate_to" in args else ""
    for kind, identity, name, own_state in _things(question, args, state):
        yield {"kind": kind, "id": f"{on}{identity}", "name": f"{on}{name}", "state": own_state}


def _things(question: Question, args: Mapping[str, Any], state: str) -> Iterator[tuple[str, str, str, str]]:
    name, path = str(modules.first(args, "name", "service", "unit", "user")), question.path
    if question.files:
        yield from (("files", posixpath.normpath(one), one, KEPT) for one in question.files)
    elif question.family in modules.WRITERS and path:
        only_sets = question.family == "file" and args.get("state") in (None, "file")
        yield "files", path, path, EDITED if only_sets else state
    elif question.action in SUBJECTS and path:
        yield "files", path, path, EDITED
    elif question.action in ("user", "group"):
        yield f"{question.action}s", f"{question.action}/{name}", name, state
    elif question.action == "authorized_key":
        yield from _keys(args, state)
    elif question.action == "cron":
        user = args.get("user") or args.get("become_user") or "root"
        owner = f"/etc/cron.d/{args['cron_file']}" if args.get("cron_file") else f"user/{user}/cron"
        yield "cron_jobs", f"{owner}/{name}", f"{name} ({args.get('cron_file') or user})", state
    elif modules.installs(question.action):
        for package in modules.packages(args):
            bare = re.split(r"[=<>]", package)[0]
            yield from [("packages", f"{question.family}/{bare}", bare, state)] * ("*" not in bare)
    elif question.family == "service" and modules.first(args, "name", "service", "unit"):
        runs = args.get("state") == "started" or is_true(args.get("enabled", False))
        ends = args.get("state") == "stopped" or modules.is_off(args, "enabled")
        # Below its package, with which it goes.
        identity = f"package/{name.removesuffix('.service')}/service"
        yield from [("services", identity, name, KEPT if runs else GONE)] * (runs or ends)


def _keys(args: Mapping[str, Any], state: str) -> Iterator[tuple[str, str, str, str]]:
    owner = f"user/{args.get('user')}/keys"
    if is_true(args.get("exclusive", False)):
        yield "keys", owner, owner, GONE
    for line in filter(None, map(str.strip, str(args.get("key")).splitlines())):
        found = KEY.search(line)
        label = (found[3] or f"{found[1]} …{found[2][-12:]}") if found else line
        if not line.startswith("#"):
            yield "keys", f"{owner}/{found[2] if found else line}", f"{label} ({args.get('user')})", state
