"""Turns a task's connection into the view. While it is so, no command of the task's can reach the host."""

import contextlib
import dataclasses
import shlex
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError

from .. import given
from ..seams import connection as connections
from ..seams import module, task_run
from ..seams.action import Action
from ..seams.connection import Command, Connection
from ..seams.seam import REACH, Function, Patch
from . import installs
from .views import View

PATCH = Patch(
    "rehearsal",
    REACH,
    "Sends the tasks of a rehearsal into the host's view, and holds all others to check mode",
    lambda: given.orders.rehearsal,
)
CHUNK_BYTES = 3 << 20
PROBE = ": playgate-probe"


@dataclasses.dataclass
class Route:
    view: View
    online: bool = False
    # How closely the view is to watch the commands, and for how long.
    watch: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The view's keeper is root, and starts the next command as this user itself.
    user: str | None = None
    is_taken: bool = False

    @contextlib.contextmanager
    def taken_by(self, action: Action) -> Iterator[None]:
        task_run.scope().keep(self).is_taken = True
        try:
            if action.shell(PROBE, sudoable=False)["stdout"] != PROBE:
                PATCH.stop("a task's commands would not have gone into the view")
            yield
        finally:
            self.is_taken = False


def _taken() -> Route | None:
    route = task_run.scope().find(Route)
    return route if route and route.is_taken else None


@PATCH.around(module.RUN_MODULE)
def by_the_view(execute: Function, call: module.ModuleCall) -> Any:
    if not (route := _taken()):
        return execute(call)

    def run(online: bool, args: dict[str, Any], name: str = call.name) -> Any:
        route.online = online
        return execute(dataclasses.replace(call, name=name, args=args))

    result = installs.in_steps(route.view, call, run)
    return execute(call) if result is None else result


@PATCH.around(module.SHELL_COMMAND)
def without_become(execute: Function, action: Action, sudoable: bool) -> Any:
    if not (route := _taken()):
        return execute(action, sudoable)
    become = action.connection.become
    route.user = str(become.get_option("become_user") or "root") if become and sudoable else None
    return execute(action, False)


@PATCH.around(connections.EXEC_COMMAND)
def run_in_the_view(stock: Function, connection: Connection, command: Command) -> Any:
    if not (route := _taken()):
        return stock(connection, command)
    if PROBE in command.text:
        return 0, PROBE.encode(), b""
    user, route.user = route.user, None
    data = command.data.encode() if isinstance(command.data, str) else command.data or b""
    return route.view.run(command.text, data, user=user, online=route.online, **route.watch)


@PATCH.around(connections.PUT_FILE)
def put_in_the_view(stock: Function, connection: Connection, in_path: str, out_path: str) -> Any:
    if not (route := _taken()):
        return stock(connection, in_path, out_path)
    with open(in_path, "rb") as source:
        redirect = ">"
        while (chunk := source.read(CHUNK_BYTES)) or redirect == ">":
            code, _, error = route.view.run(f"cat {redirect}{shlex.quote(str(out_path))}", chunk)
            if code:
                raise AnsibleError(f"failed to transfer file to {out_path}: {error.decode(errors='replace')}")
            redirect = ">>"
    return None


@PATCH.around(connections.FETCH_FILE)
def never_from_the_view(stock: Function, connection: Connection, in_path: str, out_path: str) -> Any:
    if _taken():
        raise AnsibleError("A rehearsal fetches no file from its view.")
    return stock(connection, in_path, out_path)
