"""`RUN_MODULE`: a host, a module's name and its arguments go in, and a result comes out.

A handler can answer by itself, or change the call, or leave Ansible to build the module's script and
give that another way to the host.
"""

import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.json_utils import _filter_non_json_lines
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.loader import fragment_loader, module_loader
from ansible.utils.plugin_docs import get_docstring

from ansible import modules

from .action import BASE, MAKE, Action
from .connection import Command
from .protocols import Output, Result
from .seam import Around, Function, LateSeam


@dataclasses.dataclass(frozen=True)
class Script:
    """A module with its arguments, as Ansible would pipe it into a Python."""

    module_file: str
    source: bytes
    # Text for the shell.
    python: str
    environment: dict[str, str]


@dataclasses.dataclass(frozen=True)
class ModuleCall:
    action: Action
    name: str
    args: dict[str, Any]
    # Delivers the script in place of ssh. It is called last, with the script, its command and a fallback.
    send: Callable[[Script, Command, Callable[[], Output]], Output] | None = None


@dataclasses.dataclass
class _Building:
    call: ModuleCall | None = None
    module_file: str = ""
    environment: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The same, as the start of a command.
    prefix: str = ""


def is_builtin(module_file: str) -> bool:
    return bool(os.path.dirname(module_file) == modules.__path__[0])


def is_true(argument: Any) -> bool:
    return bool(boolean(argument, strict=False))


def documented_arguments(name: str) -> set[str]:
    manual = get_docstring(filename=module_loader.find_plugin(name), fragment_loader=fragment_loader)[0]
    options = manual.get("options") or {}
    return {one for option, about in options.items() for one in (option, *about.get("aliases", ()))}


def read_output(stdout: str) -> Result:
    """Empty unless a module has printed a result."""
    try:
        return dict(json.loads(_filter_non_json_lines(stdout, objects_only=True)[0]))
    except ValueError:
        return {}


def _of_a_call(stock: Function, around: Around) -> Function:
    def execute(plugin: Any, module_name: Any = None, module_args: Any = None, *more: Any, **how: Any) -> Any:
        action = Action.of(plugin)

        def by_ansible(call: ModuleCall) -> Any:
            action.keep(_Building(call))
            try:
                return stock(plugin, call.name, call.args, *more, **how)
            finally:
                action.keep(_Building())

        args = action.task.args if module_args is None else module_args
        return around(by_ansible)(ModuleCall(action, module_name or action.task.action, args))

    return execute


def _noting_its_file(stock: Function, _: Any) -> Function:
    def configure(plugin: Any, *args: Any, **kwargs: Any) -> Any:
        built = stock(plugin, *args, **kwargs)
        Action.of(plugin).state(_Building).module_file = built[-1]
        return built

    return configure


def _of_an_environment(stock: Function, around: Around) -> Function:
    def compute(plugin: Any, raw_environment_out: Any = None) -> Any:
        action, own = Action.of(plugin), {} if raw_environment_out is None else raw_environment_out
        prefix = stock(plugin, own)
        if (handled := around(lambda _, environment: environment)(action, own)) is not own:
            own.update(handled)
            prefix = plugin._connection._shell.env_prefix(**own)
        building = action.state(_Building)
        building.environment, building.prefix = own, prefix.strip()
        return prefix

    return compute


def _of_a_command(stock: Function, around: Around) -> Function:
    def execute(
        plugin: Any, cmd: str, sudoable: bool = True, in_data: Any = None, *more: Any, **how: Any
    ) -> Any:
        def last(action: Action, sudoable: bool) -> Any:
            is_plain = not (more or how.get("executable") or how.get("chdir"))
            if is_plain and action.connection.has_a_posix_shell:
                action.connection.coming = {"written": cmd, "send": _other_way(action, cmd, in_data)}
            return stock(plugin, cmd, sudoable, in_data, *more, **how)

        return around(last)(Action.of(plugin), sudoable)

    return execute


def _other_way(action: Action, command: str, source: bytes | None) -> Function | None:
    built = action.state(_Building)
    if not (
        source and built.module_file and built.call and built.call.send and command.startswith(built.prefix)
    ):
        return None
    environment = {str(name): str(value) for name, value in built.environment.items()}
    script = Script(built.module_file, source, command.removeprefix(built.prefix).strip(), environment)
    return functools.partial(built.call.send, script)


# A handler gets the `Action` and the task's `environment`, and returns that or another.
ENVIRONMENT = LateSeam(f"{BASE}._compute_environment_string", MAKE, _of_an_environment)
# For every command of an action's. A handler gets the `Action`, and whether `become` applies.
SHELL_COMMAND = LateSeam(f"{BASE}._low_level_execute_command", MAKE, _of_a_command)
BUILD = LateSeam(f"{BASE}._configure_module", MAKE, _noting_its_file)
# A handler gets a `ModuleCall`.
RUN_MODULE = LateSeam(f"{BASE}._execute_module", MAKE, _of_a_call)
# What a patch needs besides, if it is to set `ModuleCall.send`.
FOR_SENDING = (BUILD, ENVIRONMENT, SHELL_COMMAND)


def mode_bits(mode: Any, before: int) -> int | None:
    """What a task's `mode` makes of a file's, or None if it does not say."""
    with contextlib.suppress(ValueError, TypeError):
        if isinstance(mode, int) or str(mode).isdigit():
            return int(mode) if isinstance(mode, int) else int(mode, 8)
        return int(AnsibleModule._symbolic_mode_to_octal(SimpleNamespace(st_mode=before), str(mode)))
    return None
