"""Vaults and sops files that a replay cannot open: their shapes, their stand-ins, and the request's edits."""

import contextlib
import dataclasses
import functools
import json
import os
import re
import types
from collections.abc import Iterator
from typing import Any

import yaml

from ..masking.vaults import ENCRYPTED, FOREIGN, MAX_FILE, opened
from ..seams import vault
from ..seams.playbook import PlaybookRun
from ..seams.seam import Function, expect
from . import stand_ins, store
from .patches import SOPS, STAND_INS, replay, tell

HEADER = b"$ANSIBLE_VAULT;"
OF_SOPS = re.compile(r"ENC\[AES256_GCM,data:[^\]]*\]")


@dataclasses.dataclass(frozen=True)
class Edit:
    """Of a file whose encrypted parts a replay cannot open."""

    file: str
    marks: frozenset[str]
    # The variables that it had, if all of it is encrypted.
    names: frozenset[str] = frozenset()


def _digest(ciphertext: bytes) -> str:
    return stand_ins.digest(b"".join(ciphertext.split()[1:]).decode(errors="replace"))


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as source:
        return source.read(MAX_FILE)
    return b""


def tell_shapes(loader: Any) -> None:
    for path in (path for path, opens in opened.items() if opens):
        text = _read(path)
        with contextlib.suppress(yaml.YAMLError):
            # Tags such as `!unsafe` play no part in a shape.
            plain = (
                re.sub(rb"(?<=\s)!\w+", b"", vault.decrypt(loader, text)) if text.startswith(HEADER) else b""
            )
            if isinstance(data := yaml.safe_load(plain), dict):
                shape = stand_ins.shape(data)
                tell("vault_shape", file=os.path.relpath(path), digest=_digest(text), shape=shape)


@functools.cache
def _whole_files() -> dict[str, str]:
    """By the digest of its ciphertext. Ansible does not say which file it is decrypting."""
    return {_digest(_read(path)): os.path.relpath(path) for path in _files(replay().tree) if _is_whole(path)}


def _files(top: str) -> Iterator[str]:
    for folder, inside, names in os.walk(top):
        inside[:] = [name for name in inside if not name.startswith(".") and name not in FOREIGN]
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in names))


def _is_whole(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as source:
        return source.read(len(HEADER)) == HEADER
    return False


def _recorded(file: str, digest: str) -> tuple[str, dict[str, Any]]:
    """A file that has only been moved keeps its name in the record, and so its stand-ins."""
    shapes = store.shared()["vaults"]
    name = next((name for name, one in shapes.items() if one["digest"] == digest), file)
    return (file, shapes[file]) if file in shapes else (name, shapes.get(name, {}))


def marker(file: str) -> str:
    """The variable by which a host shows that it loads a vault whose shape the record lacks."""
    return stand_ins.word(stand_ins.mark(file), "loaded")


@STAND_INS.around(vault.DECRYPT)
def or_its_stand_in(decrypt: Function, library: Any, ciphertext: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return decrypt(library, ciphertext, *args, **kwargs)
    except Exception as error:
        if "Format" in type(error).__name__:  # No password would open it.
            raise
    digest = _digest(ciphertext if isinstance(ciphertext, bytes) else str(ciphertext).encode())
    if (file := _whole_files().get(digest)) is None:
        return stand_ins.word(stand_ins.mark(digest)).encode(), None, None
    name, recorded = _recorded(file, digest)
    data = stand_ins.filled(recorded.get("shape", {}), stand_ins.mark(name), with_references=True)
    if recorded.get("digest") != digest:
        data[marker(name)] = True
    return json.dumps(data, indent=1).encode(), None, None


@STAND_INS.proves
def a_closed_vault_has_a_stand_in() -> None:
    with contextlib.suppress(Exception):
        if stand_ins.marks(vault.without_a_password(vault.sealed("probe")).decode()):
            return
    expect(False, "decryption no longer passes through decrypt_and_get_vault_id")


@SOPS.around(vault.START_SOPS)
def only_for_its_version(*_: Any, **__: Any) -> Any:
    return types.SimpleNamespace(communicate=lambda input=None: (b"sops 3.9.0", b""), returncode=0)


@SOPS.around(vault.SOPS_DECRYPT)
def with_stand_ins(_: Function, *args: Any, **options: Any) -> Any:
    """sops leaves the keys readable, and the ciphertext of each value that an edit has not touched."""
    path = next(one for one in [*args, options.get("encrypted_file")] if isinstance(one, str | bytes))
    text = (options.get("content") or _read(os.fsdecode(path))).decode(errors="replace")
    text = OF_SOPS.sub(lambda found: stand_ins.word(stand_ins.mark(found[0])), text)
    with contextlib.suppress(yaml.YAMLError):
        if isinstance(data := yaml.safe_load(text), dict) and data.pop("sops", None):
            text = data["data"] if data.keys() == {"data"} else json.dumps(data, indent=1, default=str)
    return text if options.get("decode_output", True) else text.encode()


@functools.cache
def edits() -> list[Edit]:
    """The request's own, and none in an earlier stage."""
    own, found = replay(), []
    for path in own.changed if own.stage == "request" else ():
        now, before = _read(path), _read(own.base_tree + path.removeprefix(own.work_tree))
        shown = os.path.relpath(path, own.work_tree)
        blocks = {_digest(block[0]): block[0] for block in ENCRYPTED.finditer(now)}
        for block in ENCRYPTED.finditer(before):
            blocks.pop(_digest(block[0]), None)
        closed = [digest for digest, block in blocks.items() if not _opens(block)]
        if closed and now.startswith(HEADER):
            name, recorded = _recorded(os.path.relpath(path), closed[0])
            if recorded.get("digest") != closed[0] or before:
                names = frozenset([*recorded.get("shape", ()), marker(name)])
                found.append(Edit(shown, frozenset([stand_ins.mark(name)]), names))
        elif marks := {*closed, *_of_sops(now) - _of_sops(before)}:
            found.append(Edit(shown, frozenset(map(stand_ins.mark, marks))))
    return found


def _of_sops(text: bytes) -> set[str]:
    return set(OF_SOPS.findall(text.decode(errors="replace")))


def _opens(block: bytes) -> bool:
    with contextlib.suppress(Exception):
        return not stand_ins.marks(
            vault.decrypt(PlaybookRun.current.loader, b"\n".join(block.split())).decode()
        )
    return True


def unshaped(variables: Any) -> list[str]:
    """The vaults among these variables that may hold names which the record has not seen."""
    files = {*_whole_files().values(), *store.shared()["vaults"]}
    return sorted(file for file in files if marker(file) in variables)


def prepare() -> None:
    """Before the forks, so that no worker has to."""
    _whole_files()
    edits()
