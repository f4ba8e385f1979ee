"""Takes apart the script that Ansible has built for a module, so that a host gets each file once."""

import base64
import dataclasses
import hashlib
import io
import marshal
import re
import zipfile
import zlib

from ...host.resident.forks import ZIP
from .. import notes

# Arguments are written with their newlines escaped, so they cannot hold this.
ZIP_BEGINS = re.compile(rb"""\n(?:    ZIPDATA = |zip_data=)(b?['"])UEsDB""")
CALL = b'\nif __name__ == "__main__":\n'
# The resident relies on this step of the wrapper.
LANDMARK = b"sys.path.insert(0, modlib_path)"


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
    found = ZIP_BEGINS.search(script)
    if not found or LANDMARK not in script:
        return None
    end = script.index(found[1][-1:], found.end())
    zipped = script[found.end(1) : end]
    wrapper, call, rest = (script[: found.start(1)] + ZIP.encode() + script[end + 1 :]).partition(CALL)
    # Before 2.19, the task's arguments are inside the wrapper.
    parts = (wrapper, call + rest) if call else (b"", wrapper)
    # Ansible builds each module's zip once, so a quick sum will do.
    return Payload(*parts, zipped, notes.key(module, len(zipped), zlib.crc32(zipped)))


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
