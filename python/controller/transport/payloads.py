"""A module's script in parts, so that a host gets each of its files once."""

import base64
import dataclasses
import hashlib
import io
import marshal
import zipfile
import zlib

from .. import notes
from ..seams import ansiballz


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


@dataclasses.dataclass
class Payload:
    # The part of the script that is the same for every task, and the rest.
    wrapper: bytes
    call: bytes
    zipped: bytes
    digest: str

    def files(self) -> dict[str, tuple[str, bytes]]:
        """By its path: each file's digest, and its content compressed."""
        return dict(marshal.loads(notes.made_once(self.digest, self._unzip)))

    def _unzip(self) -> bytes:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(self.zipped))) as archive:
            contents = {path: archive.read(path) for path in archive.namelist()}
        files = {path: (digest(path.encode() + one), zlib.compress(one, 1)) for path, one in contents.items()}
        return marshal.dumps(files)


def split(module: str, script: bytes) -> Payload | None:
    parts = ansiballz.split(script)
    # Ansible builds each module's zip once, so a quick sum will do.
    return parts and Payload(*parts, notes.key(module, len(parts[2]), zlib.crc32(parts[2])))


def bytecode(files: dict[str, tuple[str, bytes]]) -> dict[str, bytes]:
    """For a host with the controller's version of Python."""

    def compiled(path: str, packed: bytes) -> bytes:
        try:
            return zlib.compress(
                marshal.dumps(compile(zlib.decompress(packed), path, "exec", dont_inherit=True)), 1
            )
        except (SyntaxError, ValueError):
            return b""

    name = digest(repr([one for one, _ in files.values()]).encode())
    kept = notes.made_once(
        name, lambda: marshal.dumps({path: compiled(path, one[1]) for path, one in files.items()})
    )
    return dict(marshal.loads(kept))
