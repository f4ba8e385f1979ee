import os

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        found = os.environ.get("LITTER"), os.umask(0o77), task_vars["queue"][:]
        os.environ["LITTER"] = "left"
        os.chdir("/")
        task_vars["queue"].append("litter")
        return {"found": list(found)}
