"""Reads a file of filters, tests or a lookup, and says whether a call can leave anything to the next.

In doubt, it can. A plugin gets copies of its arguments, but a lookup gets the variables themselves.
"""

import ast
import functools
from collections.abc import Iterable, Iterator

from ..seams import plugins

_PURE = """
__future__ base64 binascii collections copy datetime fnmatch hashlib ipaddress itertools json math numbers
operator re shlex string textwrap typing yaml jinja2 urllib.parse ansible.errors ansible.module_utils._text
ansible.module_utils.common ansible.module_utils.six ansible.module_utils.parsing ansible.utils.display
ansible.utils.listify ansible.plugins.lookup.LookupBase
"""
PURE_IMPORTS = tuple(f"{name}." for name in _PURE.split())
# By these, code gets at state that its text does not show, or at the process's streams.
DOORS = {"__import__", "eval", "exec", "globals", "vars", "setattr", "delattr", "getattr", "moves"}
DOORS |= {"print", "input", "open", "add_constructor", "add_representer", "add_implicit_resolver"}
# Jinja hands such a filter the task's own objects.
DOORS |= {"pass_context", "pass_eval_context", "contextfilter"}
# By these, a lookup gets at the variables, or at what Ansible has cached.
DOORS |= {"available_variables", "_available_variables", "_engine", "_loader", "environment", "locals"}
# Ansible calls them once, and keeps what they return.
LISTINGS = ("filters", "tests")
# They only read the variables.
READERS = {"self.set_options", "self.find_file_in_search_path"}
CONSTANT_CALLS = {"re.compile", "frozenset", "Display"}
MUTABLE = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)


@functools.cache
def is_proven(file: str) -> bool:
    try:
        with open(file, "rb") as source:
            body = [node for node in ast.parse(source.read()).body if not _is_a_self_test(node)]
    except (OSError, SyntaxError, ValueError):
        return False
    nodes = [node for statement in body for node in ast.walk(statement)]
    is_stateless = not any(map(_reaches_out, nodes)) and not any(map(_is_state, _run_at_import(body)))
    return is_stateless and _only_hands_on_the_variables(nodes)


def _only_hands_on_the_variables(nodes: list[ast.AST]) -> bool:
    """To one of `READERS`, or to a method of its own that has the same name for them."""
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    own = {f"self.{one.name}": [argument.arg for argument in one.args.args[1:]] for one in functions}
    handed: list[ast.expr] = []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if (name := ast.unparse(call.func)) in READERS - own.keys():
            handed += [*call.args, *(keyword.value for keyword in call.keywords)]
        handed += [
            value
            for value, called in zip(call.args, own.get(name, ()), strict=False)
            if called == "variables"
        ]
    uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == "variables")
    return own.get("self.run", ["", "variables"])[1:2] == ["variables"] and all(use in handed for use in uses)


def is_harmless(file: str) -> bool:
    return plugins.is_stock(file) or is_proven(file)


def _is_a_self_test(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse


def _reaches_out(node: ast.AST) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        start = "" if isinstance(node, ast.Import) else f"{'.' * node.level}{node.module}."
        names = (f"{start}{alias.name}." for alias in node.names)
        return not all(name.startswith(PURE_IMPORTS) for name in names)
    if isinstance(node, ast.Attribute):
        is_inner = node.attr.startswith("__") and node.attr != "__name__"
        return is_inner or node.attr in DOORS or not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Global | ast.Nonlocal) or (isinstance(node, ast.Name) and node.id in DOORS)


def _run_at_import(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if isinstance(node, ast.FunctionDef):
            body = node.body if node.name in LISTINGS else []
            yield from _run_at_import([node.args, *node.decorator_list, *body])
        elif isinstance(node, ast.Lambda):
            yield from _run_at_import([node.args])
        elif isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
            yield from _run_at_import(node.value.values)
        else:
            yield from _run_at_import(ast.iter_child_nodes(node))


def _is_state(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef):
        # A decorator may keep results.
        return any(
            ast.unparse(one) not in ("staticmethod", "pass_environment") for one in node.decorator_list
        )
    return isinstance(node, MUTABLE) or (
        isinstance(node, ast.Call) and ast.unparse(node.func) not in CONSTANT_CALLS
    )
