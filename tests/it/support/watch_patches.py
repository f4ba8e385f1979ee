"""Watches a real run. It appends the handlers that Ansible called, and what was patched, to `../watched`."""

import atexit
import json
import os
import sys
import threading
import types

WATCHED, MAIN, seen = os.path.abspath("../watched"), os.getpid(), set()


def note(kind, names):
    with open(WATCHED, "a") as file:
        file.write("".join(json.dumps([kind, name]) + "\n" for name in names))


def name_of(code):
    return f"{code.co_filename.rpartition('/controller/')[2]}:{code.co_name}"


def on_call(frame, *_):
    code = frame.f_code
    if code not in seen:
        is_ours = "/playgate/controller/" in code.co_filename
        # What a proof calls does not count.
        if is_ours and getattr(sys.modules.get("playgate.controller.channel"), "_diversions", True):
            return
        seen.add(code)
        if is_ours:
            note("called", [name_of(code)])


def is_ours(value):
    if isinstance(value, types.SimpleNamespace):
        return any(map(is_ours, vars(value).values()))
    for part in ("__func__", "fget", "func"):
        value = getattr(value, part, value) if type(value).__module__ in ("builtins", "functools") else value
    return isinstance(value, types.FunctionType) and "/playgate/controller/" in value.__code__.co_filename


def owners():
    """Every module that is not playgate's, with its classes and Ansible's single objects."""
    for name, module in list(sys.modules.items()):
        # Mitogen keeps the function of Ansible's that it wraps in its turn.
        if (
            "playgate" not in name
            and name != "ansible_mitogen.strategy"
            and isinstance(module, types.ModuleType)
        ):
            yield module
            for value in list(vars(module).values()):
                kind = value if isinstance(value, type) else type(value)
                if kind.__module__ == name and hasattr(value, "__dict__"):
                    yield value


@atexit.register
def at_the_end():
    sys.settrace(None)
    if os.getpid() == MAIN and (registry := sys.modules.get("playgate.controller.registry")):
        libraries = sys.modules["playgate.controller.seams.clients"]
        # scripts/conformance has the other SSH clients.
        elsewhere = (*libraries.LIBRARIES, libraries.START_HELPER)
        if not hasattr(sys.modules["ansible.plugins.connection.ssh"].Connection, "_is_tty_requested"):
            elsewhere += (sys.modules["playgate.controller.seams.connection"].WANTS_A_TERMINAL,)
        seams = sys.modules["playgate.controller.seams.seam"].Seam.every
        elsewhere += tuple(one for one in seams if one.is_optional and not (one._own or one.needs))
        handlers = (one for patch in registry.PATCHES if patch.wanted() for one in patch.handlers)
        note("handler", [name_of(handler.__code__) for seam, handler in handlers if seam not in elsewhere])
        wrapped = {(id(seam._own[0]), seam.name) for seam in seams if seam._own}
        for owner in owners():
            for name in (name for name, value in list(vars(owner).items()) if is_ours(value)):
                note("wrapped" if (id(owner), name) in wrapped else "stray", [f"{owner} {name}"])


sys.settrace(on_call)
threading.settrace(on_call)
