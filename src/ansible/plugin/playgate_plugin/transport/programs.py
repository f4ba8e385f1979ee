"""Packs one of playgate's packages for a host's Python, which gets it on its input and never on disk."""

import ast
import json
import pathlib
from typing import Any

ROOT = pathlib.Path(__file__).parents[2]
WAITING = "playgate-waits"
# The first step keeps the login's folder from standing in for a standard module.
START = (
    "import sys; sys.path[:] = filter(None, sys.path); import json, os; "
    f'os.write(1, b"\\n{WAITING}\\n"); code, given = json.loads(sys.stdin.readline()); exec(code)'
)
LOAD = """
import types
package = sys.modules[str(given["name"])] = types.ModuleType(str(given["name"]))
package.__path__ = []
for name, source in given["sources"]:
    module = types.ModuleType(str(given["name"] + "." + name))
    module.__package__, sys.modules[module.__name__] = package.__name__, module
    eval(compile(source, name, "exec"), vars(module))
    setattr(package, name, module)
package.serve.main(given["settings"])
"""


class Untyped(ast.NodeTransformer):
    """Leaves what Python 2 can read. A type alias is an assignment to a name in CamelCase."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.copy_location(ast.Assign([node.target], node.value or ast.Constant(None)), node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if isinstance(name := node.targets[0], ast.Name) and name.id.istitle():
            node.value = ast.Constant(None)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module in ("typing", "__future__") else node


def source(package: str, module: str) -> str:
    return (ROOT / package / f"{module}.py").read_text("utf-8")


def untyped(text: str) -> str:
    return ast.unparse(Untyped().visit(ast.parse(text)))


def packed(package: str, sources: dict[str, str], settings: dict[str, Any]) -> bytes:
    """Each of `sources` comes after those that it imports."""
    return json.dumps(
        [LOAD, {"name": package, "sources": list(sources.items()), "settings": settings}]
    ).encode()
