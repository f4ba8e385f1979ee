"""Ansible's own modules, imported from memory and started by Ansible's own loader."""

import atexit
import functools
import gc
import importlib
import marshal
import platform
import subprocess
import sys
import types
import zlib
from typing import Any

UTILS = "ansible.module_utils."
SHARED = (
    "_internal._ansiballz._loader",
    "_internal._json._profiles._module_legacy_c2m",
    "_internal._json._profiles._module_legacy_m2c",
)


class NeedsItsZip(BaseException):
    """The module looks for another Python to go on in. It does so before anything else."""


def _refuse(*_: Any, **__: Any) -> None:
    raise NeedsItsZip


def _without_a_fork(*args: Any, **options: Any) -> Any:
    """`run_command` passes a function that only sets a umask, and any such function rules out vfork."""
    before = options.get("preexec_fn")
    if before and before.__code__.co_freevars == ("umask",) and not before.__closure__[0].cell_contents:
        del options["preexec_fn"]
    return subprocess.Popen(*args, **options)


class Builtin:
    def __init__(self) -> None:
        # By a module's name: its path, whether it came as bytecode, and that or its source, compressed.
        self.files: dict[str, tuple[str, bool, bytes]] = {}
        self.code: dict[str, Any] = {}
        self.loaded: set[str] = set()

    def add(self, bundle: bytes) -> None:
        self.files.update(marshal.loads(bundle))

    def find_spec(self, name: str, *_: Any) -> Any:
        if name not in self.files:
            return None
        path = self.files[name][0]
        make = sys.modules["_frozen_importlib"].ModuleSpec
        spec = make(name, self, origin=path, is_package=path.endswith("__init__.py"))
        spec.has_location, spec.cached = True, path
        return spec

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        eval(self.get_code(module.__name__), vars(module))

    def get_code(self, name: str) -> Any:
        if name not in self.code:
            path, is_compiled, packed = self.files[name]
            data = zlib.decompress(packed)
            self.code[name] = marshal.loads(data) if is_compiled else compile(data, path, "exec", 0, True)
        return self.code[name]

    def load(self, name: str) -> None:
        """Imports all that the module needs. Its own code runs anew each time."""
        if name in self.loaded:
            return
        gc.disable()
        if not self.loaded:
            self._load_shared()
        importlib.import_module(name)
        del sys.modules[name]
        self.loaded.add(name)
        # Or each collection would go through all of it, and in a fork copy every page.
        gc.freeze()

    def _load_shared(self) -> None:
        for name in [name for name in sys.modules if name.split(".")[0] == "ansible"]:
            del sys.modules[name]
        sys.meta_path.insert(0, self)
        for name in SHARED:
            importlib.import_module(UTILS + name)
        respawn = importlib.import_module(UTILS + "common.respawn")
        vars(respawn).update(respawn_module=_refuse, probe_interpreters_for_module=_refuse)
        quick = types.SimpleNamespace(**dict(vars(subprocess), Popen=_without_a_fork))
        vars(sys.modules[UTILS + "basic"]).update(subprocess=quick)
        # It runs `file` on this Python, whose change would end the resident.
        vars(platform).update(architecture=functools.lru_cache()(platform.architecture))
        self.forget()

    def run(self, name: str, arguments: bytes, more: dict[str, Any]) -> Any:
        """Returns its exit code."""
        run = sys.modules[UTILS + SHARED[0]].run_module
        given = dict(more, json_params=arguments, profile="legacy", module_fqn=name)
        try:
            run(modlib_path="", extensions={}, **given)
        except SystemExit as end:
            return end.code or 0
        finally:
            atexit._run_exitfuncs()
        return 0

    def forget(self) -> None:
        """All that Ansible's shared code keeps of a module's run."""
        warnings, basic = sys.modules[UTILS + "common.warnings"], sys.modules[UTILS + "basic"]
        warnings._global_warnings.clear()
        warnings._global_deprecations.clear()
        vars(basic).update(_ANSIBLE_ARGS=None, _ANSIBLE_PROFILE=None, _PARSED_MODULE_ARGS=None)
        secrets = sys.modules.get(UTILS + "_internal._secrets")
        if secrets:
            secrets._secret_masker.__init__()
