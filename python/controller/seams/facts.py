"""The facts that Ansible has of a host, and where a play's text lies."""

import os
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from ansible import constants

from . import inventory, plugins
from .playbook import PlaybookRun

OF_A_ROLE = ("tasks", "handlers", "defaults", "vars", "templates", "meta")
BESIDE_A_PLAYBOOK = ("group_vars", "host_vars", "tasks", "vars", "templates")
# Each with the attribute in which it keeps what it learns.
STORES = dict(
    zip(inventory.LESSONS[:3], ("_fact_cache", "_nonpersistent_fact_cache", "_vars_cache"), strict=True)
)


def are_only_for_templates() -> bool:
    """No cache keeps them, and no callback of the project's sees them."""
    callbacks = PlaybookRun.current.executor._tqm._callback_plugins
    others = (plugins.file_of(one) for one in callbacks if getattr(one, "CALLBACK_NAME", "") != "playgate")
    is_stock = all(plugins.is_stock(file) and file.endswith("/default.py") for file in others)
    return is_stock and constants.CACHE_PLUGIN.rpartition(".")[2] == "memory"


def known(host: str) -> MutableMapping[str, Any]:
    try:
        found: MutableMapping[str, Any] = PlaybookRun.current.variables._fact_cache.get(host)
    except KeyError:
        return {}
    return found


def undoing(store: str, manager: Any, host: str, learnt: Any) -> Callable[[], None]:
    """Takes back what one of `STORES` is about to learn, which is a name or has several."""

    def own() -> Any:
        return known(host) if store == "_fact_cache" else getattr(manager, store).get(host, {})

    names, before = [learnt] if isinstance(learnt, str) else list(learnt), own()
    kept = {name: before[name] for name in names if name in before}

    def undo() -> None:
        now = own()
        for name in names:
            now.pop(name, None)
        now.update(kept)

    return undo


def has_its_own_syntax(keywords: dict[str, Any]) -> bool:
    """Of a call of the engine's."""
    overrides = getattr(keywords.get("options"), "overrides", None)
    own = overrides and (
        overrides.variable_start_string,
        overrides.block_start_string,
        overrides.line_statement_prefix,
    )
    return bool(own) and own != ("{{", "{%", None)


def places(play: Any) -> Iterator[str]:
    """The files and folders that a play is likely to evaluate."""
    file = str(play.get_path()).rpartition(":")[0]
    yield file
    yield from (os.path.join(os.path.dirname(file), name) for name in BESIDE_A_PLAYBOOK)
    for folder in {one._role_path for role in play.roles for one in (role, *role.get_all_dependencies())}:
        yield from (os.path.join(folder, name) for name in OF_A_ROLE)


def variables_of(engine: Any) -> Any:
    return engine.available_variables
