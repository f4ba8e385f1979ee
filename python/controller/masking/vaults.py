"""Tells playgate each value that Ansible decrypts, before anything can print it."""

import base64
import contextlib
import os
import re
from typing import Any

from ansible import constants

from .. import channel
from ..seams import task_run, tasks, vault
from ..seams.seam import MASKING, Function, Patch, expect
from . import secrets

VAULT = Patch("vault", MASKING, "Learns each value that Ansible Vault decrypts")
SOPS = Patch(
    "sops", MASKING, "Learns each value that community.sops decrypts, where that is installed", vault.has_sops
)

ENCRYPTED = re.compile(rb"\$ANSIBLE_VAULT;\S+(?:\s+[0-9a-f]{2,}(?=\s|$))+")
# Jinja, or a list of tasks or plays.
CODE = re.compile(rb"{{|{%|\A(?:\s*(?:#.*|---)\n)*\s*(?:- |\[\s*{)")
FOREIGN = {"ansible_collections", "node_modules", "site-packages"}
EXTENSIONS = ("", ".yml", ".yaml", ".json", ".ini", ".toml", ".vault")
MAX_FILE = 4 * 1024 * 1024
PROBE = "playgate's probe of decryption"

_seen: set[str] = set()
# Each file with encrypted parts, and whether they all opened.
opened: dict[str, bool] = {}
# The files whose encrypted parts are known to be mere values, which nothing evaluates.
plain: list[str] = []


@VAULT.around(vault.DECRYPT)
def learned(decrypt: Function, *args: Any, **kwargs: Any) -> Any:
    result = decrypt(*args, **kwargs)
    _learn(result[0], vault.is_reading_a_file())
    _learn(result[2].bytes, whole_file=False)  # The password, wherever it came from.
    return result


@VAULT.around(vault.LOAD_FILE)
def opened_early(load: Function, loader: Any, file_name: str, *args: Any, **kwargs: Any) -> Any:
    """For variables files outside the project."""
    _open_early(loader, loader.path_dwim(file_name))
    return load(loader, file_name, *args, **kwargs)


@VAULT.proves
def a_vaulted_value_is_told() -> None:
    vault.round_trip(PROBE, b"playgate's probe of passwords")
    expect(secrets.was_told(PROBE), "decryption no longer passes through decrypt_and_get_vault_id")


@SOPS.around(vault.SOPS_DECRYPT)
def learned_from_sops(decrypt: Function, *args: Any, **kwargs: Any) -> Any:
    text = decrypt(*args, **kwargs)
    _learn(text, whole_file=True)
    return text


@SOPS.proves
def the_output_of_sops_is_told() -> None:
    said = vault.sops_decrypt(PROBE, sops_binary="echo")
    expect(secrets.was_told(str(said)), "community.sops no longer decrypts where playgate looks")


def _learn(text: bytes | str, whole_file: bool) -> None:
    readable = str(text) if isinstance(text, str) else text.decode(errors="replace")
    if isinstance(text, bytes) and b"\0" in text:
        # A binary file can only be printed encoded, and then only its start is likely to be.
        secrets.tell(base64.b64encode(text[: secrets.BATCH]).decode())
    else:
        secrets.tell(readable)
    if not whole_file:
        secrets.note_read(readable)
    elif run := task_run.current():
        channel.emit("sealed", task=tasks.uuid(run.task))


def _open_early(loader: Any, path: str) -> None:
    """Ansible opens a vault when it needs one, but a host can show what is in it before that."""
    if path in _seen or not vault.has_passwords(loader):
        return
    _seen.add(path)
    with contextlib.suppress(OSError), open(path, "rb") as source:
        texts = [_open(loader, block[0]) for block in ENCRYPTED.finditer(source.read(MAX_FILE))]
        if texts:
            opened[path] = None not in texts
        if texts and all(text is not None and not CODE.search(text) for text in texts):
            plain.append(os.path.realpath(path))


def _open(loader: Any, block: bytes) -> bytes | None:
    try:
        return vault.decrypt(loader, b"\n".join(block.split()))
    except Exception:
        return None  # It belongs to another vault ID.


def open_project(loader: Any) -> None:
    """Every variables file in the project, whether or not this run comes to load it."""
    for folder, inside, files in os.walk(".") if vault.has_passwords(loader) else ():
        inside[:] = [name for name in inside if not name.startswith(".") and name not in FOREIGN]
        for name in files:
            path = os.path.abspath(os.path.join(folder, name))
            if os.path.splitext(name)[1] in EXTENSIONS and os.path.isfile(path):
                _open_early(loader, path)


def open_earlier(loader: Any, files: list[dict[str, str]]) -> list[str]:
    """Opens the encrypted files of earlier commits. Returns those that should open, and do not."""
    closed = []
    for file in files:
        # What does not open as it is today either is another environment's.
        if not _opens(loader, file["copy"]) and (
            not os.path.exists(file["now"]) or _opens(loader, file["now"])
        ):
            closed.append(os.path.relpath(file["now"]))
    return closed


def _opens(loader: Any, path: str) -> bool:
    with open(path, "rb") as source:
        text = source.read(MAX_FILE)
    if b"ENC[AES256_GCM," in text and not ENCRYPTED.search(text):
        try:
            return bool(vault.sops_decrypt(path))
        except Exception:
            return False
    return None not in [_open(loader, block[0]) for block in ENCRYPTED.finditer(text)]


def hand_down(vault_ids: list[str]) -> None:
    """An `ansible` that a task or a lookup starts gets the vault's passwords too."""
    if vault_ids:
        own = [*constants.DEFAULT_VAULT_IDENTITY_LIST, *vault_ids]
        os.environ["ANSIBLE_VAULT_IDENTITY_LIST"] = ",".join(dict.fromkeys(own))
