"""Which modules run for real in a view, and how far the view's word on them can be trusted."""

import inspect
import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from .. import results
from ..unknowns.makes import COMMANDS, SERVICES

# They get the host's network.
INSTALLING = {"apt", "dnf", "dnf5", "yum", "package", "pip"}
FETCHING = {"get_url", "git", "apt_key", "apt_repository", "deb822_repository", "rpm_key"}
READING = {"stat", "find", "slurp", "getent", "package_facts"}
WRITING = {
    *[
        "assemble",
        "blockinfile",
        "copy",
        "file",
        "lineinfile",
        "replace",
        "template",
        "tempfile",
        "unarchive",
    ],
    *["cron", "debconf", "dpkg_selections", "group", "known_hosts", "user", "yum_repository"],
}
OF_COLLECTIONS = {
    "ansible.posix": {"acl", "authorized_key"},
    "community.crypto": {"openssh_keypair", "openssl_csr", "openssl_privatekey", "x509_certificate"},
    "community.general": {
        *["alternatives", "apache2_module", "archive", "dpkg_divert", "git_config", "htpasswd"],
        *["ini_file", "locale_gen", "pam_limits", "pamd", "sudoers", "xml"],
    },
}
BUILT_IN = COMMANDS | INSTALLING | FETCHING | READING | WRITING
INCLUDES = {"include_tasks", "include_role"}
# They do nothing to a host.
LOCAL = {
    *INCLUDES,
    "include_vars",
    "add_host",
    "assert",
    "debug",
    "fail",
    "group_by",
    "pause",
    "set_fact",
    "set_stats",
}
IDLE = {*LOCAL, "gather_facts", "setup"}
# What is said by a program that has met one of the view's walls.
WALL = re.compile(
    r"Network is unreachable|Temporary failure (in name resolution|resolving)|Could not resolve"
    r"|Name or service not known|Connection refused|Address family not supported"
    r"|(Failed|Unable|Can ?not|Can't|Could ?not|Couldn't) (to )?(connect|open network)"
    r"|not been booted with systemd|Running in chroot|No such process|No such device"
    r"|Read-only file system|Invalid cross-device link|Device or resource busy"
    r"|(?<![\w.])/(dev|proc|sys)/\S+.*(No such file|Permission denied|not (found|exist))",
    re.I,
)
# The same, but only if it is said to root.
WALL_TO_ROOT = re.compile(r"Operation not permitted|you must be root|must be superuser", re.I)
# Programs that ask about daemons, the network or the kernel, and may get a wrong answer in silence.
LOOKS_OUT = re.compile(
    r"(?<![\w.-])(curl|wget|nc|ping|dig|ss|netstat|lsof|ip|ps|pgrep|pkill|pidof|kill(all)?|service|docker|podman"
    r"|(system|journal|timedate|hostname|login|sys|kube)ctl|psql|pg_isready|mysql(admin)?|[a-z0-9]+-(cli|client)"
    r"|ip6?tables|nft|ufw|firewall-cmd|u?mount|findmnt|df|lsblk|blkid|lsmod|modprobe)(?=[\s';|)]|$)"
)
NO_SUCH_PROGRAM = 127
# docs/unknowns-and-rehearsals.md lists the same.
NOISE = [
    *["/var/cache/*", "/var/log/*", "/run/lock/*", "/etc/ld.so.cache", "/etc/*-", "/etc/.pwd.lock"],
    *[f"/var/lib/{tool}/*" for tool in ("apt", "dpkg", "dnf", "rpm", "ucf", "systemd")],
    *["*.pid", "*.pyc", "__pycache__", ".cache", ".cache/*", ".git/*"],
    *[".ansible", ".ansible/*", "ansible-tmp-*", "ansible_*_payload_*"],
]


def is_listed(task: Any) -> bool:
    collection, _, name = str(task.resolved_action or task.action).rpartition(".")
    return name in (
        BUILT_IN
        if collection in ("ansible.builtin", "ansible.legacy")
        else OF_COLLECTIONS.get(collection, ())
    )


def is_service(task: Any) -> bool:
    return str(task.resolved_action) in {f"ansible.builtin.{name}" for name in SERVICES}


def is_stock(action: Any) -> bool:
    """Any other action plugin might reach the host by a way of its own."""
    return bool(os.path.dirname(action._original_path) == os.path.dirname(inspect.getfile(ActionBase)))


def is_online(module: str, args: Mapping[str, Any]) -> bool:
    return module in INSTALLING | FETCHING or (module == "unarchive" and "://" in str(args.get("src")))


def is_misleading(action: Any, result: Mapping[str, Any], wrote: bool) -> bool:
    """The task met a wall, and has either failed there or only asked a question."""
    task, said = action._task, f"{results.complaint(result)}\n{result.get('stdout')}"
    is_command = results.action(task) in COMMANDS
    text = " ".join(str(task.args.get(key) or "") for key in ("_raw_params", "cmd", "argv"))
    user = action.get_become_option("become_user") or action._get_remote_user()
    at_a_wall = (
        (is_command and LOOKS_OUT.search(text))
        or WALL.search(said)
        or (str(user or "root") in ("root", "0") and WALL_TO_ROOT.search(said))
    )
    is_question = is_command and not wrote and (task.register or task.failed_when)
    return (
        bool(at_a_wall and (results.is_failure(result) or is_question))
        and result.get("rc") != NO_SUCH_PROGRAM
    )
