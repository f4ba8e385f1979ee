"""Says how a resident must be started, if it is to stand in for a module's Python."""

import dataclasses
import os
import re
import shlex

PYTHON = re.compile(r"(?:/usr/bin/env )?([\w~/.@+-]+)(?: -[A-Za-z]+)*", re.A)
# Python, or a library under it, reads these as it starts. Any other variable is set in the module's fork,
# and so is never on a command line.
AT_START = re.compile(
    r"(_?PYTHON|LD_|DYLD_|LC_|MALLOC_|_ANSIBLE_).*|OPENSSL_(CONF|MODULES|ENGINES|.*FIPS.*)|__PYVENV_LAUNCHER__"
    r"|LANG|LANGUAGE|TZ|TZDIR|HOME|PATH|LOCPATH|NLSPATH|GCONV_PATH|GLIBC_TUNABLES|APT_CONFIG"
)


@dataclasses.dataclass(frozen=True)
class Interpreter:
    # Text for the shell: with the variables that it must be started with, and without them.
    start: str
    python: str
    program: str
    # The other variables.
    environment: tuple[bytes, ...] = ()


def of(python: str, environment: dict[str, str]) -> Interpreter | None:
    """None if a shell would make more of either."""
    found = PYTHON.fullmatch(python)
    if not found or not all(
        name.isascii() and name.isidentifier() and "\0" not in value for name, value in environment.items()
    ):
        return None
    early = [
        f"{name}={shlex.quote(value)} " for name, value in environment.items() if AT_START.fullmatch(name)
    ]
    late = [
        os.fsencode(f"{name}={value}") for name, value in environment.items() if not AT_START.fullmatch(name)
    ]
    return Interpreter("".join(early) + python, python, found[1], tuple(late))
