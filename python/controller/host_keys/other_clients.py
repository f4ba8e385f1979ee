"""Holds every other SSH client on the controller to playgate's host keys, and to the plan's login.

Tasks and lookups find playgate's wrapper before `ssh`, as `synchronize` does. The clients that are Python
libraries are told directly, in the helper process of a network connection too, which runs this file.
"""

import contextlib
import importlib
import os
import runpy
import subprocess
import sys
import types
from collections.abc import Iterator
from typing import Any

from ansible.executor import task_executor
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase

from .. import results
from ..seams import lookups
from ..seams.patching import Function, wrap
from .ssh import LOGIN

OPTIONS, OF_A_TASK = "PLAYGATE_SSH_OPTIONS", "PLAYGATE_SSH_OF_A_TASK"
ROOT = os.path.normpath(f"{__file__}/../../../..")
HELPER = f"import sys; sys.path.append({ROOT!r}); from {__name__} import run_helper; run_helper()"

_held: set[Any] = set()


def _imposed(name: str) -> str | None:
    """As for ssh, the first value holds."""
    pairs = (option.partition("=") for option in os.environ.get(OPTIONS, "").splitlines())
    return next((value for key, _, value in pairs if key == name), None)


def applies() -> bool:
    return _imposed("StrictHostKeyChecking") is not None


def install(wrappers: str) -> None:
    def first_on(path: str) -> dict[str, str]:
        # `become` on the controller would drop them.
        ours = {name: value for name, value in os.environ.items() if name.startswith("PLAYGATE_SSH_")}
        return {**ours, "PATH": f"{wrappers}:{path}", OF_A_TASK: "1"}

    @wrap(ActionBase, "_compute_environment_string")
    def with_the_wrapper(compute: Function, self: Any, raw_environment_out: Any = None) -> Any:
        # Facts would record the private folder, which is another in each run.
        if not self._connection.transport.endswith("local") or results.action(self._task) in (
            "setup",
            "gather_facts",
        ):
            return compute(self, raw_environment_out)
        own: dict[str, Any] = {} if raw_environment_out is None else raw_environment_out
        compute(self, own)
        own.update(first_on(own.get("PATH", os.environ.get("PATH", os.defpath))))
        return self._connection._shell.env_prefix(**own)

    def with_it_too(name: str, _: Any, run: Function) -> Any:
        if name not in ("pipe", "lines"):
            return run()
        with _environment(first_on(os.environ.get("PATH", os.defpath))):
            return run()

    @wrap(task_executor, "start_connection")
    def through_this_file(start: Function, *args: Any, **kwargs: Any) -> Any:
        def launch(command: list[str], **options: Any) -> Any:
            return subprocess.Popen([command[0], "-c", HELPER, *command[1:]], **options)

        task_executor.subprocess = types.SimpleNamespace(**{**vars(subprocess), "Popen": launch})
        try:
            return start(*args, **kwargs)
        finally:
            task_executor.subprocess = subprocess

    lookups.around(with_it_too)
    _hold_libraries()


@contextlib.contextmanager
def _environment(more: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(more)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def run_helper() -> None:
    _hold_libraries()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")


def _hold_libraries() -> None:
    @wrap(ConnectionBase, "__init__")
    def held(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        """A connection's plugin has imported its library by now."""
        create(self, *args, **kwargs)
        plugin = sys.modules.get(type(self).__module__)
        libraries = [
            (_hold_paramiko, sys.modules.get("paramiko.client")),
            (_hold_ncclient, sys.modules.get("ncclient.manager")),
            (_hold_libssh, plugin if "pylibsshext" in sys.modules and hasattr(plugin, "Session") else None),
        ]
        for hold, module in libraries:
            if module is not None and module not in _held:
                _held.add(module)
                hold(module)


def _files() -> list[str]:
    listed = _imposed("UserKnownHostsFile") or "~/.ssh/known_hosts /etc/ssh/ssh_known_hosts"
    return [file for file in map(os.path.expanduser, listed.split()) if os.path.isfile(file)]


def _is_strict() -> bool:
    return _imposed("StrictHostKeyChecking") != "no"


def _login(keyword: str) -> dict[str, str]:
    return {keyword: os.environ[LOGIN]} if os.environ.get(LOGIN) else {}


def _hold_paramiko(client: Any) -> None:
    @wrap(client.SSHClient, "connect")
    def checked(connect: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        self._system_host_keys.clear()
        self._host_keys.clear()
        for file in _files():
            self.load_system_host_keys(file)
        self.set_missing_host_key_policy(client.RejectPolicy if _is_strict() else client.WarningPolicy)
        return connect(self, *args, **{**kwargs, **_login("username")})


def _hold_ncclient(manager: Any) -> None:
    @wrap(manager, "connect")
    def by_paramiko(connect: Function, *args: Any, **kwargs: Any) -> Any:
        """Its other transport cannot be given a file of known hosts."""
        kwargs.pop("use_libssh", None)
        return connect(*args, **kwargs)

    @wrap(importlib.import_module("ncclient.transport.ssh").SSHSession, "connect")
    def checked(connect: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        self._host_keys.clear()
        for file in _files():
            self._host_keys.load(file)
        self.load_known_hosts = lambda *_: None
        rules = {"hostkey_verify": _is_strict(), "unknown_host_cb": lambda *_: False}
        return connect(self, *args, **{**kwargs, **rules, **_login("username")})


def _hold_libssh(plugin: Any) -> None:
    library = sys.modules["pylibsshext.session"]

    def connect(self: Any, **kwargs: Any) -> Any:
        self.set_missing_host_key_policy(library.RejectPolicy())
        # It takes one file, and that of the config comes last.
        files = _files()[-1:] if _imposed("UserKnownHostsFile") else _files()
        rules = {"host_key_checking": _is_strict(), "knownhosts": [*files, os.devnull][0]}
        return library.Session.connect(self, **{**kwargs, **rules, **_login("user")})

    plugin.Session = type("Session", (library.Session,), {"connect": connect})
