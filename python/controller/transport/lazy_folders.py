"""In a plan, a temporary folder is only made once something needs it.

The first on a host is made all the same, so that a plan fails where none can be made.
"""

import dataclasses
import posixpath
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from .. import notes, results
from ..seams import connection as connections
from ..seams import module, shell_commands, task_run, worker
from ..seams.connection import Command, Connection, HostKind
from ..seams.protocols import Output, Task
from ..seams.seam import TUNING, Function, Patch
from . import routes

PATCH = Patch(
    "lazy_folders", TUNING, "In a plan, makes a temporary folder only once it is needed", routes.PATCH.wanted
)
# They never use the folder that `copy` and `template` make for them.
FOLDERLESS = ("stat.py", "file.py", "slurp.py")
TOPIC = "answered"
# Each task that could have changed a host, or waited for that. What was learnt before it no longer holds.
_changes: list[Task] = []


@dataclasses.dataclass
class Owed:
    """Of one connection."""

    folder: bytes = b""
    make: Function | None = None
    is_spared: bool = False


def changes() -> int:
    return len(_changes)


@PATCH.around(worker.QUEUE_TASK)
def noting_changes(queue: Function, strategy: Any, host: Any, task: Task, *args: Any, **kwargs: Any) -> Any:
    if (results.may_act(task) or results.action(task) == "pause") and _changes[-1:] != [task]:
        _changes.append(task)
    return queue(strategy, host, task, *args, **kwargs)


@PATCH.around(module.RUN_MODULE)
def unless_it_needs_none(execute: Function, call: module.ModuleCall) -> Any:
    owed = call.action.connection.state(Owed)
    if owed.make and call.action.is_pipelined:
        file = call.action.module_file(call.name)
        owed.is_spared = module.is_builtin(file) and posixpath.basename(file) in FOLDERLESS
    try:
        return execute(call)
    finally:
        owed.is_spared = False


@PATCH.around(connections.EXEC_COMMAND)
def put_off(send: Function, connection: Connection, command: Command) -> Any:
    owed, run = connection.state(Owed), task_run.current()
    is_plain = run and connection.kind == HostKind.STOCK_SSH and not (command.data or command.sudoable)
    verb, words = (is_plain and shell_commands.recognise(command.written or "")) or ("", [])
    if verb == "remove_folder" and owed.make and words[0] == owed.folder:
        owed.make = None
        return 0, b"", b""
    if verb not in ("home", "make_folder") or owed.make or not run or results.may_act(run.task):
        _make(connection)
        return send(connection, command)
    about = words[0] if verb == "home" else posixpath.dirname(words[0])
    key = notes.key(connection.identity, changes(), verb, about)
    if not (known := notes.read(TOPIC, key)):
        said: Output = send(connection, command)
        notes.add(
            TOPIC, key, [said[1].decode("latin-1")] * (said[0] == 0 and (verb == "home" or about in said[1]))
        )
        return said
    if verb == "home":
        return 0, known[0].encode("latin-1"), b""
    owed.folder, owed.make = words[0], lambda: send(connection, command)
    return 0, b"%s=%s\n" % (words[1], words[0]), b""


@PATCH.around(connections.PUT_FILE, connections.FETCH_FILE)
def after_its_folder(transfer: Function, connection: Connection, *args: Any, **kwargs: Any) -> Any:
    _make(connection)
    return transfer(connection, *args, **kwargs)


def _make(connection: Connection) -> None:
    owed = connection.state(Owed)
    if owed.make and not owed.is_spared:
        make, owed.make = owed.make, None
        code, _, said = make()
        if code:
            raise AnsibleConnectionFailure(
                f"Failed to create temporary directory: {said.decode(errors='replace')}"
            )
