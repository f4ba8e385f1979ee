"""A file's state, and what of it may leave the host."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
from typing import NamedTuple

# Ansible's own default for `max_diff_size`.
MAX_TEXT = 104448
LIKE_A_KEY = re.compile(
    rb"PRIVATE KEY|SECRET-KEY-|PuTTY-User-Key|OpenVPN Static key"
    rb"|(?i:(?:private|preshared)[_-]?key)\s*[=:]\s*\S{32}|\bsecret\s+\"[\w+/=]{16}"
    # One long word with a digit in it, or lines of base64.
    rb"|\A\s*(?=\S*\d)[\w+/=]{16,}\s*\Z|\A(?:[\w+/=]{60,}\s+){2}"
)
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}


class State(NamedTuple):
    kind: str
    mode: int
    uid: int
    gid: int
    # Equal for equal content.
    content: str
    text: bytes | None
    # Why there is no text.
    lack: str | None


def read(root: str, path: str, with_text: bool = True) -> State | None:
    try:
        own = os.lstat(root + path)
    except OSError:
        return None
    kind = KINDS.get(stat.S_IFMT(own.st_mode), "special")
    state = State(kind, stat.S_IMODE(own.st_mode), own.st_uid, own.st_gid, "", b"", None)
    if kind == "link":
        return state._replace(content=os.readlink(root + path))
    if kind != "file":
        return state
    state = state._replace(content=f"{own.st_size} {own.st_mtime_ns}", text=None, lack="too large to show")
    if not with_text:
        return state._replace(lack="its earlier content was not kept")
    if own.st_size > MAX_TEXT:
        return state
    flags = os.O_NOFOLLOW | os.O_NONBLOCK
    with contextlib.suppress(OSError), open(os.open(root + path, flags), "rb") as file:
        text = file.read(MAX_TEXT)
        state = state._replace(content=hashlib.sha256(text).hexdigest(), text=text, lack=None)
        return state._replace(text=None, lack="binary file") if b"\0" in text else state
    return state


def secrecy(root: str, path: str, state: State | None) -> str | None:
    if state is None or state.kind != "file":
        return None
    if LIKE_A_KEY.search(state.text or b""):
        return "hidden, because it looks like a key"
    closed, folder = not state.mode & stat.S_IROTH, path
    while not closed and folder != "/":
        folder = os.path.dirname(folder)
        with contextlib.suppress(OSError):
            closed = not os.stat(root + folder).st_mode & stat.S_IXOTH
    return "hidden, because it is closed to other users" if closed else None
