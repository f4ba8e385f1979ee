"""What Ansible prints, and its own masking from 2.22 on."""

import importlib
import sys
import types
from collections.abc import Callable
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import callback_loader
from ansible.utils import display

from .seam import Around, Function, Seam

CALLBACK = "ansible.plugins.callback:CallbackBase"
DISPLAY = "ansible.utils.display:Display"
MASKER = "ansible.module_utils._internal._secrets"
Callback = CallbackBase

FORMAT_DIFF = Seam(f"{CALLBACK}._get_diff")
FORMAT_RESULT = Seam(f"{CALLBACK}._dump_results")
SHOW_ERROR = Seam(f"{CALLBACK}._handle_exception")
# At a verbosity of 3, the `ssh` connection prints all that a module says.
VERBOSE = (Seam(f"{DISPLAY}.vvv"), Seam(f"{DISPLAY}.debug"))


def add_callbacks(folder: str) -> None:
    callback_loader.add_directory(folder)


def screen() -> Any:
    return display.Display()


def is_stdout(callback: Any) -> bool:
    return getattr(callback, "CALLBACK_TYPE", None) == "stdout"


def shown_of(result: dict[str, Any], error: str) -> str:
    """All that the default callback would print of a result's diff and fields, and of an error in it."""
    callback = importlib.import_module("ansible.plugins.callback.default").CallbackModule()
    shown: list[Any] = []
    callback._display = Recorder(shown)
    callback._last_task_banner, task = "", types.SimpleNamespace(loop=None, _uuid="")
    callback.v2_on_file_diff(types.SimpleNamespace(task=task, _task=task, result=result, _result=result))
    callback._handle_exception({**result, "exception": error})
    return f"{shown} {callback._dump_results(result)}"


class Recorder:
    """Stands in for any object, and notes the calls of its methods."""

    verbosity = 3

    def __init__(self, calls: list[Any]) -> None:
        self.calls = calls

    def __getattr__(self, name: str) -> Function:
        return lambda *args, **kwargs: self.calls.append((name, args, kwargs))


def masks_by_itself() -> bool:
    return MASKER in sys.modules or hasattr(display, "mask_secrets")


def registered_secrets() -> list[str]:
    return list(importlib.import_module(MASKER)._secret_masker._secrets)


def register_secret(text: str) -> None:
    importlib.import_module("ansible.module_utils.secrets").register_secret(text)


def _as_a_property(_: Any, around: Around) -> property:
    """Ansible sets this before it calls a callback, to a copy of the result for that callback alone."""

    def keep(callback: Any, result: Any) -> None:
        vars(callback)["playgate_result"] = result

    return property(lambda callback: vars(callback).get("playgate_result"), around(keep))


mask: Callable[[str], str] = getattr(display, "mask_secrets", str)
REGISTER_SECRETS = Seam(f"{MASKER}:_secret_masker.register_secret_texts")
MASK_TEXT = Seam("ansible.utils.display:mask_secrets")
MASK_RESULT = Seam(f"{MASKER}_object:mask_object")
WRITE_LOG = Seam(f"{DISPLAY}._log")
HAND_OVER_RESULT = Seam(f"{CALLBACK}._current_task_result", _as_a_property, is_optional=True)
