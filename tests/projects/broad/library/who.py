#!/usr/bin/python
"""Tells what its process is like, and then spoils it for whatever module would share it."""

import os
import pkgutil
import site
import sys
import time

from ansible.module_utils import basic, own

module = basic.AnsibleModule({"act": {}, "path": {}}, supports_check_mode=True)
try:
    from stock_list import VERSION
except ImportError:
    VERSION = None
seen = {
    "ids": [os.getuid(), sorted(os.getgroups())],
    "cwd": os.getcwd(),
    "umask": os.umask(0o033),
    "variables": [os.environ.get(name) for name in ("OWN", "HOME", "LANG", "SPOILT")],
    "zone": time.tzname[0],
    "python": sys.executable,
    "site": site.USER_SITE,
    "library": VERSION,
    "spoilt": [hasattr(basic, "SPOILT"), own.USES],
    "in_its_zip": [
        os.path.isfile(basic.__file__.split("/ansible/")[0]),
        pkgutil.get_data(own.__name__, "own.py"),
    ],
}
basic.SPOILT = os.environ["SPOILT"] = "yes"
own.USES += 1
os.chdir("/tmp")

act = module.params["act"]
if act == "crash":
    raise ValueError("on purpose")
if act == "respawn":
    from ansible.module_utils.common import respawn

    if not respawn.has_respawned():
        respawn.respawn_module(sys.executable)
if act == "forget" and not module.check_mode:
    sys.unclosed = open(module.params["path"], "w")  # noqa: SIM115
    sys.unclosed.write("written as Python ends")
module.exit_json(**seen)
