"""Takes wasted work off Ansible's controller. Nothing here changes what a task does."""

import time
import types

from ansible.plugins import strategy


def poll_every(seconds: float) -> None:
    """While it waits for a worker, the controller wakes up to 10,000 times a second."""
    patient = types.SimpleNamespace(**vars(time))
    patient.sleep = lambda asked: time.sleep(max(asked, seconds))
    strategy.time = patient


def warm_workers() -> None:
    pass
