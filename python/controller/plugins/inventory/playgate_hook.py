"""Starts playgate's code inside Ansible.

Inventory plugins load before any vault file is read, which a callback does not. playgate names
this one as the only inventory plugin, so Ansible cannot run without it.
"""

import gc
import os
import sys

from ansible.plugins.inventory import BaseInventoryPlugin


class InventoryModule(BaseInventoryPlugin):
    NAME = "playgate_hook"

    def verify_file(self, path: str) -> bool:
        return False


# Popped, so that an Ansible started by a task is an ordinary one.
if job_file := os.environ.pop("PLAYGATE_JOB", None):
    # What Ansible has loaded is no garbage, and a search for some would go through all of it again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    sys.path.insert(0, root := os.path.normpath(f"{__file__}/../../../../.."))
    from playgate.controller.start import start

    sys.path.remove(root)
    # It has been started before its turn, which may never come.
    if os.environ.pop("PLAYGATE_EARLY", None) and not os.read(0, 1):
        sys.exit()
    start(job_file)
