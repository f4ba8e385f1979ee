"""Takes over from the masking that Ansible has since 2.22, wherever playgate's redactor follows.

A secret that Ansible has rewritten in part can no longer be recognised, nor can a path that the gate
denies. So playgate's callback and the log get the true text, and playgate learns all that Ansible
would have masked. The project's other callbacks and its `log_path` keep Ansible's masking.
"""

import importlib
import sys
from collections.abc import Iterable
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.utils import display

from ..seams.patching import Function, wrap
from . import secrets

MASKER = "ansible.module_utils._internal._secrets"


def applies() -> bool:
    return MASKER in sys.modules or hasattr(display, "mask_secrets")


def install() -> None:
    masker = importlib.import_module(MASKER)._secret_masker
    objects = importlib.import_module("ansible.module_utils._internal._secrets_object")
    mask = display.mask_secrets
    unmasked = False

    @wrap(masker, "register_secret_texts")
    def learned(register: Function, texts: Iterable[str]) -> None:
        texts = list(texts)
        for text in texts:
            secrets.tell(str(text))
        register(texts)

    @wrap(display.Display, "_log")
    def still_masked(log: Function, self: Any, message: str, *args: Any, **kwargs: Any) -> None:
        log(self, mask(message), *args, **kwargs)

    @wrap(objects, "mask_object")
    def unless_redacted(mask_object: Function, value: Any, **kwargs: Any) -> Any:
        return value if unmasked else mask_object(value, **kwargs)

    def hand_over(callback: Any, result: Any) -> None:
        """Ansible sets this just before it calls a callback, with a copy for that callback alone."""
        nonlocal unmasked
        vars(callback)["playgate_result"] = result
        ours = getattr(callback, "CALLBACK_NAME", None) == "playgate"
        if result is not None and (ours or getattr(callback, "CALLBACK_TYPE", None) == "stdout"):
            unmasked = True
            try:
                result.result  # noqa: B018 - it is worked out once, and kept.
            finally:
                unmasked = False

    for text in list(masker._secrets):
        secrets.tell(text)
    CallbackBase._current_task_result = property(lambda self: vars(self).get("playgate_result"), hand_over)
    display.mask_secrets = str
