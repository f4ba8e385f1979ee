"""The arguments that a module takes, found without running it."""

import functools
import importlib
import json
import os
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

from ansible.module_utils.basic import FILE_COMMON_ARGUMENTS
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.loader import fragment_loader
from ansible.utils.plugin_docs import get_docstring

from .. import notes
from .module import is_builtin

RULES = ("mutually_exclusive", "required_together", "required_one_of", "required_if", "required_by")
TYPES = {"str", "list", "dict", "bool", "int", "float"}


class _Declared(Exception):
    pass


def _declare(argument_spec: Mapping[str, Any], **rules: Any) -> NoReturn:
    common = FILE_COMMON_ARGUMENTS if rules.get("add_file_common_args") else {}
    raise _Declared({**common, **argument_spec}, {rule: rules.get(rule) for rule in RULES})


def _declared(path: str) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Each of Ansible's own modules begins by declaring them, and is stopped there."""
    module: Any = importlib.import_module(f"ansible.modules.{os.path.basename(path).removesuffix('.py')}")
    if hasattr(module, "main") and hasattr(module, "AnsibleModule"):
        module.AnsibleModule = _declare
        try:
            module.main()
        except _Declared as declared:
            return declared.args[0], declared.args[1]
    return None


def _documented(path: str) -> bytes:
    """Whether an argument is required is left out, since a variable of the host's may stand in for it."""
    manual = get_docstring(filename=path, fragment_loader=fragment_loader)[0] or {}
    spec = {
        name: {
            "type": about.get("type") if about.get("type") in TYPES else "raw",
            "aliases": list(about.get("aliases") or ()),
            "choices": list(about.get("choices") or ()) or None,
            "default": about.get("default"),
        }
        for name, about in (manual.get("options") or {}).items()
    }
    return json.dumps(spec, default=str).encode()


@functools.cache
def _of(path: str, by_its_manual: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        declared = None if by_its_manual or not is_builtin(path) else _declared(path)
        return declared or (json.loads(notes.made_once(notes.key(path), lambda: _documented(path))), {})
    except Exception:  # It has no manual that can be read.
        return {}, {}


def check(
    path: str, args: Mapping[str, Any], unchecked: Collection[str], by_its_manual: bool
) -> tuple[dict[str, Any], list[str], set[str]]:
    """Returns the arguments as the module would have them, what it would object to, and the secret ones."""
    spec, rules = _of(path, by_its_manual)
    if not spec:
        return dict(args), [], set()
    own, secret = {}, set()
    for name, about in spec.items():
        names = {name, *(about.get("aliases") or ())}
        own[name] = {key: value for key, value in about.items() if key != "fallback"}
        if names.intersection(unchecked) or about.get("type") == "path":
            own[name] = {"type": "raw", "aliases": about.get("aliases"), "required": about.get("required")}
        secret |= names if about.get("no_log") else set()
    result = ArgumentSpecValidator(own, **rules).validate(dict(args))
    taken = {name: value for name, value in result.validated_parameters.items() if name in spec}
    unsupported = ", ".join(sorted(result.unsupported_parameters))
    faults = [fault for fault in result.error_messages if "Supported parameters include" not in fault]
    return taken, [f"Unsupported parameters: {unsupported}"] * bool(unsupported) + faults, secret
