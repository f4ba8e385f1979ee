"""Finds or starts the resident for a login, a way to `become` and a Python. A task holds it to its end."""

import copy
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleError

from .. import notes
from ..host_keys import ssh
from . import login, masters, session_pool, sessions
from .commands import Command
from .resident import Declined, Resident

# By a resident's key, or by a connection's identity for all of its residents.
REFUSALS = "refusals"
# By a connection's identity: the Pythons that have worked there.
PYTHONS = "pythons"
STOCK_PERSISTENCE = 60
UNSHARED = "the project's SSH settings share no connection"

_held: dict[str, Resident] = {}


def refusal(name: str) -> str:
    return "".join(notes.read(REFUSALS, name)[:1])


def refuse(name: str, why: str) -> Declined:
    notes.add(REFUSALS, name, [why])
    return Declined(why)


def release_all() -> None:
    while _held:
        _held.popitem()[1].release()


def get(action: Any, identity: str, command: Command, become: Any, log_in: Callable[[], None]) -> Resident:
    """`log_in` runs a command in the stock way, with all of its passwords, retries and messages."""
    becoming = sorted(become.get_options().items()) if become else None
    key = notes.key(identity, command.start, action._play_context.executable, becoming)
    held = _held.pop(key, None)
    if held and not held.is_current():
        held.retire()
        held = None
    resident = held or _from_the_shelf(key)
    if resident is None:
        if why := refusal(identity) or refusal(key):
            raise Declined(why)
        if not masters.socket(identity):
            log_in()
        if not masters.socket(identity):
            raise refuse(identity, UNSHARED)
        resident = _start(action, identity, key, command, become)
    _held[key] = resident
    return resident


def _from_the_shelf(key: str) -> Resident | None:
    while session := sessions.take(key):
        if (resident := Resident(session)).is_current():
            return resident
        resident.close()
    return None


def _start(action: Any, identity: str, key: str, command: Command, become: Any) -> Resident:
    try:
        # A copy, since Ansible has already built its own command, and would wait for that one's marker.
        line, greeting = login.start(
            action, command.start, copy.copy(become), "resident", {"program": command.program}
        )
    except login.WrongPassword:
        raise AnsibleError(f"Incorrect {become.name} password") from None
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
    notes.add(PYTHONS, identity, [[command.python, command.program]])
    connection, state = action._connection, {"magic": greeting["magic"], "modules": [], "files": []}
    persist, stop = masters.persistence(connection), masters.stop_command(connection, stamp[0])
    expiry = (min(persist, STOCK_PERSISTENCE), stop if persist <= STOCK_PERSISTENCE else [])
    return Resident(sessions.Session(key, line, stamp, expiry, state))


def for_files(action: Any, log_in: Callable[[], None]) -> Resident:
    """The login's own, with the first Python that a module had."""
    identity = ssh.identity(action._connection)
    if not (known := notes.read(PYTHONS, identity)):
        raise Declined("no module has run yet")
    python, program = known[0]
    return get(action, identity, Command(python, python, program), None, log_in)
