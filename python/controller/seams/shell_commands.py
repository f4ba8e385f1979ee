"""Recognises the small shell commands around a module.

Only Ansible's exact wording is taken, with paths that mean nothing else to a shell.
"""

import re

PATH = r"/[\w/.@+-]+"
TEMPORARY = rf"{PATH}/ansible-tmp-[\d.-]+"
WORDINGS = {
    "home": r"echo ~([a-zA-Z_][\w.-]*|)",
    "make_folder": rf'\( umask 77 && mkdir -p "` echo {PATH} `" ?&& mkdir "` echo ({TEMPORARY}) `"'
    r' && echo (\S+)="` echo \1 `" \)',
    "remove_folder": rf"rm -f -r ({TEMPORARY})/? > /dev/null 2>&1",
    "permit": rf"chmod u\+(x|rwx)((?: {PATH})+)",
}


def recognise(command: str) -> tuple[str, list[bytes]] | None:
    """What it does, and the words that vary."""
    for verb, wording in WORDINGS.items():
        if found := re.fullmatch(wording, command, re.A):
            return verb, [group.encode() for group in found.groups()]
    return None
