"""JSON lines to playgate, over a FIFO that the controller and its workers share."""

import fcntl
import json
import os
from typing import Any

_path = ""


def connect(path: str) -> None:
    global _path
    _path = path


def emit(event: str, **fields: Any) -> None:
    line = json.dumps({event: fields}, ensure_ascii=False, default=str)
    # The leading newline ends whatever a killed worker left half written.
    data = f"\n{line}\n".encode(errors="replace")
    # Opened each time, because flock only excludes other opens, and workers are forks.
    with open(os.open(_path, os.O_WRONLY | os.O_NONBLOCK), "wb") as fifo:
        os.set_blocking(fifo.fileno(), True)
        fcntl.flock(fifo, fcntl.LOCK_EX)
        try:
            fifo.write(data)
            fifo.flush()
        finally:
            fcntl.flock(fifo, fcntl.LOCK_UN)
