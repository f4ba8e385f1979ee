"""Sends each module with its bytecode, which spares the host half of the module's time.

A module travels as a zip of source files, which the host compiles anew for every task. The source
stays in the zip, and Python falls back on it if the bytecode is not its own.
"""

import base64
import contextlib
import dataclasses
import hashlib
import importlib.util
import io
import marshal
import re
import sys
import zipfile
from typing import Any

from ansible.plugins.action import ActionBase

from .. import notes
from ..seams.patching import Function, wrap

PAYLOAD = re.compile(r"""(?:ZIPDATA = b?|zip_data=)["']+(UEsDB[A-Za-z0-9+/=]+)""")
# PEP 552: a hash in place of a time, and no check of it.
HEADER = importlib.util.MAGIC_NUMBER + b"\x01\0\0\0" + bytes(8)


def install() -> None:
    @wrap(ActionBase, "_configure_module")
    def with_bytecode(
        configure: Function, self: Any, module_name: str, module_args: Any, task_vars: Any
    ) -> Any:
        built = configure(self, module_name, module_args, task_vars)
        with contextlib.suppress(Exception):
            if not getattr(self, "playgate_resides", False) and _runs_our_python(task_vars):
                return _replace(built)
        return built


def _runs_our_python(task_vars: Any) -> bool:
    """To any other host, bytecode would only be more to send."""
    version = task_vars["ansible_facts"]["python"]["version"]
    return (version["major"], version["minor"]) == sys.version_info[:2] and not sys.flags.optimize


def _replace(built: Any) -> Any:
    if isinstance(built[0], str):  # Before 2.19.
        style, shebang, script, path = built
        return style, shebang, _enrich(script.decode()).encode(), path
    module, path = built
    script = _enrich(module.b_module_data.decode())
    return dataclasses.replace(module, b_module_data=script.encode()), path


def _enrich(script: str) -> str:
    found = PAYLOAD.search(script)
    if found is None:
        return script
    name = hashlib.sha256(found[1].encode()).hexdigest()
    return (
        script[: found.start(1)]
        + notes.made_once(name, lambda: _compile(found[1])).decode()
        + script[found.end(1) :]
    )


def _compile(payload: str) -> bytes:
    data = io.BytesIO(base64.b64decode(payload))
    with zipfile.ZipFile(data, "a") as archive:
        # Raises for a zip that is some task's argument.
        compression = archive.getinfo("ansible/module_utils/basic.py").compress_type
        for name in archive.namelist():
            # A module's own file is left as it is, since some read their source.
            if name.endswith(".py") and "/modules/" not in name:
                code = compile(archive.read(name), name, "exec", dont_inherit=True)
                archive.writestr(f"{name}c", HEADER + marshal.dumps(code), compression)
    return base64.b64encode(data.getvalue())
