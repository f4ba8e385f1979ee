"""Writes down each task and path that bare Ansible says it changes, as lines of JSON."""

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "changes"

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        self.name = task.get_name()

    v2_playbook_on_handler_task_start = v2_playbook_on_task_start

    def v2_runner_on_ok(self, result: Any) -> None:
        data = result.result
        if not data.get("changed") or "FIDELITY_CHANGES" not in os.environ:
            return
        diffs = data.get("diff") if isinstance(data.get("diff"), list) else [data.get("diff")]
        sources = [
            data,
            data.get("invocation", {}).get("module_args", {}),
            *filter(None, diffs),
            result.task.args,
        ]
        named = (str(source.get(key)) for source in sources for key in ("dest", "path", "before_header"))
        path = next(
            (name.split(" (")[0] for name in named if name.startswith("/") and "{{" not in name), None
        )
        path = None if "censored" in data else path
        with open(os.environ["FIDELITY_CHANGES"], "a") as file:
            print(json.dumps({"task": self.name, "path": path}), file=file)

    v2_runner_item_on_ok = v2_runner_on_ok
