"""Notes which variables each expression of a task reads, and which expression failed."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from ..seams import task_run, templating
from ..seams.seam import Function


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


@dataclasses.dataclass
class Watch:
    renders: list[Render] = dataclasses.field(default_factory=list)
    # The outermost expression that is being evaluated.
    open: Render | None = None


def noting_its_names(resolve: Function, context: Any, key: str) -> Any:
    own = task_run.scope().find(Watch)
    if not (render := own and own.open):
        return resolve(context, key)
    render.names.add(key)
    if templating.is_missing(value := resolve(context, key)):
        render.undefined.add(key)
    return value


def noting_its_fault(render: Function, engine: Any, *args: Any, **kwargs: Any) -> Any:
    if not (watched := task_run.scope().find(Watch)):
        return render(engine, *args, **kwargs)
    outer, source = watched.open, args[0] if args else next(iter(kwargs.values()))
    own = watched.open = outer or Render()
    if isinstance(source, str):
        own.sources.append(source)
    try:
        return render(engine, *args, **kwargs)
    except Exception as error:
        own.error = None if outer else error
        raise
    finally:
        watched.open = outer
        if not outer and (own.names or own.error):
            watched.renders.append(own)


def watch() -> list[Render]:
    """Returns the list that grows with each of the task's expressions from now on."""
    return task_run.scope().keep(Watch()).renders


def last_fault(renders: list[Render]) -> Render | None:
    return next((render for render in reversed(renders) if render.error), None)


def has_read(name: str) -> bool:
    return any(name in render.names for render in task_run.scope().state(Watch).renders)
