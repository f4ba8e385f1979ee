"""Tries to log in until it can. Unlike `wait_for_connection`, it needs no Python on the host."""

import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

# Waiting does not cure it. A refused key may be cured, by a machine that is still setting up its users.
HOPELESS = "Host key verification failed"


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        seconds = int(self._task.args["seconds"])
        deadline, pause = time.monotonic() + seconds, 0.25
        while True:
            try:
                answer = self._low_level_execute_command("echo ready", sudoable=False)
                if "ready" in answer["stdout"]:
                    return {"changed": False}
                said = answer["stderr"] or answer["stdout"]
            except AnsibleConnectionFailure as failure:
                said = str(failure)
            if HOPELESS in said:
                return {"unreachable": True, "msg": said}
            if time.monotonic() >= deadline:
                return {"unreachable": True, "msg": f"No login within {seconds} s. {said}"}
            time.sleep(pause)
            pause = min(pause * 2, 3)
