"""A lookup that reaches out is answered from the record, or gets a stand-in."""

import os
import re
from typing import Any

from ..masking import provenance, secrecy
from ..seams import task_run, templating, versions
from ..seams.seam import Function
from . import edits, isolation, reads, stand_ins, store
from .patches import LISTENING, STAND_INS, replay, tell

# They ask the network, a program or the job, or write a file.
OUTWARD = re.compile(r"env|pipe|lines|url|random_\w+|dig(_\w+)?|dnstxt")
# They read the project, so a failure is the project's own.
INWARD = {"vars", "csvfile", "ini", "unvault", "sops"}


class Told(set[str]):
    pass


def _is_inward(name: str) -> bool:
    return name in INWARD or bool(provenance.PURE.fullmatch(name) and not OUTWARD.fullmatch(name))


def _question(name: str, terms: Any, options: dict[str, Any]) -> str:
    named = (f"{key}={value}" for key, value in sorted(options.items()) if key != "variables")
    words = [name, *map(str, terms if isinstance(terms, list | tuple) else [terms]), *named]
    return store.relocated(" ".join(words)).replace(store.relocated(f"{os.getcwd()}/"), "")


@LISTENING.around(templating.LOOKUP)
def told(run: Function, name: str, /, terms: Any, *args: Any, **kwargs: Any) -> Any:
    found, own = run(name, terms, *args, **kwargs), task_run.current()
    if own and not _is_inward(name) and (asked := _question(name, terms, kwargs)) not in own.state(Told):
        own.state(Told).add(asked)
        is_plain = OUTWARD.fullmatch(name) and name != "url" and not own.task.no_log
        value = stand_ins.plain(found) if is_plain else stand_ins.shape(stand_ins.plain(found))
        tell("lookup", host=own.host, asked=asked, value=value)
    return found


@STAND_INS.around(templating.LOOKUP)
def or_from_the_record(run: Function, name: str, /, terms: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_inward(name):
        return run(name, terms, *args, **kwargs)
    asked, own, before = _question(name, terms, kwargs), task_run.current(), len(isolation.refusals)
    recorded = task_run.scope().state(_Recorded).of(own.host) if own else {}
    if not (OUTWARD.fullmatch(name) or secrecy.STORE.search(name)):
        try:
            found = run(name, terms, *args, **kwargs)
            if len(isolation.refusals) == before:
                return found
        except Exception:
            # A file that the trusted job did not read either is missing for good.
            if name == "file" and asked not in recorded:
                raise
    count = len(terms) if isinstance(terms, list | tuple) and name != "lines" else 1
    is_a_program = name in ("pipe", "lines")
    if is_a_program and own and replay().stage == "request":
        # It may read anything that the request edits.
        tell("differs", host=own.host)
    if is_a_program and edits.are_named_in(asked.removeprefix(name)):
        asked += " after the edit"
    value = recorded.get(asked, [stand_ins.WITHHELD] * max(count, 1))
    made = stand_ins.filled(value, stand_ins.mark(name), asked)
    reads.note("", made, is_whole=True)
    return versions.untrusted(made)


class _Recorded(dict[str, dict[str, Any]]):
    def of(self, host: str) -> dict[str, Any]:
        if host not in self:
            self[host] = store.host(host).get("lookups", {})
        return self[host]
