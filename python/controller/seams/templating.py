"""Expressions: the variables that they read, their filters and their lookups."""

import functools
from typing import Any

import jinja2.runtime
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from . import versions
from .protocols import Variables
from .seam import Around, Function, LateSeam, Seam, attach_to

ENGINE = "ansible._internal._templating._engine:TemplateEngine"
LAZY = "ansible._internal._templating._lazy_containers:_AnsibleLazyTemplateMixin"


def evaluator(loader: Any, variables: Variables) -> Function:
    template: Function = Templar(loader=loader, variables=variables).template
    return template


def evaluate(source: str, **variables: Any) -> Any:
    return evaluator(DataLoader(), variables)(versions.trusted(source))


def holds(condition: str, **variables: Any) -> bool:
    return bool(
        Templar(loader=DataLoader(), variables=variables).evaluate_conditional(versions.trusted(condition))
    )


def loader_seam(kind: str) -> Seam:
    """The maker of the plugins of that kind. Each learns the short name by which it was asked for."""

    def making(stock: Function, around: Around) -> Function:
        load = around(stock)

        def get(name: str, *args: Any, **kwargs: Any) -> Any:
            plugin = load(name, *args, **kwargs)
            if plugin is not None and not isinstance(plugin, type):
                plugin.playgate_name = name.rsplit(".", 1)[-1]
                attach_to(plugin, seam)
            return plugin

        return get

    seam = Seam(f"ansible.plugins.loader:{kind}_loader.get", making)
    return seam


def by_name(stock: Function, around: Around) -> Function:
    """A handler gets the plugin's short name first, and by position: a user may pass a lookup any keyword."""

    def method(plugin: Any, /, *args: Any, **kwargs: Any) -> Any:
        return around(lambda _, /, *a, **k: stock(plugin, *a, **k))(plugin.playgate_name, *args, **kwargs)

    return method


# The filters that make a digest of their input.
DIGESTS = {"hash", "md5", "sha1", "checksum", "password_hash", "to_uuid"}


class _FilterSeam(LateSeam):
    """A handler gets the filter's short name first. Each call costs, so as a rule it is only `DIGESTS`."""

    wraps_all = False

    def attach(self, made: Any) -> None:
        stock = getattr(made, self.name, None)
        if (
            stock
            and (self.wraps_all or made.playgate_name in DIGESTS)
            and not hasattr(stock, "playgate_seam")
        ):
            handled = self.around(lambda _, /, *args, **kwargs: stock(*args, **kwargs))
            new: Any = functools.wraps(stock)(lambda *a, **k: handled(made.playgate_name, *a, **k))
            new.playgate_seam = self
            setattr(made, self.name, new)


# A handler of these gets the plugin's name.
LOAD_LOOKUP, LOAD_FILTER, LOAD_TEST = map(loader_seam, ("lookup", "filter", "test"))
LOOKUP = LateSeam("ansible.plugins.lookup:LookupBase.run", LOAD_LOOKUP, by_name)
FILTER = _FilterSeam("ansible.plugins:AnsibleJinja2Plugin._function", LOAD_FILTER, is_optional=True)
# A handler gets the engine or the task, and then the condition.
CONDITION = Seam(
    f"{ENGINE}.evaluate_conditional"
    if versions.IS_LAZY
    else "ansible.playbook.conditional:Conditional._check_conditional",
    lambda stock, around: lambda own, conditional, *more: around(stock)(own, conditional, *more),
)
# A handler of these gets the list or mapping, and the key.
READS = (
    Seam("ansible.vars.hostvars:HostVarsVars.__getitem__"),
    Seam(
        f"{LAZY}._proxy_or_render_lazy_value"
        if versions.IS_LAZY
        else "ansible.template.vars:AnsibleJ2Vars.__getitem__"
    ),
)
RENDERS = (
    (Seam(f"{ENGINE}.template"), Seam(f"{ENGINE}.evaluate_expression"))
    if versions.IS_LAZY
    else (Seam("ansible.template:Templar.do_template"),)
)
RESOLVE = Seam("jinja2.runtime:Context.resolve_or_missing")


def is_missing(value: Any) -> bool:
    """Of what `RESOLVE` gives."""
    return value is jinja2.runtime.missing
