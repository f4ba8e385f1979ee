"""Reads the command with which Ansible would start a module's Python."""

import dataclasses
import os
import re
import shlex

ASSIGNMENT = re.compile(r"""([A-Za-z_]\w*)=((?:[\w@%+=:,./-]|'[^']*'|"'")*) +""", re.A)
PYTHON = re.compile(r"(?:/usr/bin/env )?([\w~/.@+-]+)(?: -[A-Za-z]+)*", re.A)
# Python, or a library under it, reads these as it starts. Any other variable is set in the module's fork,
# and so is never on a command line.
AT_START = re.compile(
    r"(_?PYTHON|LD_|DYLD_|LC_|MALLOC_|_ANSIBLE_).*|OPENSSL_(CONF|MODULES|ENGINES|.*FIPS.*)|__PYVENV_LAUNCHER__"
    r"|LANG|LANGUAGE|TZ|TZDIR|HOME|PATH|LOCPATH|NLSPATH|GCONV_PATH|GLIBC_TUNABLES"
)


@dataclasses.dataclass(frozen=True)
class Command:
    # Text for the shell: what a Python must be started with.
    start: str
    python: str
    program: str
    environment: tuple[bytes, ...] = ()


def read(text: str) -> Command | None:
    early, late = "", []
    while found := ASSIGNMENT.match(text):
        if AT_START.fullmatch(found[1]):
            early += found[0]
        else:
            late.append(os.fsencode(shlex.split(found[0])[0]))
        text = text[found.end() :]
    python = PYTHON.fullmatch(text.strip())
    if not python or any(b"\0" in one for one in late):
        return None
    return Command(early + python[0], python[0], python[1], tuple(late))
