"""Turns the many shapes of a module's diff into unified hunks of a bounded size."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..masking import secrets
from ..seams.protocols import Task

CONTEXT = 3
MAX_BYTES = 256 * 1024
CUT = f"cut at {MAX_BYTES // 1024} KiB"
# difflib is quadratic; past this many differing lines they are shown as one replaced block.
MAX_COMPARED_LINES = 5000
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.{1,16384}?)-----END", re.S)
NO_NEWLINE = "\\ No newline at end of file"
# Fields that name the file. They are shown as its path, and would keep equal diffs apart.
NAMING = ("path", "dest")
# The key of a diff that could not be made.
FAILED = "playgate_failed"


def describe(result: Mapping[str, Any], task: Task) -> list[dict[str, Any]]:
    """At least one change: without a diff, it names only the file."""
    raw = result.get("diff") if task.diff else None
    target, changes = path_of(result, task.args), []
    for diff in raw if isinstance(raw, list) else [raw]:
        if not isinstance(diff, Mapping):
            continue
        lines, note = _lines(diff)
        text, cut = _bounded(lines)
        if text or note or cut:
            headers = [_header(diff, "before_header"), _header(diff, "after_header")]
            inner = diff.get("after") if isinstance(diff.get("after"), Mapping) else {}
            changes.append(
                {
                    "path": _absolute(headers[0]) or path_of(inner or {}, {}) or target or headers[0],
                    "names": [name for name in [*headers, target] if name],
                    "text": text,
                    "note": CUT if cut else note,
                }
            )
    return changes or [{"path": target, "names": [target] if target else [], "text": "", "note": None}]


def between(before: Any, after: Any) -> tuple[str, str | None]:
    """Of two texts or two sets of attributes, with a note if it was cut."""
    text, cut = _bounded(_lines({"before": before, "after": after})[0])
    return text, CUT if cut else None


def path_of(result: Mapping[str, Any], args: Mapping[str, Any]) -> str | None:
    invocation = result.get("invocation")
    called = invocation.get("module_args") if isinstance(invocation, Mapping) else None
    for source in (result, args, called or {}):
        for key in NAMING:
            value = source.get(key)
            if isinstance(value, str) and value:
                return str(value)[:4096]
    return None


def _absolute(name: str | None) -> str | None:
    return name if name and name.startswith("/") else None


def _header(diff: Mapping[str, Any], key: str) -> str | None:
    header = str(diff.get(key) or "")[:4096]
    return re.sub(r" \((content|file attributes)\)$", "", header) or None


def _lines(diff: Mapping[str, Any]) -> tuple[Iterator[str], str | None]:
    if FAILED in diff:
        return iter(()), "no diff could be made"
    if "src_binary" in diff or "dst_binary" in diff:
        return iter(()), "binary file"
    if limit := diff.get("src_larger") or diff.get("dst_larger"):
        return iter(()), f"larger than Ansible's max_diff_size ({limit} bytes)"
    if diff.get("prepared"):
        return iter(_text(diff["prepared"]).splitlines()), None
    before, after = diff.get("before"), diff.get("after")
    if isinstance(before, Mapping) or isinstance(after, Mapping):
        hunks = _hunks(_fields(before), _fields(after))
        return (line for line in hunks if not line.startswith("@@")), None
    return _hunks(_split(before), _split(after)), None


def _fields(value: Any) -> list[str]:
    if not isinstance(value, Mapping):
        return _split(value)
    lines = []
    for key in sorted(value, key=str):
        item = value[key]
        if isinstance(item, Mapping | list) and item:
            lines += [f"{key}:", *(f"  {line}" for line in _nested(item))]
        elif key not in NAMING:
            lines += f"{key}: {_text(item)}".splitlines()
    return lines


def _nested(value: Any) -> list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [line for item in value for line in _text(item).splitlines()]
    return _text(json.dumps(value, indent=2, default=str, ensure_ascii=False)).splitlines()


def _text(value: Any) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # A hunk can show the middle of a key without the header that gives it away.
    if "PRIVATE KEY" in text:
        for key in PRIVATE_KEY.finditer(text):
            secrets.tell(key[1])
    return text


def _split(value: Any) -> list[str]:
    if isinstance(value, list):
        return _nested(value)
    lines = _text("" if value is None else value).split("\n")
    if lines[-1]:
        lines[-1] += "\n" + NO_NEWLINE
        return lines
    return lines[:-1]


def _hunks(before: list[str], after: list[str]) -> Iterator[str]:
    if before == after:
        return
    shared = min(len(before), len(after))
    head = next((i for i in range(shared) if before[i] != after[i]), shared)
    tail = next((i for i in range(shared - head) if before[~i] != after[~i]), shared - head)
    head, tail = max(head - CONTEXT, 0), max(tail - CONTEXT, 0)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    groups: Any = [[("replace", 0, len(old), 0, len(new))]]
    if max(len(old), len(new)) <= MAX_COMPARED_LINES:
        groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT)
    for group in groups:
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        yield f"@@ -{_span(head + i, i_end - i)} +{_span(head + j, j_end - j)} @@"
        for tag, i1, i2, j1, j2 in group:
            yield from ((" " if tag == "equal" else "-") + line for line in old[i1:i2])
            if tag != "equal":
                yield from ("+" + line for line in new[j1:j2])


def _span(start: int, length: int) -> str:
    return f"{start + 1 if length else start},{length}"


def _bounded(lines: Iterator[str]) -> tuple[str, bool]:
    """Cuts between lines only: half a line could hold half a secret, which nothing would match."""
    kept: list[str] = []
    size = 0
    for line in lines:
        size += len(line) + 1
        if size > MAX_BYTES:
            # Old lines are judged by the new ones that follow them, and those are now missing.
            while kept and kept[-1].startswith("-"):
                kept.pop()
            return "\n".join(kept), True
        kept.append(line)
    return "\n".join(kept), False
