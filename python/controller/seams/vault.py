"""Ansible Vault and community.sops."""

import importlib
import inspect
import sys
import traceback
from typing import Any

from ansible.parsing.vault import VaultLib, VaultSecret

from .seam import Seam

SOPS = "ansible_collections.community.sops.plugins.module_utils.sops"

DECRYPT = Seam("ansible.parsing.vault:VaultLib.decrypt_and_get_vault_id")
LOAD_FILE = Seam("ansible.parsing.dataloader:DataLoader.load_from_file")


class _SopsSeam(Seam):
    def refresh(self) -> None:
        # Every plugin decrypts through the runner, in the versions of the collection that have one.
        if hasattr(sys.modules.get(SOPS), "SopsRunner"):
            self.owner_name = f"{SOPS}:SopsRunner"
        super().refresh()


SOPS_DECRYPT = _SopsSeam(f"{SOPS}:Sops.decrypt")
START_SOPS = Seam(f"{SOPS}:Popen")


def has_passwords(loader: Any) -> bool:
    return bool(loader._vault.secrets)


def decrypt(loader: Any, vault: bytes) -> bytes:
    return bytes(loader._vault.decrypt(vault))


def round_trip(text: str, password: bytes) -> None:
    vault = VaultLib([("default", VaultSecret(password))])
    vault.decrypt(vault.encrypt(text))


def sealed(text: str) -> bytes:
    return bytes(VaultLib([("default", VaultSecret(b"playgate's probe"))]).encrypt(text))


def without_a_password(vault: bytes) -> bytes:
    return bytes(VaultLib([]).decrypt(vault))


def is_reading_a_file() -> bool:
    """For a handler of `DECRYPT`. A variables file does not count, since its values are masked one by one."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name in ("get_real_file", "get_text_file_contents", "_get_file_contents"):
            return frame.f_back is None or frame.f_back.f_code.co_name != "load_from_file"
        frame = frame.f_back
    return False


def has_sops() -> bool:
    try:
        return importlib.import_module(SOPS) is not None
    except ImportError:
        return False


def sops_decrypt(path: str, **options: str) -> Any:
    return sys.modules[SOPS].Sops.decrypt(path, get_option_value=options.get)


def would_not_open(error: BaseException | None) -> bool:
    """Whether an error, or one behind it, came of a vault or a sops file."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
        if {VaultLib.__module__, SOPS} & set(modules) or "Vault" in type(error).__name__:
            return True
        error = error.__cause__ or getattr(error, "orig_exc", None) or error.__context__
    return False
