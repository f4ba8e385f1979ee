"""Where the packages already are as a task asks, Ansible's `apt` gets a cache of the installed ones alone.

It gives the same answer from that, and opening the whole cache is nearly all of its time.
"""

import os
import re
import sys
from typing import Any

from .surroundings import stamp

STATUS = "/var/lib/dpkg/status"
PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9]$")
NAMES = ("name", "pkg", "package")
# With nothing to install or remove, these make no use of the cache.
HARMLESS = """
state purge update_cache update-cache cache_valid_time update_cache_retries update_cache_retry_max_delay
install_recommends install-recommends force force_apt_get dpkg_options lock_timeout policy_rc_d only_upgrade
allow_unauthenticated allow_downgrade allow_change_held_packages fail_on_autoremove auto_install_module_deps
"""
# The lists of packages, and the binary caches that hold them.
LEFT_OUT = {
    "Dir::Etc::sourcelist": os.devnull,
    "Dir::Etc::sourceparts": os.devnull,
    "Dir::Cache::pkgcache": "",
    "Dir::Cache::srcpkgcache": "",
}


def _open_the_installed(apt: Any, config: Any) -> Any:
    whole = apt.cache.Cache
    before = {key: config.get(key) for key in LEFT_OUT}
    try:
        for key, value in LEFT_OUT.items():
            config.set(key, value)
        cache = whole()
    finally:
        for key, value in before.items():
            config.set(key, value)

    def update(*args: Any, **options: Any) -> Any:
        del cache.open, cache.update
        cache.open()
        return cache.update(*args, **options)

    # In check mode, the module opens it again after an update that it has left out.
    cache.open, cache.update = lambda *_, **__: None, update
    return cache


class Installed:
    def __init__(self) -> None:
        self.stamp: Any = None
        self.cache: Any = None

    def for_a_task(self, arguments: dict[str, Any]) -> Any:
        """None unless the task has nothing to do."""
        apt, apt_pkg = sys.modules.get("apt"), sys.modules.get("apt_pkg")
        given = {key: value for key, value in arguments.items() if value is not None and key[:1] != "_"}
        named = [given.pop(key) for key in NAMES if key in given] or [[]]
        names = named[0] if isinstance(named[0], list) else str(named[0]).split(",")
        state = given.get("state", "present")
        is_plain = len(named) == 1 and all(PLAIN_NAME.match(str(name)) for name in names)
        if not (apt and apt_pkg and is_plain and state in ("present", "absent")) or set(given) - set(
            HARMLESS.split()
        ):
            return None
        try:
            # The whole cache would not open either, and the module must say so.
            apt_pkg.SourceList().read_main_list()
            now = stamp(STATUS)
            if self.stamp != now:
                self.cache, self.stamp = _open_the_installed(apt, apt_pkg.config), now
        except SystemError:
            return None
        is_idle = self._is_there if state == "present" else self._is_gone
        return self.cache if all(is_idle(str(name)) for name in names) else None

    def _is_there(self, name: str) -> bool:
        installed = sys.modules["apt_pkg"].CURSTATE_INSTALLED
        return bool(name in self.cache and self.cache._cache[name].current_state == installed)

    def _is_gone(self, name: str) -> bool:
        return name not in self.cache and not os.path.exists("/var/lib/dpkg/info/" + name + ".list")
