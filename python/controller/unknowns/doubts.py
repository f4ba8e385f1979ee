"""The variables that will have another value in an apply, and the failures that they explain."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping

from .expressions import Render
from .things import Cause

# BLIND is the result of a task that did not run, and STALE a reading of something that a change will alter.
# PARTIAL is the result of a predicted change, which is right but may lack fields.
BLIND, STALE, PARTIAL = "blind", "stale", "partial"
UNDEFINED = re.compile(r"'(\w+)' is undefined")
NO_FIELD = re.compile(r"(?:'dict object'|of type 'dict') has no attribute '([^']+)'")
# Through these, an expression can read a variable without naming it to Jinja.
HOLDERS = {"hostvars", "vars", "ansible_facts"}
COMMAND_FIELDS = (
    "changed cmd delta end failed msg rc results start stderr stderr_lines stdout stdout_lines attempts item"
)


@dataclasses.dataclass(frozen=True)
class Doubt:
    kind: str
    task: str
    likely: bool = False
    # It is a command's result, so a field outside `COMMAND_FIELDS` is a typing error.
    of_command: bool = False
    # For facts: only these of them are in doubt.
    parts: tuple[str, ...] = ()

    @property
    def cause(self) -> Cause:
        return Cause(self.task, self.likely)


def _read(render: Render, doubts: Mapping[str, Doubt]) -> Iterator[Doubt]:
    held = set(re.findall(r"\w+", render.text)) if render.names & HOLDERS else set()
    for name, doubt in doubts.items():
        is_about = not doubt.parts or any(part in f"{render.text} {render.error}" for part in doubt.parts)
        if (name in render.names or name in held) and is_about:
            yield doubt


def swaying(renders: Iterable[Render], doubts: Mapping[str, Doubt]) -> Doubt | None:
    """Why these expressions may give something else in an apply."""
    read = (doubt for render in renders for doubt in _read(render, doubts) if doubt.kind != PARTIAL)
    return min(read, key=lambda doubt: doubt.kind != BLIND, default=None)


def explain(fault: Render, doubts: Mapping[str, Doubt]) -> Cause | None:
    if is_own_fault(fault, doubts):
        return None
    if name := UNDEFINED.search(str(fault.error)):
        return doubts[name[1]].cause
    field = NO_FIELD.search(str(fault.error))
    for doubt in _read(fault, doubts):
        if field and doubt.of_command and field[1] not in COMMAND_FIELDS.split():
            continue
        if doubt.kind != PARTIAL or (field and re.search(rf"\b{re.escape(field[1])}\b", fault.text)):
            return doubt.cause
    return None


def is_own_fault(fault: Render, excused: Iterable[str]) -> bool:
    """A syntax error, or an undefined variable that no earlier task would have set."""
    error: BaseException | None = fault.error
    while error is not None:
        if "SyntaxError" in type(error).__name__ or "AssertionError" in type(error).__name__:
            return True
        error = error.__cause__ or error.__context__
    return bool(undefined(fault) - set(excused))


def undefined(fault: Render) -> set[str]:
    """Jinja stops at its first fault, so this also has the later ones that nothing seems to guard."""
    unconditional = re.sub(r"(?s)\{%-?\s*if\b.*endif\s*-?%\}", "", fault.text)

    def is_bare(name: str) -> bool:
        tested = rf"\b{name}\b[^}}\n]*(\|\s*(default|d)\b|is (not )?(un)?defined)"
        bound = rf"\b(set|for)\b[\w, ]*\b{name}\b *(=|in\b|,)"
        return bool(re.search(rf"\b{name}\b", unconditional)) and not re.search(
            f"{tested}|{bound}", fault.text
        )

    return {*UNDEFINED.findall(str(fault.error))[:1], *filter(is_bare, fault.undefined)}
