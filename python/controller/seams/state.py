"""Where a feature keeps what it knows of one task, action or connection."""

from typing import Any, TypeVar

T = TypeVar("T")


class Holder:
    """It holds one value of each type, and so no feature sees another's."""

    def __init__(self) -> None:
        self._values: dict[type, Any] = {}

    def keep(self, value: T) -> T:
        self._values[type(value)] = value
        return value

    def find(self, kind: type[T]) -> T | None:
        return self._values.get(kind)

    def state(self, kind: type[T]) -> T:
        """Made at its first use."""
        found: T | None = self._values.get(kind)
        return self.keep(kind()) if found is None else found
