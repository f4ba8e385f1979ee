"""Remembers what Ansible works out anew for each task on each host. Each memo can be dropped by itself."""

import copy
import marshal
import os
from collections.abc import Callable
from typing import Any

from .. import baton, notes
from ..seams import output, plugins, repeats, templating, versions
from ..seams.seam import TUNING, Function, Patch, expect
from . import choice, stateless


def _memo(name: str, purpose: str) -> Patch:
    # With `-v`, Ansible says how it finds things.
    return Patch(name, TUNING, purpose, lambda: choice.PATCH.wanted() and not output.screen().verbosity)


TEMPLATES = _memo("compiled_templates", "Compiles each template once")
VARIABLES = _memo("read_variables", "Prepares only those variables for a template that it reads")
PLUGINS = _memo("found_plugins", "Looks for each plugin once")
KEYWORDS = _memo("constant_keywords", "Validates each constant value of a keyword once")
OPTIONS = _memo("plugin_options", "Works out the same options of a connection once")
COPIES = _memo(
    "plain_copies", "Copies tasks, and the plain data in results, without looking for what is not there"
)
CALLERS = _memo("callers", "Finds who gives a deprecation warning without reading the source of every frame")
MOST = 50_000

_known: dict[Any, Any] = {}
_counts = {"warnings": 0}
# Those of plugins that have been added since the start.
_folders: list[str] = []
_SAME = object()


def _once(key: Any, make: Callable[[], Any], may_keep: Callable[[Any], Any] = lambda _: True) -> Any:
    """Whatever gives a warning is done anew, so that each task gets that warning."""
    if key in _known:
        return _known[key]
    before, made = _counts["warnings"], make()
    if _counts["warnings"] == before and may_keep(made):
        if len(_known) > MOST:
            _known.clear()
        _known[key] = made
    return made


@TEMPLATES.around(*repeats.WARNINGS)
@PLUGINS.around(*repeats.WARNINGS)
@OPTIONS.around(*repeats.WARNINGS)
def counted(warn: Function, *args: Any, **kwargs: Any) -> Any:
    _counts["warnings"] += 1
    return warn(*args, **kwargs)


