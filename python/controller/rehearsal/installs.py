"""No package's script gets the host's network. An install first downloads, and then runs again without one.

A package manager that cannot be told to only download gets no network at all.
"""

import posixpath
from typing import Any

from ..seams.module import ModuleCall
from ..seams.seam import Function
from .views import View

# Ansible's modules for apt install this by themselves.
LACKS_PYTHON_APT = "test -d /etc/apt && ! test -d /usr/lib/python3/dist-packages/apt"
INSTALL_PYTHON_APT = "DEBIAN_FRONTEND=noninteractive apt-get install -y -q python3-apt"
NO_UPDATE = {"update_cache": False, "cache_valid_time": 0}
ONLY_UPDATES = {*NO_UPDATE, "update-cache", "update_cache_retries", "update_cache_retry_max_delay", "state"}


def in_steps(view: View, call: ModuleCall, run: Function) -> Any:
    """None for a module that installs nothing. `run` takes whether to be online, and the arguments."""
    name, args = call.name.rpartition(".")[2], dict(call.args)
    if name in ("apt", "apt_repository") and not view.run(LACKS_PYTHON_APT)[0]:
        view.run(f"apt-get update; {INSTALL_PYTHON_APT}", user="root", online=True)
        view.run(INSTALL_PYTHON_APT, user="root")
    if name == "apt":
        return _apt(run, args)
    return _dnf(run, args) if name in ("dnf", "dnf5", "yum") else None


def _apt(run: Function, args: dict[str, Any]) -> Any:
    """The view itself keeps apt and dpkg from installing while they are online."""
    if "://" in str(args.get("deb")):
        url = args["deb"]
        args["deb"] = f"/var/cache/{posixpath.basename(url.partition('?')[0])}"
        fetched = run(True, {"url": url, "dest": args["deb"], "force": True}, "ansible.legacy.get_url")
        if fetched.get("failed"):
            return fetched
    fetched = run(True, args)
    # dpkg misses the dependencies that have only been downloaded.
    goes_on = fetched.get("changed") or (fetched.get("failed") and args.get("deb"))
    if not goes_on or args.keys() <= ONLY_UPDATES:
        return fetched
    args.pop("update-cache", None)
    return {**run(False, {**args, **NO_UPDATE}), "cache_updated": fetched.get("cache_updated", False)}


def _dnf(run: Function, args: dict[str, Any]) -> Any:
    if args.get("state") not in ("absent", "removed"):
        fetched = run(True, {**args, "download_only": True})
        if fetched.get("failed"):
            return fetched
    args.pop("expire-cache", None)
    return run(False, {**args, "cacheonly": True, "update_cache": False})
