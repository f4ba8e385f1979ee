"""The SSH libraries that other connection plugins use. Each is wrapped once such a plugin has imported it."""

import importlib
import subprocess
import sys
from typing import Any

from .connection import MAKE
from .seam import Around, LateSeam, Seam, module_with


def _library(target: str, imported: str) -> LateSeam:
    module, _, path = target.partition(":")

    def find(_: Any) -> Any:
        owner = importlib.import_module(module) if imported in sys.modules else None
        return getattr(owner, path.partition(".")[0]) if owner and "." in path else owner

    return LateSeam(target, MAKE, find=find, is_optional=True)


def _module_of(plugin: Any) -> Any:
    return sys.modules.get(type(plugin).__module__) if "pylibsshext" in sys.modules else None


def _as_a_subclass(session: Any, around: Around) -> type:
    """The library's own class is compiled, and takes no other method."""
    connect = around(session.connect)
    return type("Session", (session,), {"connect": lambda own, **options: connect(own, **options)})


def use_only(client: Any, known_hosts: list[str]) -> None:
    """For paramiko's client, and for ncclient's session."""
    getattr(client, "_system_host_keys", {}).clear()
    client._host_keys.clear()
    for file in known_hosts:
        # Unlike the others, paramiko never writes these back.
        getattr(client, "_system_host_keys", client._host_keys).load(file)
    client.load_known_hosts = lambda *_: None


PARAMIKO = _library("paramiko.client:SSHClient.connect", "paramiko.client")
NCCLIENT = _library("ncclient.manager:connect", "ncclient.manager")
NCCLIENT_SESSION = _library("ncclient.transport.ssh:SSHSession.connect", "ncclient.manager")
LIBSSH = LateSeam("pylibsshext.session:Session", MAKE, _as_a_subclass, _module_of, is_optional=True)
LIBRARIES = (PARAMIKO, NCCLIENT, NCCLIENT_SESSION, LIBSSH)
# Starts the process that keeps a network device's connection. A handler gets the arguments of `Popen`.
START_HELPER = Seam(
    "ansible.executor.task_executor:subprocess",
    lambda _, around: module_with(subprocess, Popen=around(subprocess.Popen)),
)