@TEMPLATES.around(plugins.ADD_FOLDER)
@PLUGINS.around(plugins.ADD_FOLDER)
def and_forget(add: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
    before = plugins.folders(loader)
    add(loader, *args, **kwargs)
    if plugins.folders(loader) != before:
        _known.clear()
        _folders.append(plugins.folders(loader)[-1])


@TEMPLATES.around(repeats.COMPILE)
def compiled(make: Function, environment: Any, source: Any, *names: Any, **options: Any) -> Any:
    if options or not isinstance(source, str):
        return make(environment, source, *names, **options)
    return _code(
        (str.__str__(source), *names, *repeats.syntax(environment)), lambda: make(environment, source, *names)
    )


@TEMPLATES.around(repeats.COMPILE_EXPRESSION)
def compiled_as_an_expression(
    _: Function, environment: Any, source: str, undefined_to_none: bool = True
) -> Any:
    key = (None, str.__str__(source), *repeats.syntax(environment))
    code = _code(key, lambda: repeats.compile_expression(environment, source))
    return repeats.expression(environment, code, undefined_to_none)


def _code(key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
    """What a fork compiles, it leaves for the forks after it."""
    if key not in _known and not baton.is_held():
        _known[key] = marshal.loads(notes.made_once(notes.key(key, _folders), lambda: marshal.dumps(make())))
    return _once(key, make)


@TEMPLATES.proves
def a_template_is_kept() -> None:
    twice = [templating.evaluate("{{ probe }}!", probe=word) for word in ("a", "b")]
    expect(
        twice == ["a!", "b!"] and any("{{ probe }}!" in key for key in map(str, _known)), "nothing was kept"
    )
    expect(templating.holds("probe > 1", probe=2), "an expression came out wrong")


@VARIABLES.around(repeats.WRAP_VARIABLES)
def as_they_are_read(wrap: Function, variables: Any) -> Any:
    if type(variables) is dict and variables:
        variables = repeats.Layer(variables)
    return [variables] if type(variables) is repeats.Layer else wrap(variables)


@VARIABLES.proves
def a_variable_is_still_a_copy() -> None:
    own = [versions.trusted("{{ 1 }}")]
    said = templating.evaluate("{{ probe.append(2) or '' }}{{ probe | join }}!", probe=own)
    expect(said == "12!" and len(own) == 1, "a template read its variable in another way")


@PLUGINS.around(repeats.FIND_PLUGIN)
def found(find: Function, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    """A task may install a collection, so one that is missing is looked for again."""
    return _once(
        (loader.package, str.__str__(name), repr((args, kwargs))),
        lambda: find(loader, name, *args, **kwargs),
        lambda context: (
            context.resolved or "." not in name or name.startswith(("ansible.builtin.", "ansible.legacy."))
        ),
    )


def _loaded(kind: str) -> Function:
    def loaded(load: Function, name: str, *args: Any, **kwargs: Any) -> Any:
        return _once((kind, str.__str__(name)), lambda: load(name, *args, **kwargs), _keeps_no_state)

    return loaded


def _keeps_no_state(plugin: Any) -> bool:
    return plugin is not None and stateless.is_harmless(plugins.file_of(plugin))


PLUGINS.around(templating.LOAD_FILTER)(_loaded("filter"))
PLUGINS.around(templating.LOAD_TEST)(_loaded("test"))


@KEYWORDS.around(repeats.VALIDATE)
def only_what_varies(_: Function, owner: Any, templar: Any) -> None:
    """A task has some fifty keywords, and a connection thirty. Nearly all are constants."""
    kind = type(owner)
    for name, is_alone in _once(kind, lambda: repeats.keywords_of(owner)):
        given = getattr(owner, name)
        key = kind, name, repeats.constant(given) if is_alone else None
        if key[2] and key in _known:
            value = given if _known[key] is _SAME else copy.copy(_known[key])
        else:
            value = owner.post_validate_attribute(name, templar=templar)
            if key[2] and (repeats.is_unset(value) or repeats.constant(value)):
                _known[key] = (
                    _SAME if value is given and not isinstance(value, list | dict) else copy.copy(value)
                )
        if not repeats.is_unset(value):
            repeats.set_keyword(owner, name, value)
    repeats.finalize(owner)


@KEYWORDS.around(*templating.RENDERS[:1])
def unless_it_is_constant(render: Function, engine: Any, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and kwargs.keys() <= {"lazy_options"} and repeats.is_constant_text(args[0]):
        return args[0]
    return render(engine, *args, **kwargs)


@OPTIONS.around(repeats.READ_OPTIONS)
def read(
    get: Function,
    config: Any,
    kind: str,
    name: str,
    keys: Any = None,
    variables: Any = None,
    direct: Any = None,
) -> Any:
    sources = kind in ("connection", "shell", "become") and _once(
        (kind, name, 0), lambda: repeats.option_sources(kind, name)
    )
    if direct or not sources:
        return get(config, kind, name, keys=keys, variables=variables, direct=direct)
    given = [*(variables or {}).items(), *((word, keys[word]) for word in sources[0] if word in (keys or ()))]
    key = kind, name, repr(given), *map(os.environ.get, sources[1])
    is_constant = all(repeats.constant(value) or word == "environment" for word, value in given)
    values, origins = _once(
        key if is_constant else object(),
        lambda: get(config, kind, name, keys=keys, variables=variables),
        lambda _: is_constant and not repeats.has_config_warnings(),
    )
    return {
        word: copy.copy(one) if isinstance(one, list | dict) else one for word, one in values.items()
    }, dict(origins)


@OPTIONS.around(*repeats.LIST_VARIABLES)
def listed(get: Function, config: Any, *names: str) -> Any:
    """A plugin has no options until it is loaded."""
    is_loaded = config.has_configuration_definition(*names[:2])
    return list(_once((*names, is_loaded), lambda: get(config, *names)))


@COPIES.around(repeats.COPY)
def directly(_: Function, original: Any) -> Any:
    return repeats.copy_keywords(original)


@COPIES.around(repeats.TO_NATIVE)
def native(convert: Function, value: Any, *args: Any, **kwargs: Any) -> Any:
    """Each callback gets a copy of each result, and nearly all of that is plain already."""

    def plain(part: Any) -> Any:
        kind = type(part)
        if kind is str or kind in repeats.ATOMS:
            return part
        if kind is dict:
            return {plain(key): plain(inner) for key, inner in part.items()}
        if kind is list:
            return list(map(plain, part))
        return str.__str__(part) if repeats.is_constant_text(part) else convert(part, *args, **kwargs)

    return plain(value)


@COPIES.around(repeats.STRIP_KEYS)
def only_where_they_are(strip: Function, data: Any, *args: Any, **kwargs: Any) -> Any:
    def is_clean(part: Any) -> bool:
        kind = type(part)
        if kind is dict:
            return not any(str(key).startswith("_ansible_") for key in part) and all(
                map(is_clean, part.values())
            )
        return all(map(is_clean, part)) if kind is list else kind in repeats.ATOMS or isinstance(part, str)

    rest = {key: part for key, part in data.items() if str(key).startswith("_ansible_") or not is_clean(part)}
    for key in set(rest) - set(strip(rest, *args, **kwargs)):
        del data[key]
    return data


@COPIES.proves
def a_copy_is_ansibles() -> None:
    expect(repeats.copies_alike(), "Ansible copies a task in another way")


@CALLERS.around(repeats.WALK_STACK)
def lazily(_: Function) -> Any:
    return repeats.callers()


@CALLERS.proves
def the_caller_is_found() -> None:
    expect(repeats.caller() == "caller", "Ansible tells its own frames in another way")
