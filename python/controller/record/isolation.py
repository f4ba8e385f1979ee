"""Keeps a replay to this process. Python reports each attempt to leave it, whichever plugin makes it."""

import site
import socket
import sys
import tempfile
import traceback
from typing import Any

from ..seams import connection, module, task_run, templating, trial
from ..seams.seam import Function, expect
from . import stand_ins
from .patches import REPLAY, STAND_INS

PROCESSES = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "pty.spawn"}
NAMES = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
SENDING = {"socket.connect", "socket.sendto", "socket.sendmsg"}
WATCHED = PROCESSES | NAMES | SENDING
LIBRARIES = (*site.getsitepackages(), site.getusersitepackages())
UNSEEDED = {"random", "shuffle"}

# One entry for each attempt of this process.
refusals: list[str] = []


def _refuse(event: str, args: tuple[Any, ...]) -> None:
    if event not in WATCHED or (event in SENDING and _is_ansibles_own(*args[:2])):
        return
    if not (event in PROCESSES and _is_importing_a_library()):
        refusals.append(event)
        raise PermissionError("a plan from the record opens no connection and starts no program")


def _is_importing_a_library() -> bool:
    """Some ask a program for its version as they load, as GitPython does."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")
    names = next((frame.f_globals for frame in frames), {})
    is_installed = str(names.get("__file__")).startswith(LIBRARIES)
    return is_installed and not names["__name__"].startswith(("ansible", "__main__"))


def _is_ansibles_own(own: socket.socket, address: Any) -> bool:
    """From 2.21 on, its workers call the controller over a socket of Python's `multiprocessing`."""
    ours = (f"{tempfile.gettempdir()}/pymp-", "/tmp/pymp-", "\0listener-")
    return own.family == socket.AF_UNIX and (address is None or str(address).startswith(ours))


@STAND_INS.sets_up
def close_the_doors() -> None:
    templating.FILTER.wraps_all = True
    sys.addaudithook(_refuse)


@STAND_INS.around(templating.FILTER)
def also_for_a_stand_in(apply: Function, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """What a filter makes of a stand-in, or cannot make without the network, is another stand-in."""
    if name in UNSEEDED and len(args) < 5:
        kwargs.setdefault("seed", "the same in each stage")
    # Jinja may pass its context first.
    text = next((one for one in args[:2] if isinstance(one, str) or not hasattr(one, "__dict__")), None)
    found = stand_ins.PATTERN.search(text) if isinstance(text, str) else None
    is_salted, before = name == "password_hash" and len(args) < 3 and "salt" not in kwargs, len(refusals)
    try:
        made = None if name == "password_hash" and (found or is_salted) else apply(name, *args, **kwargs)
    except Exception:
        if not found and len(refusals) == before:
            raise
        made = None
    is_lost = made is None or (isinstance(made, str) and not stand_ins.PATTERN.search(made))
    if is_lost and (found or is_salted or len(refusals) > before):
        given = [one for one in args if isinstance(one, str | int)]
        return stand_ins.word(found[1].lower() if found else stand_ins.mark(name), name, given, kwargs)
    return made


@REPLAY.around(task_run.CONNECT)
def by_a_plugin_that_waits(connect: Function, executor: Any, variables: Any, templar: Any, name: str) -> Any:
    """Some connection plugins log in as soon as they are made. These two do not."""
    return connect(executor, variables, templar, name if name in ("local", "ssh") else "ssh")


@REPLAY.around(connection.RESET)
def with_nothing_to_end(*_: Any) -> None:
    pass


@REPLAY.around(module.SHELL_COMMAND)
def with_no_shell(*_: Any) -> dict[str, Any]:
    """`copy` asks for a home and a temporary folder, and then uses neither."""
    return {"rc": 0, "stdout": "~", "stdout_lines": ["~"], "stderr": "", "stderr_lines": []}


@REPLAY.proves
def a_command_goes_nowhere() -> None:
    expect(not trial.run("raw", "true", by="ssh").commands, "a task's command would have gone to its host")
