"""When to give up on a command. In a view, what it waits for may never come."""

from __future__ import annotations

import time

from .levels import REFUSED
from .walls import Witness

# In seconds: in all, with nothing written and no work done, and with a refusal in each.
LONGEST, IDLE, KNOCKING = 3600, 60, 20
# For the start of the module, which Ansible's `async` does not count.
MARGIN = 5


class Deadline:
    def __init__(self, witness: Witness, seconds: int | None) -> None:
        self.witness, self.looked, self.idle, self.knocking = witness, time.monotonic(), 0, 0
        self.latest = self.looked + (seconds + MARGIN if seconds else LONGEST)

    def has_passed(self) -> bool:
        if time.monotonic() < self.looked + 1:
            return False
        self.looked = time.monotonic()
        was_refused, has_got_on = self.witness.take_stock()
        # A download is quiet, and has time-outs of its own.
        self.idle = 0 if has_got_on or self.witness.online else self.idle + 1
        self.knocking += was_refused and not has_got_on
        if self.looked < self.latest and self.idle < IDLE and self.knocking < KNOCKING:
            return False
        self.witness.met = REFUSED
        return True
