"""What differs between the versions of Ansible, behind names that do not."""

import importlib
from collections.abc import Mapping
from typing import Any

from ansible.utils import unsafe_proxy

from ansible import release, template

from .protocols import Task

# From 2.19 on, only trusted text is a template, and lists and mappings are evaluated as they are read.
IS_LAZY = hasattr(template, "trust_as_template")


def version() -> str:
    return str(release.__version__)


def trusted(source: str) -> Any:
    return template.trust_as_template(source) if IS_LAZY else source


def untrusted(data: Any) -> Any:
    """No text in it will be evaluated as a template."""
    return data if IS_LAZY else unsafe_proxy.wrap_var(data)


def load_variables(loader: Any, path: str) -> Any:
    return loader.load_from_file(path, **({"trusted_as_template": True} if IS_LAZY else {})) or {}


def flag(result: Any, name: str) -> bool:
    """From 2.21 on, a worker's result is an object."""
    return bool(result.get(name) if isinstance(result, Mapping) else getattr(result, name, False))


def is_hidden(result: Any) -> bool:
    return flag(result, "_ansible_no_log") or flag(result, "no_log")


def parts(result: Any) -> tuple[str, Task, Any]:
    """Of a callback's result: the host's name, the task and the data. 2.19 renamed all three."""
    if hasattr(type(result), "result"):
        return result.host.name, result.task, result.result
    return result._host.name, result._task, result._result


def task_variables(executor: Any) -> dict[str, Any]:
    """From 2.21 on, they are in a context."""
    own: dict[str, Any] | None = getattr(executor, "_job_vars", None)
    return (
        importlib.import_module("ansible._internal._task").TaskContext.current().task_vars
        if own is None
        else own
    )
