"""Tells playgate each value that Ansible decrypts, before anything can print it."""

import base64
import contextlib
import importlib
import multiprocessing
import os
import re
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible import constants

from .. import channel
from ..seams.patching import Function, wrap

VAULT = re.compile(rb"\$ANSIBLE_VAULT;\S+(?:\s+[0-9a-f]{2,}(?=\s|$))+")
JINJA = re.compile(r"{{.*?}}|{%.*?%}", re.DOTALL)
# Jinja, or a list of tasks or plays.
CODE = re.compile(rb"{{|{%|\A(?:\s*(?:#.*|---)\n)*\s*(?:- |\[\s*{)")
PROBE = b"playgate probe"
BATCH = 256 * 1024
SOPS = "ansible_collections.community.sops.plugins.module_utils.sops"
SOPS_VARS = "ansible_collections.community.sops.plugins.vars.sops"
FOREIGN = {"ansible_collections", "node_modules", "site-packages"}
MAX_FILE = 4 * 1024 * 1024

# playgate can mask any longer value, unless it is a host's name.
MAX_READ = 64
MAX_READS = 4000

_told: set[int] = set()
_read: set[str] = set()
_opened: set[str] = set()
_plain: list[str] = []
# Each file with encrypted parts, and whether they all opened.
vaults: dict[str, bool] = {}


def install() -> None:
    @wrap(VaultLib, "decrypt_and_get_vault_id")
    def learned(decrypt: Function, *args: Any, **kwargs: Any) -> Any:
        result = decrypt(*args, **kwargs)
        _learn(result[0], _reads_a_file())
        if result[2].bytes != PROBE:
            _learn(result[2].bytes, whole_file=False)  # The password, wherever it came from.
        return result

    @wrap(DataLoader, "load_from_file")
    def opened_early(load: Function, self: Any, file_name: str, *args: Any, **kwargs: Any) -> Any:
        """For variables files outside the project."""
        open_early(self, self.path_dwim(file_name))
        return load(self, file_name, *args, **kwargs)


def decrypt_something() -> None:
    vault = VaultLib([("default", VaultSecret(PROBE))])
    vault.decrypt(vault.encrypt("?"))
    if not was_told("?"):
        raise LookupError("decryption no longer passes through decrypt_and_get_vault_id")


def tell(text: str) -> None:
    """Sends a secret text, with the values inside it if it is YAML or JSON."""
    if was_told(text):
        return
    _told.add(hash(text))
    # libyaml refuses Ansible's own kinds of text, which `str` would leave as they are.
    text = str.__str__(text)
    values = list(_values(text))
    # A vaulted template reaches the host with its tags filled in, so only the rest can match.
    texts = [text, JINJA.sub("\n", text)] if JINJA.search(text) else [text]
    values += [JINJA.sub("\n", value) for value in values if JINJA.search(value)]
    for value in values + texts:
        for start in range(0, len(value), BATCH):
            channel.emit("secret", value=value[start : start + BATCH])


def note_read(value: Any) -> None:
    """A secret too short or too common to mask everywhere is hidden in the tasks that have read it."""
    if isinstance(value, str | int) and not isinstance(value, bool) and len(_read) < MAX_READS:
        _read.update(line for line in map(str.strip, str(value).splitlines()[:100]) if len(line) <= MAX_READ)


def note_all_read(value: Any, depth: int = 4) -> None:
    if not isinstance(value, dict | list | tuple):
        note_read(value)
    elif depth:
        for part in value.values() if isinstance(value, dict) else value:
            note_all_read(part, depth - 1)


def forget_read() -> None:
    """A worker begins with what the controller had read."""
    _read.clear()


def send_read(host: str) -> None:
    channel.emit("read", host=host, values=sorted(_read))


def was_told(text: str) -> bool:
    return hash(text) in _told


def _values(text: str) -> Iterator[str]:
    # Parsed as events: scalars keep their spelling, and tags and aliases cost nothing.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    expects_key: list[bool | None] = []
    with contextlib.suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionEndEvent):
                expects_key.pop()
            elif isinstance(event, yaml.NodeEvent):
                is_key = expects_key[-1] if expects_key else None
                if is_key is not None:
                    expects_key[-1] = not is_key
                if isinstance(event, yaml.CollectionStartEvent):
                    expects_key.append(isinstance(event, yaml.MappingStartEvent) or None)
                elif isinstance(event, yaml.ScalarEvent) and expects_key and not is_key:
                    yield from {event.value, *_as_number(event)}


