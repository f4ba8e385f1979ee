"""Which modules run for real in a view, and how far the view's word on them can be trusted."""

import inspect
import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from .. import results
from ..unknowns.makes import COMMANDS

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
# They choose the tasks and variables that an apply would have.
STEERING = {"include_tasks", "include_role", "include_vars"}
# They do nothing to a host.
LOCAL = {*STEERING, "add_host", "assert", "debug", "fail", "group_by", "pause", "set_fact", "set_stats"}
IDLE = {*LOCAL, "gather_facts", "setup"}
# What is said by a program that has met one of the view's walls.
WALL = re.compile(
    r"Network is unreachable|Temporary failure (in name resolution|resolving)|Could not resolve"
    r"|Name or service not known|Connection refused|Address family not supported"
    r"|(Failed|Unable|Can ?not|Can't|Could ?not|Couldn't) (to )?(connect|open network)"
    r"|not been booted with systemd|Running in chroot|No such process|No such device"
    r"|Operation not permitted|you must be root|must be superuser"
    r"|Read-only file system|Invalid cross-device link|Device or resource busy"
    r"|(?<![\w.])/(dev|proc|sys)/\S+.*(No such file|Permission denied|not (found|exist))",
    re.I,
)
# docs/plans.md lists the same.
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


def is_stock(action: Any) -> bool:
    """Any other action plugin might reach the host by a way of its own."""
    return bool(os.path.dirname(action._original_path) == os.path.dirname(inspect.getfile(ActionBase)))


def is_online(module: str, args: Mapping[str, Any]) -> bool:
    return module in INSTALLING | FETCHING or (module == "unarchive" and "://" in str(args.get("src")))


def met_a_wall(result: Mapping[str, Any]) -> bool:
    return bool(WALL.search(f"{results.complaint(result)}\n{result.get('stdout')}"))
