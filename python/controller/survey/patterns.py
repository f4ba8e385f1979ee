"""Finds the slip of a finger in a play's `hosts`. Any other unknown name may be another inventory's."""

import glob
import os
import re
from typing import Any

from ..seams import inventory as inventories

NAME = re.compile(r"[\w.-]+")
# One letter for another makes most short names into other good ones: `app` and `api`.
SHORTEST, SHORTEST_TO_REPLACE_IN = 3, 6


def misspelt(inventory: Any, pattern: Any) -> list[list[str]]:
    """Each name that matches nothing, with the group or host that it nearly is."""
    terms = (term.lstrip("!&").partition("[")[0] for term in inventories.terms(pattern))
    known = [*inventory.groups, *inventory.hosts, "localhost"]
    unknown = [
        term
        for term in terms
        if NAME.fullmatch(term) and term not in known and not _has_variables(inventory, term)
    ]
    pairs = ([term, next((name for name in known if is_a_slip(term, name)), "")] for term in unknown)
    return [[str(term), str(name)] for term, name in pairs if name]


def _has_variables(inventory: Any, name: str) -> bool:
    """Then the project knows the name, if only in another inventory."""
    folders = {inventories.playbook_folder(inventory), "."}
    folders.update(
        one for source in inventories.sources(inventory) for one in (source, os.path.dirname(source))
    )
    stems = (glob.escape(f"{folder}/{kind}_vars/{name}") for folder in folders for kind in ("group", "host"))
    return any(glob.glob(stem) or glob.glob(f"{stem}.*") for stem in stems)


def is_a_slip(typed: str, name: str) -> bool:
    """One letter is added, lost, swapped or replaced, or only the case or a separator differs."""
    if abs(len(typed) - len(name)) > 2:
        return False
    own, known = (re.split(r"[-_.]", text.lower()) for text in (typed, name))
    if "".join(own) == "".join(known):
        return True
    differing = [pair for pair in zip(own, known, strict=False) if pair[0] != pair[1]]
    if len(own) != len(known) or len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    # `web1` and `web2` are two things.
    if len(long) < SHORTEST or re.sub(r"\D", "", short) != re.sub(r"\D", "", long):
        return False
    at = len(os.path.commonprefix([short, long]))
    if len(short) != len(long):
        return short[at:] == long[at + 1 :]
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_swap or (len(long) >= SHORTEST_TO_REPLACE_IN and short[at + 1 :] == long[at + 1 :])
