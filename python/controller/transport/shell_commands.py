"""The small shell commands around a module, done by the resident without a shell.

Only Ansible's exact wording, with paths that mean nothing else to a shell, is taken.
"""

import functools
import re
from collections.abc import Callable

from .resident import Resident

PATH = r"/[\w/.@+-]+"
TEMPORARY = rf"{PATH}/ansible-tmp-[\d.-]+"
HOME = re.compile(r"echo ~([a-zA-Z_][\w.-]*|)", re.A)
MAKE = re.compile(
    rf'\( umask 77 && mkdir -p "` echo {PATH} `" ?&& mkdir "` echo ({TEMPORARY}) `"'
    r' && echo (\S+)="` echo \1 `" \)',
    re.A,
)
REMOVE = re.compile(rf"rm -f -r ({TEMPORARY})/? > /dev/null 2>&1", re.A)
PERMIT = re.compile(rf"chmod u\+(x|rwx)((?: {PATH})+)", re.A)

# It gives what the command would print.
Chore = Callable[[Resident], bytes]


def recognise(command: str) -> Chore | None:
    for pattern, do in ((HOME, _home), (MAKE, _make), (REMOVE, _remove), (PERMIT, _permit)):
        if found := pattern.fullmatch(command):
            return functools.partial(do, words=[group.encode() for group in found.groups()])
    return None


def _home(resident: Resident, words: list[bytes]) -> bytes:
    return resident.ask("home", *words)[1][0] + b"\n"


def _make(resident: Resident, words: list[bytes]) -> bytes:
    folder, name = words
    resident.ask("make_folder", folder)
    resident.folders.add(folder)
    return b"%s=%s\n" % (name, folder)


def _remove(resident: Resident, words: list[bytes]) -> bytes:
    resident.folders.discard(words[0])
    resident.ask("remove_folder", *words)
    return b""


def _permit(resident: Resident, words: list[bytes]) -> bytes:
    resident.ask("permit", b"%d" % (0o100 if words[0] == b"x" else 0o700), *words[1].split())
    return b""
