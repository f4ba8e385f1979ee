"""Sends one of Ansible's own modules to the resident by name, with no scan of imports and no zip."""

import dataclasses
import functools
import marshal
import zlib
from collections.abc import Callable
from typing import Any

from .. import given, notes
from ..seams import builtin_modules, module, output, task_run, versions
from ..seams import connection as connections
from ..seams.connection import Command, Connection
from ..seams.module import ModuleCall, Script
from ..seams.protocols import Output
from ..seams.seam import TUNING, Function, Patch, expect
from . import ahead, routes
from .resident import MAGIC, Declined, Lost, Resident

PATCH = Patch(
    "by_name",
    TUNING,
    "Sends Ansible's own modules to the resident by name, where their imports stay loaded",
    # A view takes a module as the script that Ansible builds.
    lambda: routes.PATCH.wanted() and versions.IS_LAZY and not given.orders.rehearsal,
)
SHARED = ""
# By a connection's identity: the modules that need their zip there.
ZIPPED = "zipped"


@dataclasses.dataclass
class Naming:
    """Of the module that the task is building."""

    is_wanted: bool = False
    # Once it is built by name: the further arguments for Ansible's loader.
    more: dict[str, Any] | None = None


@functools.cache
def bundle(file: str, is_compiled: bool) -> bytes:
    """Of one module or, for `SHARED`, of all of `module_utils`. A file is unpacked when it is imported."""

    def entry(path: str) -> tuple[str, bool, bytes]:
        data = marshal.dumps(builtin_modules.code(path)) if is_compiled else builtin_modules.source(path)
        return path, is_compiled, zlib.compress(data, 1)

    def pack() -> bytes:
        files = [file] if file else [*builtin_modules.shared_files(), *builtin_modules.package_files()]
        return marshal.dumps({builtin_modules.name_of(path): entry(path) for path in files}, 2)

    return notes.made_once(notes.key("bundle", file, is_compiled), pack)


@PATCH.around(module.RUN_MODULE)
def or_with_its_zip(execute: Function, call: ModuleCall) -> Any:
    if call.send is None:
        return execute(call)
    scope, connection, send = task_run.scope(), call.action.connection, call.send
    naming = scope.keep(Naming(call.name not in notes.read(ZIPPED, connection.identity)))

    def either_way(script: Script, command: Command, stock: Callable[[], Output]) -> Output:
        if naming.more is None:
            return send(script, command, stock)
        return routes.run(connection, script, command, functools.partial(call_on, script, naming.more))

    try:
        return execute(dataclasses.replace(call, send=either_way))
    except Declined:
        notes.add(ZIPPED, connection.identity, [call.name])
        scope.keep(Naming())
        return execute(call)
    except Lost:
        scope.keep(Naming())
        return routes.again(connection, lambda: execute(dataclasses.replace(call, send=None)))
    finally:
        scope.keep(Naming())


def call_on(
    script: Script, more: dict[str, Any], resident: Resident, environment: list[bytes], on_terminal: bool
) -> Output:
    call, setting = (script.module_file, script.source), (resident.session.key, environment, more)
    if said := ahead.answer(call, setting):
        output.screen().vvv(f"ASKED AHEAD: {builtin_modules.name_of(script.module_file)}")
        return said
    calls = [call, *ahead.after(call)]
    is_compiled, sent = bool(MAGIC) and resident.state["magic"] == MAGIC, resident.state["modules"]
    new = [file for file in dict.fromkeys([SHARED, *(file for file, _ in calls)]) if file not in sent]
    bundles, requests = [bundle(file, is_compiled) for file in new], []
    for file, arguments in calls:
        fields = {
            "do": "call",
            "module": builtin_modules.name_of(file),
            "more": more,
            "bundles": len(bundles),
        }
        # A host that watches for a hang-up would take the next request for one.
        fields["on_terminal"] = on_terminal and len(calls) == 1
        requests.append((fields, [*bundles, arguments, *environment]))
        bundles = []
    first, *rest = resident.ask_all(requests)
    sent += new
    answers = ((one, reply, said) for one, (reply, said) in zip(calls[1:], rest, strict=True))
    ahead.keep(
        [(one, (0, said[0], said[1])) for one, reply, said in answers if reply.get("code") == 0], setting
    )
    return first[0]["code"], first[1][0], first[1][1]


@PATCH.around(builtin_modules.BUILD)
def only_its_arguments(build: Function, **asked: Any) -> Any:
    naming = task_run.scope().state(Naming)
    naming.more = None
    if naming.is_wanted and module.is_builtin(asked["module_path"]) and builtin_modules.can_go_by_name(asked):
        try:
            built, naming.more = builtin_modules.by_name(asked)
        except TypeError:  # Ansible has its own words for arguments that it cannot send.
            return build(**asked)
        return built
    return build(**asked)


@PATCH.around(connections.EXEC_COMMAND)
def never_to_a_python(send: Function, connection: Connection, command: Command) -> Any:
    if command.data and not command.send and task_run.scope().state(Naming).more is not None:
        raise Declined
    return send(connection, command)


@PATCH.proves
def the_loader_takes_what_is_sent() -> None:
    known = {"json_params", "profile", "module_fqn", "modlib_path", "extensions"}
    taken = builtin_modules.loader_arguments() - {"secrets"}
    expect(taken == known, "the loader of modules takes other arguments")
