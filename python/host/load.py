"""Imports a program from the sources that came on the input, and starts it. Nothing is written to disk."""

import importlib
import sys
import types
from typing import Any

PACKAGE = "playgate_host"


class Importer:
    """`find_module` and `load_module` are for Python 2."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def path_of(self, name: str) -> str | None:
        stem = (name + ".").replace(".", "/")[len(PACKAGE) + 1 :]
        paths = (stem + "__init__.py", stem[:-1] + ".py") if name.split(".")[0] == PACKAGE else ()
        return next((path for path in paths if path in self.sources), None)

    def find_module(self, name: str, *_: Any) -> Any:
        return self if self.path_of(name) else None

    def find_spec(self, name: str, *_: Any) -> Any:
        return self.find_module(name) and sys.modules["_frozen_importlib"].ModuleSpec(name, self)

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        path = str(self.path_of(module.__name__))
        if path.endswith("__init__.py"):
            module.__path__, module.__package__, module.__spec__ = [], module.__name__, None
        eval(compile(self.sources[path], path, "exec"), vars(module))

    def load_module(self, name: str) -> Any:
        module = sys.modules[name] = types.ModuleType(name)
        self.exec_module(module)
        return module


def main(program: dict[str, Any], settings: dict[str, Any]) -> None:
    sys.meta_path.insert(0, Importer(program["sources"]))
    serve = importlib.import_module(PACKAGE + "." + str(program["name"]) + ".serve")
    del sys.meta_path[0]
    serve.main(settings)
