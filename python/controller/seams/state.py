"""Where a feature keeps what it knows of one task, action or connection."""

from typing import Any, TypeVar

from .seam import Around, Function

T = TypeVar("T")
P = TypeVar("P", bound="Plugin")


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


class Plugin(Holder):
    """Stands for one of Ansible's plugin objects outside the seams."""

    def __init__(self, plugin: Any) -> None:
        super().__init__()
        self.plugin = plugin

    @classmethod
    def of(cls: type[P], plugin: Any) -> P:
        if "playgate" not in vars(plugin):
            plugin.playgate = cls(plugin)
        own: P = plugin.playgate
        return own

    @classmethod
    def adapter(cls, stock: Function, around: Around) -> Function:
        """For a method, whose handlers then get this in place of `self`."""
        handled = around(lambda own, *args, **kwargs: stock(own.plugin, *args, **kwargs))
        return lambda plugin, *args, **kwargs: handled(cls.of(plugin), *args, **kwargs)
