"""Takes apart the script that Ansible builds for a module: a wrapper around a zip of the module's files."""

import re

from ...host.resident.forks import ZIP

# Arguments are written with their newlines escaped, so they cannot hold this.
ZIP_BEGINS = re.compile(rb"""\n(?:    ZIPDATA = |zip_data=)(b?['"])UEsDB""")
CALL = b'\nif __name__ == "__main__":\n'
MAIN = re.compile(rb"""(?m)^if __name__ == ['"]__main__['"]:$""")
# The resident relies on this step of the wrapper.
LANDMARK = b"sys.path.insert(0, modlib_path)"


def split(script: bytes) -> tuple[bytes, bytes, bytes] | None:
    """The part that is the same for every task, the rest, and the zip in base64, which they name as `ZIP`."""
    found = ZIP_BEGINS.search(script)
    if not found or LANDMARK not in script:
        return None
    end = script.index(found[1][-1:], found.end())
    zipped = script[found.end(1) : end]
    wrapper, call, rest = (script[: found.start(1)] + ZIP.encode() + script[end + 1 :]).partition(CALL)
    # Before 2.19, the task's arguments are inside the wrapper.
    return (wrapper, call + rest, zipped) if call else (b"", wrapper, zipped)


def with_prologue(script: bytes, code: bytes) -> bytes:
    return MAIN.sub(lambda main: code + main[0], script, count=1)
