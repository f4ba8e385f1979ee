"""Finds or starts the resident for a login, a way to `become` and a Python. A task holds it to its end."""

import copy

from ansible.errors import AnsibleError

from .. import notes
from ..seams import task_run
from ..seams.connection import Connection
from ..seams.protocols import Become
from . import login, masters, session_pool, sessions
from .interpreters import Interpreter
from .resident import Declined, Resident

# By a resident's key, or by a connection's identity for all of its residents.
REFUSALS = "refusals"
# By a connection's identity: the Pythons that have worked there.
PYTHONS = "pythons"
STOCK_PERSISTENCE = 60
UNSHARED = "the project's SSH settings share no connection"


class Held(dict[str, Resident]):
    """By their keys, those that a task has taken from the pool."""


def refusal(name: str) -> str:
    return "".join(notes.read(REFUSALS, name)[:1])


def refuse(name: str, why: str) -> Declined:
    notes.add(REFUSALS, name, [why])
    return Declined(why)


def release_all() -> None:
    held = task_run.scope().state(Held)
    while held:
        held.popitem()[1].release()


def leave_to_a_fork() -> None:
    for resident in task_run.scope().state(Held).values():
        resident.close()


def get(connection: Connection, interpreter: Interpreter, become: Become | None) -> Resident:
    identity, held = connection.identity, task_run.scope().state(Held)
    becoming = sorted(become.get_options().items()) if become else None
    key = notes.key(identity, interpreter.start, connection.shell_program, becoming)
    resident = held.pop(key, None)
    if resident and not resident.is_current():
        resident.retire()
        resident = None
    resident = resident or _from_the_pool(key)
    if resident is None:
        if why := refusal(identity) or refusal(key):
            raise Declined(why)
        if not masters.socket(identity):
            connection.log_in()
        if not masters.socket(identity):
            raise refuse(identity, UNSHARED)
        resident = _start(connection, identity, key, interpreter, become)
    held[key] = resident
    return resident


def _from_the_pool(key: str) -> Resident | None:
    while session := sessions.take(key):
        if (resident := Resident(session)).is_current():
            return resident
        resident.close()
    return None


def _start(
    connection: Connection, identity: str, key: str, interpreter: Interpreter, become: Become | None
) -> Resident:
    try:
        # A copy, since Ansible has already built its own command, and waits for that one's word of success.
        line, greeting = login.start(
            connection, interpreter.start, copy.copy(become), "resident", {"program": interpreter.program}
        )
    except login.WrongPassword:
        raise AnsibleError(f"Incorrect {become and become.name} password") from None
    except login.Refused as why:
        raise refuse(key, str(why)) from None
    except (login.NotStarted, OSError) as why:
        # In silence, it was the connection that failed, which may mend. A host's words could hold secrets.
        if not str(why) or isinstance(why, OSError):
            raise Declined("its SSH session did not open") from None
        raise refuse(key, "its Python is missing, or sudo would not start it") from None
    if not (stamp := session_pool.stamp(masters.socket(identity))):
        line.close()
        raise Declined(UNSHARED)
    notes.add(PYTHONS, identity, [[interpreter.python, interpreter.program]])
    persist, stop = masters.persistence(connection), masters.stop_command(connection, stamp[0])
    expiry = (min(persist, STOCK_PERSISTENCE), stop if persist <= STOCK_PERSISTENCE else [])
    return Resident(
        sessions.Session(key, line, stamp, expiry, {"magic": greeting["magic"], "modules": [], "files": []})
    )


def for_files(connection: Connection) -> Resident:
    """The login's own, with the first Python that a module had."""
    if not (known := notes.read(PYTHONS, connection.identity)):
        raise Declined("no module has run yet")
    python, program = known[0]
    return get(connection, Interpreter(python, python, program), None)
