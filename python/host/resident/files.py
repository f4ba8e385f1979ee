"""What Ansible otherwise needs a shell or sftp for: its temporary folders, and the files in them."""

import io
import os
import pwd
import shutil
import stat
from typing import Any

from .. import wire

CHUNK_BYTES = 2 << 20


class Files:
    """An error makes the controller ask again in the stock way, so it gets the stock message."""

    def __init__(self) -> None:
        self.folders: set[bytes] = set()
        self.upload: Any = None

    def home(self, user: bytes) -> wire.Message:
        home = pwd.getpwnam(str(user.decode("ascii"))).pw_dir if user else os.environ["HOME"]
        return {}, [home.encode("ascii")]

    def make_folder(self, folder: bytes) -> wire.Message:
        umask = os.umask(0o77)
        try:
            os.makedirs(folder)
        finally:
            os.umask(umask)
        self.folders.add(folder)
        return {}, []

    def remove_folder(self, folder: bytes) -> wire.Message:
        self.folders.discard(folder)
        shutil.rmtree(folder)
        return {}, []

    def permit(self, bits: bytes, *paths: bytes) -> wire.Message:
        for path in paths:
            os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | int(bits))
        return {}, []

    def put(self, path: bytes, mode: bytes, chunk: bytes) -> wire.Message:
        """The first chunk comes with a mode, and the last is a short one."""
        if mode:
            self.upload = io.FileIO(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, int(mode)), "w")
        complete = self.upload.write(chunk) == len(chunk)
        if len(chunk) < CHUNK_BYTES or not complete:
            self.upload.close()
        return ({}, []) if complete else ({"declined": "it could not write a file"}, [])

    def get(self, path: bytes, offset: bytes) -> wire.Message:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):
            return {"declined": "that is no plain file"}, []
        with open(path, "rb") as source:
            source.seek(int(offset))
            return {"mode": mode & 0o777}, [source.read(CHUNK_BYTES)]

    def disown(self) -> wire.Message:
        self.folders.clear()
        return {}, []

    def clean_up(self) -> None:
        for folder in self.folders:
            shutil.rmtree(folder, True)
