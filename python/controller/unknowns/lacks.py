"""Reads from a module's failure what it found missing. A module has no other way to say so."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .. import results
from .makes import SERVICES
from .things import DAEMON, GROUP, LIBRARY, PACKAGE, PATH, PROGRAM, SERVICE, USER, Lack

# No change on the host would mend these.
OWN_FAULT = re.compile(
    r"Unsupported parameters|missing required arguments|mutually exclusive|must be one of|Invalid options"
    r"|on the Ansible Controller|Could not find or access|following are missing"
    r"|^\w+ is required|is required (if|when|by|for state)"
)
NAME = r"""[`'"]?([\w.@$+-]*\w)[`'"]?"""
NAMED = [
    (USER, rf"(?:failed to look ?up|unknown|invalid|no such) user:? {NAME}"),
    (USER, rf"user {NAME} (?:does not exist|unknown)"),
    (GROUP, rf"(?:failed to look ?up|unknown|invalid) group:? {NAME}"),
    (GROUP, rf"group {NAME} does not exist"),
    (SERVICE, rf"(?:could not find the requested service|no service or tool found for:) {NAME}"),
    (SERVICE, rf"unit (?:file )?{NAME} (?:not found|does not exist|could not be found)"),
    (PACKAGE, rf"no package (?:matching )?{NAME}.* available"),
    (PACKAGE, rf"(?:installation candidate for|unable to locate package|unable to find a match:) {NAME}"),
    (PROGRAM, rf"failed to find required executable {NAME}"),
    (PROGRAM, rf"(?:^|: |/){NAME}: (?:command )?not found"),
    (PROGRAM, rf"{NAME} (?:must be installed|needs to be installed|not installed or not available)"),
    (
        PROGRAM,
        rf"(?:cannot find(?: the)?|unable to find (?:any of|required)) {NAME},? (?:cli|binary|to use|or)\b",
    ),
    (PROGRAM, rf"neither of {NAME} nor"),
    (PROGRAM, rf"command {NAME} not found"),
    (PROGRAM, rf"is the package {NAME} installed"),
]
NO_LIBRARY = re.compile(
    r"(?im)^.*(required python library|(module|library) is required|python module (not found|is missing)"
    r"|no module named|is not installed, try|python3?-\S+ must be installed).*$"
)
MISSING_PATH = re.compile(
    r"does not exist|doesn't exist|(?:is|are) missing|unable to find file|not found|no such file|is absent"
    r"|must be an existing|unable to change directory|can't (?:open|cd)|not a valid file"
    r"|directory nonexistent",
    re.I,
)
ABSOLUTE = re.compile(r"""(?<![\w:/])[/~][^\s'"`,;:()\[\]]+""")
NO_PROGRAM = re.compile(r"Error executing command|^\[Errno 2\] No such file")
NO_LISTENER = re.compile(
    r"connection refused|can't connect to|could not connect|connection aborted|fetching server api"
    r"|cannot connect to the \w+ daemon|unable to perform an operation on node|is not running",
    re.I,
)
# A source, a template or a lookup's file.
ON_THE_CONTROLLER = re.compile(
    r"(?:Could not find or access|access(?:ing)? the file|file in lookup:|the template file)"
    r" '?([^\s']*[^\s'.])"
)
NEARBY = re.compile(r"localhost|127\.0\.0\.1|::1|socket|\.sock|server API|on node|is not running")
NO_BECOME_USER = re.compile(
    r"Failed to (set \w+( mode)? on|change ownership of)( the| remote)? temporary files"
)


def read(action: str, args: Mapping[str, Any], result: Mapping[str, Any], becomes: str) -> list[Lack]:
    text = results.complaint(result)
    if OWN_FAULT.search(text):
        return []
    named = [Lack(kind, name) for kind, form in NAMED for name in re.findall(form, text, re.I | re.M)]
    named += [Lack(LIBRARY, found[0]) for found in NO_LIBRARY.finditer(text)]
    found = [*named, *_implied(action, args, result, text)]
    if becomes and NO_BECOME_USER.search(text):
        found.append(Lack(USER, becomes))
    # A user that "does not exist" says nothing about the task's paths.
    return [*found, *_paths(args, text, or_any=not found)]


def _implied(action: str, args: Mapping[str, Any], result: Mapping[str, Any], text: str) -> Iterator[Lack]:
    if "user must exist" in text:
        yield Lack(USER, str(args.get("user")))
    if action == "getent" and "could not be found" in text:
        yield Lack(GROUP if "group" in str(args.get("database")) else USER, str(args.get("key")))
    if action in SERVICES and re.search(r"service not found|unrecognized service", text, re.I):
        yield Lack(SERVICE, str(args.get("name")))
    command = result.get("cmd")
    words = [str(word) for word in command] if isinstance(command, list) else str(command).split()
    if NO_PROGRAM.search(text) and result.get("rc") == 2 and words:
        yield Lack(PATH if words[0].startswith("/") else PROGRAM, words[0])
        yield Lack(PROGRAM, posixpath.basename(words[0]))
    is_download = action in ("get_url", "unarchive")
    if NO_LISTENER.search(text) and NEARBY.search(f"{text} {args.get('url')}") and not is_download:
        yield Lack(DAEMON, action)


def _paths(args: Mapping[str, Any], text: str, or_any: bool) -> Iterator[Lack]:
    own = [str(args[key]) for key in ("chdir", "path", "dest", "src") if args.get(key)]
    for line in filter(MISSING_PATH.search, text.splitlines()):
        # Only the arguments tell where a path with a blank in it ends.
        whole = [path for path in own if " " in path and path in line]
        meant = [str(args["src"])] if args.get("src") and re.search("src|source", line, re.I) else own
        paths = whole or [path.rstrip(".!") for path in ABSOLUTE.findall(line)] or meant[:or_any]
        yield from (Lack(PATH, posixpath.normpath(path)) for path in paths)