def _as_number(scalar: Any) -> Iterator[str]:
    """YAML reads `0123` as 83 and `1_000` as 1000, and Ansible prints those."""
    if scalar.implicit[0] and re.fullmatch(r"[-+.0-9][-+.:_0-9a-fA-Fxob]*", scalar.value):
        with contextlib.suppress(yaml.YAMLError, ValueError):
            yield str(yaml.safe_load(scalar.value))


def _learn(plain: bytes | str, whole_file: bool) -> None:
    if isinstance(plain, str):
        tell(str(plain))
    elif b"\0" in plain:
        # A binary file can only be printed encoded, and then only its start is likely to be.
        tell(base64.b64encode(plain[:BATCH]).decode())
    else:
        tell(plain.decode(errors="replace"))
    task = getattr(multiprocessing.current_process(), "_task", None)
    if not whole_file and task is not None:
        note_read(plain if isinstance(plain, str) else plain.decode(errors="replace"))
    if whole_file and task is not None:
        channel.emit("sealed", task=task._uuid)


def _reads_a_file() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name in ("get_real_file", "get_text_file_contents", "_get_file_contents"):
            # A variables file is read through these too; its values are masked one by one.
            return frame.f_back is None or frame.f_back.f_code.co_name != "load_from_file"
        frame = frame.f_back
    return False


def open_early(loader: Any, path: str) -> None:
    """Ansible opens a vault when it needs one, but a host can show what is in it before that."""
    if path in _opened or not loader._vault.secrets:
        return
    _opened.add(path)
    with contextlib.suppress(OSError), open(path, "rb") as source:
        texts = [_open(loader, block[0]) for block in VAULT.finditer(source.read(MAX_FILE))]
        if texts:
            vaults[path] = None not in texts
        if texts and all(text is not None and not CODE.search(text) for text in texts):
            _plain.append(os.path.realpath(path))


def _open(loader: Any, vault: bytes) -> bytes | None:
    try:
        return bytes(loader._vault.decrypt(b"\n".join(vault.split())))
    except Exception:
        return None  # It belongs to another vault ID.


def plain_vaults() -> list[str]:
    """The files whose encrypted parts are known to be mere values, which nothing evaluates."""
    return _plain


def open_project(loader: Any) -> None:
    """Every variables file in the project, whether or not this run comes to load it."""
    for folder, inside, files in os.walk(".") if loader._vault.secrets else ():
        inside[:] = [name for name in inside if not name.startswith(".") and name not in FOREIGN]
        for name in files:
            path = os.path.abspath(os.path.join(folder, name))
            if os.path.splitext(name)[1] in (
                "",
                ".yml",
                ".yaml",
                ".json",
                ".ini",
                ".toml",
                ".vault",
            ) and os.path.isfile(path):
                open_early(loader, path)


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
    if b"ENC[AES256_GCM," in text and not VAULT.search(text):
        try:
            return bool(sys.modules[SOPS].Sops.decrypt(path))
        except Exception:
            return False
    return None not in [_open(loader, block[0]) for block in VAULT.finditer(text)]


def hand_down(vault_ids: list[str]) -> None:
    """An `ansible` that a task or a lookup starts gets the vault's passwords too."""
    if vault_ids:
        own = [*constants.DEFAULT_VAULT_IDENTITY_LIST, *vault_ids]
        os.environ["ANSIBLE_VAULT_IDENTITY_LIST"] = ",".join(dict.fromkeys(own))


def has_sops() -> bool:
    try:
        return importlib.import_module(SOPS) is not None
    except ImportError:
        return False


def watch_sops() -> None:
    module = sys.modules[SOPS]

    # Every plugin decrypts through the runner, in the versions of the collection that have one.
    @wrap(getattr(module, "SopsRunner", module.Sops), "decrypt")
    def learned(decrypt: Function, *args: Any, **kwargs: Any) -> Any:
        plain = decrypt(*args, **kwargs)
        _learn(plain, whole_file=True)
        return plain


def is_for_want_of_one(error: BaseException | None) -> bool:
    """Whether an error, or one behind it, came of a vault or a sops file that would not open."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
        if {VaultLib.__module__, SOPS} & set(modules) or "Vault" in type(error).__name__:
            return True
        error = error.__cause__ or getattr(error, "orig_exc", None) or error.__context__
    return False
