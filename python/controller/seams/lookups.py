"""One way around every lookup, be it called in an expression or by a loop."""

import functools
from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import lookup_loader

from .patching import Function, wrap


def around(handle: Callable[[str, Any, Function], Any]) -> None:
    """`handle` gets the lookup's short name, its terms, and the function that runs it."""

    @wrap(lookup_loader, "get")
    def watched(get: Function, name: str, *args: Any, **kwargs: Any) -> Any:
        plugin = get(name, *args, **kwargs)
        if plugin is not None and not isinstance(plugin, type):

            @wrap(plugin, "run")
            def handled(run: Function, terms: Any, *args: Any, **kwargs: Any) -> Any:
                return handle(name.rsplit(".", 1)[-1], terms, functools.partial(run, terms, *args, **kwargs))

        return plugin
