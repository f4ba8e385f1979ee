"""Notes which variables each expression of a task reads, and which expression failed."""

import dataclasses
import pkgutil
from collections.abc import Iterable
from typing import Any

from ansible.template import Templar
from jinja2.runtime import Context, missing

from ansible import template

from ..seams.patching import Function, wrap

# 2.19 has a new engine.
OWNER, RENDERERS = (
    ("ansible.template:Templar", ["do_template"])
    if not hasattr(template, "trust_as_template")
    else ("ansible._internal._templating._engine:TemplateEngine", ["template", "evaluate_expression"])
)


@dataclasses.dataclass
class Render:
    # Its own, then those of the variables that it came to.
    sources: list[str] = dataclasses.field(default_factory=list)
    names: set[str] = dataclasses.field(default_factory=set)
    undefined: set[str] = dataclasses.field(default_factory=set)
    error: Exception | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.sources)

    def is_of(self, conditions: Iterable[Any]) -> bool:
        return any(isinstance(one, str) and one.strip() in self.text for one in conditions)


_renders: list[Render] | None = None
_open: Render | None = None


def install() -> None:
    @wrap(Context, "resolve_or_missing")
    def noted(resolve: Function, self: Any, key: str) -> Any:
        if _open is None:
            return resolve(self, key)
        _open.names.add(key)
        if (value := resolve(self, key)) is missing:
            _open.undefined.add(key)
        return value

    for name in RENDERERS:
        wrap(pkgutil.resolve_name(OWNER), name)(_watched)


def _watched(render: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    global _open
    if _renders is None:
        return render(self, *args, **kwargs)
    outer, source = _open, args[0] if args else next(iter(kwargs.values()))
    own = _open = outer or Render()
    if isinstance(source, str):
        own.sources.append(source)
    try:
        return render(self, *args, **kwargs)
    except Exception as error:
        own.error = None if outer else error
        raise
    finally:
        _open = outer
        if not outer and (own.names or own.error):
            _renders.append(own)


def watch() -> list[Render]:
    """Returns the list that grows with each expression from now on."""
    global _renders
    _renders = []
    return _renders


def last_fault(renders: list[Render]) -> Render | None:
    return next((render for render in reversed(renders) if render.error), None)


def has_read(name: str) -> bool:
    return any(name in render.names for render in _renders or [])


def trusted(source: str) -> Any:
    return source if "do_template" in RENDERERS else template.trust_as_template(source)


def read_something() -> None:
    global _renders
    renders = watch()
    Templar(loader=None, variables={"probe": "x"}).template(trusted("{{ probe }}"))
    _renders = None
    if [render.names for render in renders] != [{"probe"}]:
        raise LookupError("templates no longer read their variables through Jinja's context")
