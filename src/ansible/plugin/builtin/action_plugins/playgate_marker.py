"""Runs the module for release markers, in a form that the oldest Python can read."""

import pathlib
import tempfile
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_loader
from playgate_plugin.transport import programs

from ansible import constants


class ActionModule(ActionBase):
    def run(self, tmp: Any = None, task_vars: Any = None) -> Any:
        folder = tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP)
        source = programs.untyped(programs.source("playgate_release", "module"))
        pathlib.Path(folder, "playgate_marker_module.py").write_text(f"{source}\n", "utf-8")
        module_loader.add_directory(folder)
        return self._execute_module("playgate_marker_module", task_vars=task_vars)
