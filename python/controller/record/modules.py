"""What a replay has to know of the kinds of module."""

import re
from collections.abc import Mapping
from typing import Any

from .. import results
from ..reporting.gist import KIND_OF
from ..seams.module import is_true

# They only work on variables, so a replay runs them.
HARMLESS = {*results.ON_THE_CONTROLLER, "validate_argument_spec", "load_vars"} - {"pause"}
GATHERERS = {"setup", "gather_facts"}
COPIERS = {"copy", "template"}
COMMANDS = {"command", "shell", "raw", "script", "expect", "win_command", "win_shell"}
INCLUDES = {"include", "include_tasks", "include_role"}
WAITERS = {"pause", "ping", "wait_for", "wait_for_connection", "async_status"}
READERS = re.compile(r"stat|slurp|find|getent|read_csv|\w+_(facts|info)")
SYSTEM_PACKAGES = {"package", "apt", "dnf", "dnf5", "yum", "zypper"}
# They make or remove one path, whole.
WRITERS = {"file", "copy", "get_url", "assemble"}


def family(action: str) -> str:
    """Modules that are other ways to ask for the same thing have one."""
    if action in SYSTEM_PACKAGES:
        return "package"
    if action in ("systemd", "systemd_service", "sysvinit"):
        return "service"
    return "copy" if action in COPIERS else action


def installs(action: str) -> bool:
    return KIND_OF.get(action) == "packages"


def only_reads(action: str, args: Mapping[str, Any]) -> bool:
    is_a_download = str(args.get("method", "GET")).upper() in ("GET", "HEAD") and not args.get("dest")
    return bool(READERS.fullmatch(action)) or (action == "uri" and is_a_download)


def always_acts(action: str, args: Mapping[str, Any]) -> bool:
    """Whatever the host is like."""
    if action in COMMANDS:
        return not (args.get("creates") or args.get("removes"))
    keeps_times = args.get("modification_time") == args.get("access_time") == "preserve"
    states = ("restarted", "reloaded", *["touch"] * (not keeps_times))
    return (
        action == "reboot"
        or args.get("state") in states
        or (action == "uri" and not only_reads(action, args))
    )


def removes(args: Mapping[str, Any]) -> bool:
    return args.get("state") in ("absent", "removed")


def first(args: Mapping[str, Any], *names: str) -> Any:
    """The value of an argument that has these aliases."""
    return next((args[name] for name in names if args.get(name) not in (None, "")), None)


def packages(args: Mapping[str, Any]) -> list[str]:
    named = first(args, "name", "pkg", "package") or []
    return [str(name).strip() for name in (named if isinstance(named, list) else str(named).split(","))]


def is_off(args: Mapping[str, Any], name: str) -> bool:
    return args.get(name) is not None and not is_true(args[name])
