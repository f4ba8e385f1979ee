"""Where plugins come from."""

import glob
import os
import sys
from typing import Any

import jinja2
from ansible.plugins.loader import connection_loader, lookup_loader

from ansible import plugins

from .seam import Seam

STOCK = (os.path.dirname(plugins.__path__[0]) + os.sep, jinja2.__path__[0] + os.sep)


def file_of(plugin: Any) -> str:
    return str(getattr(plugin, "_original_path", None) or sys.modules[type(plugin).__module__].__file__)


def file_of_a_lookup(name: str) -> str | None:
    """Found without importing it."""
    found: str | None = lookup_loader.find_plugin(name)
    return found


def connection_files() -> list[str]:
    files = (file for folder in connection_loader._get_paths() for file in glob.glob("*.py", root_dir=folder))
    return sorted(set(files) - {"__init__.py"})


def is_stock(file: str) -> bool:
    return file.startswith(STOCK)


def modules_in(loader: Any, folder: str) -> list[str]:
    """The names under which Ansible imports the plugins of a folder, which may be those of its own."""
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return [f"{loader.package}.{file.removesuffix('.py')}" for file in files if file != "__init__.py"]


def folders(loader: Any) -> list[str]:
    """Those that playbooks and roles have added."""
    return list(loader._extra_dirs)


# A handler gets the loader first.
ADD_FOLDER = Seam("ansible.plugins.loader:PluginLoader.add_directory")
IMPORT = Seam("ansible.plugins.loader:PluginLoader._load_module_source")
LIST_CONNECTIONS = Seam("ansible.plugins.loader:connection_loader.all")
