"""Has Ansible run every task in its main process, where it would fork a worker for each."""

import copy
import io
import sys

from ansible.executor.process.worker import WorkerProcess
from ansible.utils.display import Display


def start(worker):
    streams = sys.stdout, sys.stderr
    sys.stdout, sys.stderr, worker._new_stdin = io.StringIO(), io.StringIO(), io.StringIO()
    # Ansible's worker empties its host when it has finished.
    host = worker._host
    kept = copy.copy(host.vars), list(host.groups)
    try:
        worker.run()
    finally:
        sys.stdout, sys.stderr = streams
        host.vars, host.groups = kept


WorkerProcess.start = start
WorkerProcess._detach = lambda _: None
set_queue = Display.set_queue
# Only a fork may print through the queue.
Display.set_queue = lambda screen, queue: type(queue).__name__ == "FinalQueue" or set_queue(screen, queue)
