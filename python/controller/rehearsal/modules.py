"""Which modules run for real in a view, and how far the view's word on them can be trusted."""

import re
from collections.abc import Mapping
from typing import Any

from ...host.view import levels
from .. import results
from ..seams.protocols import Task
from ..unknowns.makes import COMMANDS, SERVICES

# These modules get the host's network, for their downloads.
INSTALLING = {"apt", "dnf", "dnf5", "yum", "package", "pip"}
FETCHING = {"get_url", "git", "apt_key", "apt_repository", "deb822_repository", "rpm_key"}
READING = {"stat", "find", "slurp", "getent", "package_facts"}
FILES = {"assemble", "blockinfile", "copy", "file", "lineinfile", "replace", "template", "tempfile"}
SETTINGS = {"cron", "debconf", "dpkg_selections", "group", "known_hosts", "user", "yum_repository"}
OF_COLLECTIONS = {
    "ansible.posix": {"acl", "authorized_key"},
    "community.crypto": {"openssh_keypair", "openssl_csr", "openssl_privatekey", "x509_certificate"},
    "community.general": {
        *["alternatives", "apache2_module", "archive", "dpkg_divert", "git_config", "htpasswd"],
        *["ini_file", "locale_gen", "pam_limits", "pamd", "sudoers", "xml"],
    },
}
BUILT_IN = COMMANDS | INSTALLING | FETCHING | READING | FILES | SETTINGS | {"unarchive"}
INCLUDES = {"include_tasks", "include_role"}
# They do nothing to a host.
LOCAL = INCLUDES | results.ON_THE_CONTROLLER
IDLE = {*LOCAL, "gather_facts", "setup"}
OF_THE_KERNEL = re.compile(r"/(dev|proc|sys)\b")
NO_SUCH_PROGRAM = 127
# docs/unknowns-and-rehearsals.md lists the same.
NOISE = [
    *["/var/cache/*", "/var/log/*", "/run/lock/*", "/run/systemd/*", "/run/mount"],
    *["/etc/ld.so.cache", "/etc/*-", "/etc/.pwd.lock"],
    *[f"/var/lib/{tool}/*" for tool in ("apt", "dpkg", "dnf", "rpm", "ucf", "systemd")],
    *["*.pid", "*.pyc", "__pycache__", ".cache", ".cache/*", ".git/*"],
    *[".ansible", ".ansible/*", "ansible-tmp-*", "ansible_*_payload_*"],
]


def is_listed(task: Task) -> bool:
    collection, _, name = str(task.resolved_action or task.action).rpartition(".")
    is_builtin = collection in ("ansible.builtin", "ansible.legacy")
    return name in (BUILT_IN if is_builtin else OF_COLLECTIONS.get(collection, ()))


def is_service(task: Task) -> bool:
    return str(task.resolved_action) in {f"ansible.builtin.{name}" for name in SERVICES}


def is_online(module: str, args: Mapping[str, Any]) -> bool:
    """`installs` decides for the system's own packages."""
    return module in {*FETCHING, "pip"} or (module == "unarchive" and "://" in str(args.get("src")))


def may_look_out(module: str, args: Mapping[str, Any]) -> bool:
    """It runs a program of the user's choice, or is about the kernel's files."""
    return module in COMMANDS or bool(args.get("validate") or OF_THE_KERNEL.search(str(args)))


def is_misleading(task: Task, result: Mapping[str, Any], wall: int, wrote: bool) -> bool:
    """The task met a wall, and has either failed there or only asked a question."""
    module = results.action(task)
    if results.is_failure(result):
        least = levels.LOOKED if may_look_out(module, task.args) else levels.REFUSED
        return wall >= least and result.get("rc") != NO_SUCH_PROGRAM
    is_question = module in COMMANDS | READING and not wrote and (task.register or task.failed_when)
    return bool(is_question) and wall >= levels.GLIMPSED
