"""Tells a request's change from old drift where the two look alike. None of this is published."""

import hashlib
import os
import re
from typing import Any

from ..seams import tasks
from ..seams.protocols import Task

# The base's plan is made a little later. `src/results/origin.rs` has the same.
TIME = re.compile(r"\d\d:\d\d(:\d\d([.,]\d+)?)?|\d{8}T\d{6,}|\b1\d{9}\b")


def of(task: Task) -> dict[str, Any]:
    asked = TIME.sub("", str(sorted(task.args.items(), key=str)).replace(os.getcwd(), ""))
    return {
        "asked": hashlib.sha256(asked.encode(errors="replace")).hexdigest()[:16],
        "notifies": tasks.notified(task),
        "answers_to": sorted(tasks.answers_to(task)),
    }
