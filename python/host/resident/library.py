"""The code of modules, kept compiled, with the part of Ansible's that they all share already imported.

A module still comes from a zip file, by Ansible's own wrapper, so it finds everything in its usual place.
"""

import base64
import gc
import importlib
import io
import marshal
import os
import shutil
import sys
import tempfile
import zipimport
import zlib
from typing import Any

# No collection's code is among them, since that may act when it is imported.
SHARED = (
    "ansible.module_utils.basic",
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
)
STANDARD = ("runpy", "pkgutil", "glob", "filecmp", "encodings.cp437", "encodings.ascii")
# From Python 3.8 on. Before that, a module's own files are compiled for each run.
COMPILER = "_compile_source"


def _module_name(path: str) -> str:
    return path[: -len(".py")].replace("/__init__", "").replace("/", ".")


def _zipped(files: dict[str, bytes]) -> bytes:
    # Imported late, since a run of Ansible's own modules alone never comes here.
    data, zipfile = io.BytesIO(), importlib.import_module("zipfile")
    with zipfile.ZipFile(data, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return data.getvalue()


class Library:
    def __init__(self) -> None:
        # By a file's digest.
        self.sources: dict[str, bytes] = {}
        # By a file's content, and by the digest that stands in for it.
        self.compiled: dict[bytes, Any] = {}
        # The digest of each file that is imported here, by its path.
        self.imported: dict[str, str] = {}
        # By a module's digest: its files, and their zip in base64 if that is small.
        self.modules: dict[str, tuple[dict[str, str], bytes | None]] = {}
        self.current: dict[str, str] = {}
        # The zip that the shared modules came from, those modules, and the `__path__` of each package.
        self.root = ""
        self.shared: list[Any] = []
        self.folders: list[list[str]] = []
        self.keeps_code = hasattr(zipimport, COMPILER)
        if self.keeps_code:
            self._answer_for_zipimport()

    def _answer_for_zipimport(self) -> None:
        compile_source, get_source = getattr(zipimport, COMPILER), zipimport.zipimporter.get_source

        def code(path: str, content: bytes, *rest: Any) -> Any:
            return self.compiled.get(content) or compile_source(path, content, *rest)

        def source(importer: Any, name: str) -> Any:
            own = [one for path, one in self.current.items() if _module_name(path) == name]
            return self.sources[own[0]].decode("utf-8", "replace") if own else get_source(importer, name)

        setattr(zipimport, COMPILER, code)
        zipimport.zipimporter.get_source = source  # type: ignore[method-assign,assignment]

    def add_file(self, path: str, digest: str, packed: bytes, bytecode: bytes) -> None:
        content = self.sources[digest] = zlib.decompress(packed)
        if self.keeps_code and path.endswith(".py"):
            try:
                code = marshal.loads(zlib.decompress(bytecode)) if bytecode else None
                code = code or compile(content, path, "exec", 0, True)
            except (SyntaxError, ValueError):  # A module that imports it will say so.
                return
            self.compiled[content] = self.compiled[digest.encode()] = code

    def add_module(self, digest: str, files: dict[str, str], needs_its_files: bool) -> bool:
        """False if it has its own version of a file that is imported here."""
        if not self.imported:
            self._import_shared(files)
        rest = {path: one for path, one in files.items() if self.imported.get(path) != one}
        small = None if needs_its_files else base64.b64encode(self._stand_ins(rest))
        self.modules[digest] = files, small
        # Or each fork's first collection would copy every page.
        getattr(gc, "freeze", gc.collect)()
        return not any(path in self.imported for path in rest)

    def select(self, digest: str) -> bytes:
        """For the fork that runs this module: its zip in base64."""
        self.current, small = self.modules[digest]
        sys.meta_path.insert(0, Mover(self.root, self.folders, [] if small else self.shared))
        return small or base64.b64encode(
            _zipped({path: self.sources[one] for path, one in self.current.items()})
        )

    def _stand_ins(self, files: dict[str, str]) -> bytes:
        def content(digest: str) -> bytes:
            return digest.encode() if digest.encode() in self.compiled else self.sources[digest]

        return _zipped({path: content(digest) for path, digest in files.items()})

    def _import_shared(self, files: dict[str, str]) -> None:
        folder, names = tempfile.mkdtemp(prefix="ansible_payload_"), set(map(_module_name, files))
        self.root = os.path.join(folder, "shared.zip")
        stand_ins = self._stand_ins(files)
        sys.path.insert(0, self.root)
        try:
            with open(self.root, "wb") as archive:
                archive.write(stand_ins)
            for name in list(STANDARD) + [name for name in SHARED if name in names]:
                importlib.import_module(name)
        finally:
            sys.path.remove(self.root)
            shutil.rmtree(folder)
        self.imported = {path: one for path, one in files.items() if _module_name(path) in sys.modules}
        self.shared = [sys.modules[_module_name(path)] for path in self.imported]
        self.folders = [module.__path__ for module in self.shared if hasattr(module, "__path__")]
        for path in [path for path in sys.path_importer_cache if path.startswith(self.root)]:
            del sys.path_importer_cache[path]


class Mover:
    """At a module's first import, moves what was imported before it into that module's zip."""

    def __init__(self, old: str, folders: list[list[str]], modules: list[Any]) -> None:
        self.old, self.folders, self.modules = old, folders, modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if self.old and name.startswith("ansible"):
            # In place, since the import that asks has one of these lists already.
            for folders in self.folders:
                folders[:] = [folder.replace(self.old, sys.path[0]) for folder in folders]
            for module in self.modules:
                module.__file__ = module.__file__.replace(self.old, sys.path[0])
            self.old = ""

    # The name that Python 2 asks for.
    find_module = find_spec
