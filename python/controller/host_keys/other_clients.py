"""Holds every other SSH client on the controller to playgate's host keys, and to the plan's login.

Tasks and lookups find playgate's wrapper before `ssh`, as `synchronize` does. The clients that are Python
libraries are told directly, in the helper process of a network connection too, which runs this file.
"""

import os
import runpy
import sys
from typing import Any

from .. import given, results
from ..seams import clients, module, templating, trial
from ..seams.action import Action
from ..seams.connection import HostKind
from ..seams.seam import HOST_KEYS, Function, Patch, expect
from .ssh import LOGIN

OPTIONS, OF_A_TASK = "PLAYGATE_SSH_OPTIONS", "PLAYGATE_SSH_OF_A_TASK"
ROOT = os.path.normpath(f"{__file__}/../../../..")
HELPER = f"import sys; sys.path.append({ROOT!r}); from {__name__} import run_helper; run_helper()"
PATCH = Patch(
    "other_clients",
    HOST_KEYS,
    "Holds tasks that start ssh, and SSH libraries, to the same host keys and login",
    lambda: _imposed("StrictHostKeyChecking") is not None,
)


def _imposed(name: str) -> str | None:
    """As for ssh, the first value holds."""
    pairs = (option.partition("=") for option in os.environ.get(OPTIONS, "").splitlines())
    return next((value for key, _, value in pairs if key == name), None)


def _with_the_wrapper(path: str | None) -> dict[str, str]:
    # `become` on the controller would drop them.
    ours = {name: value for name, value in os.environ.items() if name.startswith("PLAYGATE_SSH_")}
    own = os.environ.get("PATH", os.defpath) if path is None else path
    return {**ours, "PATH": f"{given.job.wrappers}:{own}", OF_A_TASK: "1"}


@PATCH.around(module.ENVIRONMENT)
def for_a_local_task(go_on: Function, action: Action, environment: dict[str, Any]) -> Any:
    # Facts would record the private folder, which is another in each run.
    if action.connection.kind == HostKind.LOCAL and results.action(action.task) not in (
        "setup",
        "gather_facts",
    ):
        environment = {**environment, **_with_the_wrapper(environment.get("PATH"))}
    return go_on(action, environment)


@PATCH.around(templating.LOOKUP)
def for_a_lookup(run: Function, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name not in ("pipe", "lines"):
        return run(name, *args, **kwargs)
    before = dict(os.environ)
    os.environ.update(_with_the_wrapper(None))
    try:
        return run(name, *args, **kwargs)
    finally:
        os.environ.clear()
        os.environ.update(before)


@PATCH.around(clients.START_HELPER)
def through_this_file(launch: Function, command: list[str], **options: Any) -> Any:
    return launch([command[0], "-c", HELPER, *command[1:]], **options)


def run_helper() -> None:
    PATCH.handlers = [(seam, handler) for seam, handler in PATCH.handlers if seam in clients.LIBRARIES]
    PATCH.install()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")


@PATCH.proves
def a_local_task_and_a_helper_are_held() -> None:
    commands = trial.run("script", {"cmd": __file__}).commands
    expect(
        any(OF_A_TASK in command for command in commands),
        "a task on the controller did not get playgate's ssh",
    )
    expect(HELPER in trial.helper_command(), "a network connection's helper did not start through playgate")


def _files() -> list[str]:
    listed = _imposed("UserKnownHostsFile") or "~/.ssh/known_hosts /etc/ssh/ssh_known_hosts"
    return [file for file in map(os.path.expanduser, listed.split()) if os.path.isfile(file)]


def _is_strict() -> bool:
    return _imposed("StrictHostKeyChecking") != "no"


def _login(keyword: str) -> dict[str, str]:
    return {keyword: os.environ[LOGIN]} if os.environ.get(LOGIN) else {}


@PATCH.around(clients.PARAMIKO)
def for_paramiko(connect: Function, client: Any, *args: Any, **kwargs: Any) -> Any:
    clients.use_only(client, _files())
    library = sys.modules["paramiko.client"]
    client.set_missing_host_key_policy(library.RejectPolicy if _is_strict() else library.WarningPolicy)
    return connect(client, *args, **{**kwargs, **_login("username")})


@PATCH.around(clients.NCCLIENT)
def by_paramiko(connect: Function, *args: Any, **kwargs: Any) -> Any:
    """ncclient's other transport cannot be given a file of known hosts."""
    kwargs.pop("use_libssh", None)
    return connect(*args, **kwargs)


@PATCH.around(clients.NCCLIENT_SESSION)
def for_ncclient(connect: Function, session: Any, *args: Any, **kwargs: Any) -> Any:
    clients.use_only(session, _files())
    rules = {"hostkey_verify": _is_strict(), "unknown_host_cb": lambda *_: False}
    return connect(session, *args, **{**kwargs, **rules, **_login("username")})


@PATCH.around(clients.LIBSSH)
def for_libssh(connect: Function, session: Any, **kwargs: Any) -> Any:
    session.set_missing_host_key_policy(sys.modules["pylibsshext.session"].RejectPolicy())
    # It takes one file, and that of the config comes last.
    files = _files()[-1:] if _imposed("UserKnownHostsFile") else _files()
    rules = {"host_key_checking": _is_strict(), "knownhosts": [*files, os.devnull][0]}
    return connect(session, **{**kwargs, **rules, **_login("user")})
