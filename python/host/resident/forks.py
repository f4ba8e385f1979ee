"""Runs a module's wrapper in a fork, as `python` would run it from its input."""

import atexit
import gc
import os
import random
import select
import signal
import sys
import tempfile
import time
import traceback
import types
from typing import Any, NoReturn

# The name under which the wrapper finds its zip.
ZIP = "_playgate_zip"
# For a program that a task has just left behind to get as far as `nohup` or `setsid`.
NOHUP_SECONDS = 0.3


def exit_code(status: int) -> int:
    """As a shell gives it."""
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


class Fork:
    """In the child, `pid` is 0, and the standard streams are those of a new session."""

    def __init__(self) -> None:
        pipes = [os.pipe() for _ in range(3)]
        self.pid = os.fork()
        if not self.pid:
            os.setsid()
            for stream, end in enumerate([pipes[0][0], pipes[1][1], pipes[2][1]]):
                os.dup2(end, stream)
        self.outputs = [pipes[1][0], pipes[2][0]] if self.pid else []
        for end in [end for pipe in pipes for end in pipe if end not in self.outputs]:
            os.close(end)

    def finish(self, controller: int, on_terminal: bool) -> tuple[int, list[bytes]]:
        """The exit code, and what was written to each output.

        Without pipelining, Ansible gives a module a terminal. The task then ends when the module does,
        and what is left of it is hung up on, as when the controller goes.
        """
        said: dict[int, list[bytes]] = {end: [] for end in self.outputs}
        still_open, status = list(self.outputs), None
        while still_open:
            # The controller never speaks during a module, so anything to read is its end.
            ready = select.select(
                still_open + [controller] * on_terminal, [], [], 0.1 if status is None else 0
            )[0]
            if controller in ready:
                self._signal(signal.SIGHUP)
                raise EOFError
            for end in ready:
                said[end].append(os.read(end, 65536))
                if not said[end][-1]:
                    still_open.remove(end)
            if status is not None and not ready:
                break
            if on_terminal and status is None and not ready:
                pid, ended = os.waitpid(self.pid, os.WNOHANG)
                status = ended if pid else None
        status = os.waitpid(self.pid, 0)[1] if status is None else status
        for end in self.outputs:
            os.close(end)
        # sudo takes its own terminal back first, so that nothing is hung up on.
        if on_terminal and "SUDO_USER" not in os.environ and self._signal(0):
            time.sleep(NOHUP_SECONDS)
            self._signal(signal.SIGHUP)
        return exit_code(status), [b"".join(said[end]) for end in self.outputs]

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except OSError:
            return False
        return True


def renew(folder: str, environment: list[bytes]) -> None:
    """Gives this fork what a new Python has of its own."""
    variables: Any = getattr(os, "environb", os.environ)
    for assignment in environment:
        name, _, value = assignment.partition(b"=")
        variables[name] = value
    if os.access(folder, os.X_OK):
        os.chdir(folder)
    tempfile.tempdir, sys.argv = None, [""]
    # So that a module which is hung up on removes its files.
    signal.signal(signal.SIGHUP, lambda number, _: sys.exit(128 + number))
    random.seed()
    gc.enable()


def run(code: list[Any], zipped: bytes, is_tidy: bool) -> NoReturn:
    main = types.ModuleType("__main__")
    # Python 2 empties a module that nothing refers to.
    vars(main).update({"__file__": "<stdin>", ZIP: zipped, "_playgate_main": sys.modules["__main__"]})
    sys.modules["__main__"] = main

    def script() -> int:
        for part in code:
            is_compiled = isinstance(part, types.CodeType)
            eval(part if is_compiled else compile(part, "<stdin>", "exec", 0, True), vars(main))
        return 0

    end_with(script, is_tidy)


def end_with(work: Any, is_tidy: bool) -> NoReturn:
    """A tidy module needs nothing of the interpreter's own end, which takes as long as most modules do."""
    try:
        status = work()
    except SystemExit as end:
        status = end.code
    except BaseException:
        kind, error, trace = sys.exc_info()
        traceback.print_exception(kind, error, trace and trace.tb_next and trace.tb_next.tb_next)
        status = 1
    if is_tidy and isinstance(status, int):
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
