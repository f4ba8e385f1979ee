"""Takes over from the masking that Ansible has since 2.22, wherever playgate's redactor follows.

A secret that Ansible has rewritten in part can no longer be recognised, nor can a path that the gate
denies. So playgate's callback and the log get the true text, and playgate learns all that Ansible
would have masked. The project's other callbacks and its `log_path` keep Ansible's masking.
"""

from collections.abc import Iterable
from typing import Any

from ..seams import output
from ..seams.seam import MASKING, Function, Patch, expect
from . import secrets

PATCH = Patch(
    "native_masking",
    MASKING,
    "From 2.22 on, takes over Ansible's own masking for the log and the report",
    output.masks_by_itself,
)

# The callback whose copy of a result is being made, if the redactor follows it.
_redacted: list[Any] = []


@PATCH.around(output.REGISTER_SECRETS)
def learned(register: Function, texts: Iterable[str]) -> None:
    texts = list(texts)
    for text in texts:
        secrets.tell(str(text))
    register(texts)


@PATCH.around(output.MASK_TEXT)
def left_to_the_redactor(_: Function, text: str) -> str:
    return str(text)


@PATCH.around(output.WRITE_LOG)
def still_masked(log: Function, screen: Any, msg: str, *args: Any, **kwargs: Any) -> None:
    log(screen, output.mask(msg), *args, **kwargs)


@PATCH.around(output.MASK_RESULT)
def unless_redacted(mask: Function, value: Any, **kwargs: Any) -> Any:
    return value if _redacted else mask(value, **kwargs)


@PATCH.around(output.HAND_OVER_RESULT)
def with_the_true_text(keep: Function, callback: Any, result: Any) -> None:
    keep(callback, result)
    if result is not None and (
        getattr(callback, "CALLBACK_NAME", None) == "playgate" or output.is_stdout(callback)
    ):
        _redacted.append(callback)
        try:
            result.result  # noqa: B018 - it is worked out once, and kept.
        finally:
            _redacted.pop()


@PATCH.proves
def a_registered_secret_is_told() -> None:
    output.register_secret(probe := "playgate's probe of masking")
    expect(secrets.was_told(probe), "Ansible no longer registers its secrets where playgate looks")


@PATCH.sets_up
def tell_the_earlier_ones() -> None:
    for text in output.registered_secrets():
        secrets.tell(text)
