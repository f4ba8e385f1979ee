"""The work that Ansible does anew for each task on each host, in its versions from 2.19 on."""

import copy
import functools
import importlib
import inspect
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.playbook.base import FieldAttributeBase, Sentinel
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.task import Task
from jinja2.environment import Environment, TemplateExpression

from ansible import constants

from . import versions
from .seam import Seam

JINJA = "ansible._internal._templating._jinja_bits"
CONFIG = "ansible.config.manager:ConfigManager"
DISPLAY = "ansible.utils.display:Display"
SYNTAX = (
    *(f"{part}_{end}_string" for part in ("block", "variable", "comment") for end in ("start", "end")),
    *("line_statement_prefix", "line_comment_prefix", "trim_blocks", "lstrip_blocks"),
    *("newline_sequence", "keep_trailing_newline"),
)
# Reading a value that has only these has no effect.
INERT_TAGS = {"Origin", "TrustedAsTemplate"}
BESIDE_KEYWORDS = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")
_stock_copy = FieldAttributeBase.copy
ATOMS = {type(None), bool, int, float}
if versions.IS_LAZY:
    _Compiling = importlib.import_module(JINJA)._TemplateCompileContext
    _lazy = importlib.import_module("ansible._internal._templating._lazy_containers")


def syntax(environment: Any) -> tuple[Any, ...]:
    """All but the source that decides what Jinja compiles."""
    own = _Compiling.current(optional=True)
    return own and own.escape_backslashes, *(getattr(environment, name) for name in SYNTAX)


class Layer(Mapping[str, Any]):
    """The variables of a template. Ansible would wrap each of them before it begins."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables, self._read = dict(variables), _lazy._AnsibleLazyTemplateMixin._try_create({})

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            dict.__setitem__(self._read, name, _lazy._LazyValue(self._variables[name]))
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


def compile_expression(environment: Any, source: str) -> Any:
    """Returns the code that Jinja makes of it on the way."""
    made, stock = [], environment.compile

    def noting(*args: Any, **kwargs: Any) -> Any:
        made.append(stock(*args, **kwargs))
        return made[-1]

    environment.compile = noting
    try:
        Environment.compile_expression(environment, source)
    finally:
        del environment.compile
    return made[-1]


def expression(environment: Any, code: Any, undefined_to_none: bool) -> Any:
    template = environment.template_class.from_code(environment, code, environment.make_globals(None), None)
    return TemplateExpression(template, undefined_to_none)


def _is_inert(value: Any, tagged: str) -> bool:
    return type(value).__name__ == tagged and all(
        tag.__name__ in INERT_TAGS for tag in value._ansible_tags_mapping
    )


def is_constant_text(value: Any) -> bool:
    """The engine would give it back as it is."""
    is_inert = type(value) is str or _is_inert(value, "_AnsibleTaggedStr")
    return is_inert and "{" not in value and not value.startswith("#jinja2")


def constant(value: Any) -> Any:
    """Something to know a value by, if it means the same whatever the variables."""
    kind = type(value)
    if kind in ATOMS or is_constant_text(value) or _is_inert(value, "_AnsibleTaggedInt"):
        return kind, value
    return (kind,) if kind in (list, dict, tuple) and not value else None


def keywords_of(owner: Any) -> list[tuple[str, bool]]:
    """Those that validation looks at, and whether it goes by their value alone."""
    return [
        (name, not hasattr(owner, f"_post_validate_{name}") and "Role" not in type(owner).__name__)
        for name, about in owner.fattributes.items()
        if owner._post_validate_object or about.always_post_validate or about.static or about.required
    ]


@functools.cache
def _slots(kind: Any) -> list[tuple[str, list[str]]]:
    """For each keyword, the attribute that holds it, and those that Ansible sets with it."""
    fields = kind.fattributes.items()
    return [(f"_{name}", [f"_{one}" for one in (about.name, about.alias) if one]) for name, about in fields]


def copy_keywords(original: Any) -> Any:
    """As `COPY` does, with no descriptor in between."""
    new, old = original.__class__(), vars(original)
    own = vars(new)
    for source, targets in _slots(original.__class__):
        value = old.get(source, Sentinel)
        is_atom = value is Sentinel or type(value) in ATOMS or isinstance(value, str)
        value = value if is_atom else copy.copy(value)
        for target in targets:
            own[target] = value
    own.update({name: old[name] for name in BESIDE_KEYWORDS if name in old})
    return new


def copies_alike() -> bool:
    """Whether `copy_keywords` gives what Ansible's own does."""
    task = Task.load({"ping": {"data": "a"}, "tags": ["a"], "async": 1}, block=Block(play=Play()))
    return bool(vars(_stock_copy(task)) == vars(copy_keywords(task)))


def callers() -> Iterator[inspect.FrameInfo]:
    """As `WALK_STACK` does, without reading the source of every frame first."""
    _skip_stackwalk = True
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if "_skip_stackwalk" not in frame.f_locals:
            yield inspect.FrameInfo(frame, frame.f_code.co_filename, line, frame.f_code.co_name, None, None)


def caller() -> str:
    """Ansible's word on who has called for it, which is this function."""
    return str(importlib.import_module("ansible.module_utils._internal._stack").caller_frame().function)


def set_keyword(owner: Any, name: str, value: Any) -> None:
    setattr(owner, name, value)


def finalize(owner: Any) -> None:
    owner._finalized = True


def is_unset(value: Any) -> bool:
    return value is Sentinel


def option_sources(kind: str, name: str) -> tuple[list[str], list[str]] | None:
    """The keywords and environment variables that its options read. None if a default is a template."""
    keywords, variables = [], []
    for option, about in constants.config.get_configuration_definitions(kind, name).items():
        if "{{" in str(about.get("default")):
            return None
        keywords += [option, *about.get("aliases", ()), *(one["name"] for one in about.get("keyword") or ())]
        variables += [one["name"] for one in about.get("env") or ()]
    return keywords, variables


def has_config_warnings() -> bool:
    return bool(constants.config.DEPRECATED or constants.config.WARNINGS)


# Every warning passes one of these.
WARNINGS = (
    Seam("ansible._internal._display_utils:DeferredWarningContext.capture"),
    Seam(f"{DISPLAY}._warning"),
    Seam(f"{DISPLAY}._deprecated"),
)
COMPILE = Seam(f"{JINJA}:AnsibleEnvironment.compile")
COMPILE_EXPRESSION = Seam(f"{JINJA}:AnsibleEnvironment.compile_expression")
WRAP_VARIABLES = Seam(f"{JINJA}:_flatten_and_lazify_vars")
FIND_PLUGIN = Seam("ansible.plugins.loader:PluginLoader.find_plugin_with_context")
VALIDATE = Seam("ansible.playbook.base:FieldAttributeBase.post_validate")
READ_OPTIONS = Seam(f"{CONFIG}.get_plugin_options_and_origins")
LIST_VARIABLES = (Seam(f"{CONFIG}.get_plugin_vars"), Seam(f"{CONFIG}.get_plugin_options_from_var"))
COPY = Seam("ansible.playbook.base:FieldAttributeBase.copy")
WALK_STACK = Seam("ansible.module_utils._internal._stack:iter_stack")
# Each callback gets its own copy of a result, made by these.
TO_NATIVE = Seam("ansible.utils.vars:transform_to_native_types")
STRIP_KEYS = Seam("ansible.executor.task_result:strip_internal_keys", is_optional=True)
