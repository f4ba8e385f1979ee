"""One of Ansible's own modules as a name and its arguments, in place of the script that Ansible builds."""

import functools
import importlib.machinery
import json
import os
import pathlib
from typing import Any

from ansible.executor import module_common
from ansible.plugins.loader import module_utils_loader

from ansible import constants, module_utils, release

from .seam import Seam

ROOT = pathlib.Path(module_utils.__path__[0]).parents[1]
# Ansible writes these into each zip, in place of its own.
PACKAGES = {
    "ansible": f"__version__, __author__ = {release.__version__!r}, {release.__author__!r}",
    "ansible.module_utils": "",
    "ansible.modules": "",
}
# Ansible's wrapper acts on these.
WRAPPER_SETTINGS = (
    "PYTHON_MODULE_RLIMIT_NOFILE",
    *(f"_ANSIBALLZ_{tool}_CONFIG" for tool in ("COVERAGE", "DEBUGGER", "PYDEVD", "DEBUGPY")),
)


def name_of(file: str) -> str:
    return ".".join(pathlib.Path(file).relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def shared_files() -> list[str]:
    return sorted(map(str, pathlib.Path(module_utils.__path__[0]).rglob("*.py")))


def package_files() -> list[str]:
    return [str(ROOT.joinpath(*name.split("."), "__init__.py")) for name in PACKAGES]


def source(file: str) -> bytes:
    own = PACKAGES.get(name_of(file))
    return pathlib.Path(file).read_bytes() if own is None else own.encode()


def code(file: str) -> Any:
    """From the bytecode on disk, where there is any."""
    if (name := name_of(file)) in PACKAGES:
        return compile(PACKAGES[name], file, "exec")
    return importlib.machinery.SourceFileLoader(name, file).get_code(name)


@functools.cache
def _is_plain(file: str) -> bool:
    """It is in Python, and says nothing of how it is to be sent."""
    text = source(file)
    is_python = module_common.NEW_STYLE_PYTHON_MODULE_RE.search(text) and not text.startswith(b"#!")
    return bool(is_python) and b"\nMETADATA" not in text and module_common.REPLACER not in text


@functools.cache
def _replaces_ansibles(folder: str) -> bool:
    own, stock = (
        {name.removesuffix(".py") for name in os.listdir(one)} for one in (folder, *module_utils.__path__)
    )
    return folder not in module_utils.__path__ and bool(own & stock - {"__init__", "__pycache__"})


@functools.cache
def _wrapper_settings() -> list[str]:
    return [name for name in WRAPPER_SETTINGS if constants.config.get_configuration_definition(name)]


def can_go_by_name(asked: dict[str, Any]) -> bool:
    """`asked` are the keywords that a handler of `BUILD` gets. A traceback would lack its lines of source."""
    folders = filter(os.path.isdir, module_utils_loader._get_paths(subdirs=False))
    settings = (
        constants.config.get_config_value(one, variables=asked["task_vars"]) for one in _wrapper_settings()
    )
    is_special = (
        asked["async_timeout"] or asked["module_args"].get("_ansible_tracebacks_for") or any(settings)
    )
    return _is_plain(asked["module_path"]) and not is_special and not any(map(_replaces_ansibles, folders))


def by_name(asked: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """What Ansible takes for the built module, and the further arguments for its loader on the host."""
    shebang, _ = module_common._get_shebang("/usr/bin/python", asked["task_vars"], asked["templar"])
    encoder = module_common.get_module_encoder("legacy", module_common.Direction.CONTROLLER_TO_MODULE)
    arguments, more = json.dumps({"ANSIBLE_MODULE_ARGS": asked["module_args"]}, cls=encoder), {}
    if hasattr(module_common, "_secrets"):
        more["secrets"] = sorted(module_common._secrets._secret_masker.secrets_in_json(arguments))
    fields = {"module_style": "new", "shebang": shebang, "serialization_profile": "legacy"}
    return module_common._BuiltModule(b_module_data=arguments.encode(), **fields), more


def arguments(sent: bytes) -> dict[str, Any]:
    return dict(json.loads(sent)["ANSIBLE_MODULE_ARGS"])


def as_sent(plain: dict[str, Any]) -> bytes:
    return json.dumps({"ANSIBLE_MODULE_ARGS": plain}).encode()


def loader_arguments() -> set[str]:
    run = importlib.import_module("ansible.module_utils._internal._ansiballz._loader").run_module
    return set(run.__code__.co_varnames[: run.__code__.co_kwonlyargcount]) - set(run.__kwdefaults__)


BUILD = Seam("ansible.plugins.action:modify_module")
