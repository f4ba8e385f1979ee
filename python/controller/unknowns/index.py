"""Finds the things that could explain a lack, without a look at each: a loop may have forecast thousands."""

import re
from collections import defaultdict
from collections.abc import Iterable

from .links import bare, unit
from .things import FILE, FOLDER, GONE, GROUP, SCRIPT, STEM, TREE, USER, Thing

WORD = re.compile(r"\w+")


class Index:
    def __init__(self) -> None:
        self.things: list[Thing] = []
        self._known: set[Thing] = set()
        # Positions in `things`: by each word of a name, by a path that others lie below, and all the rest.
        self._by_word: dict[str, list[int]] = defaultdict(list)
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._general: list[int] = []

    def add(self, thing: Thing) -> None:
        # The same thing again says nothing new, unless it has been removed since.
        if thing in self._known:
            return
        self._known = set() if thing.kind == GONE else self._known
        self._known.update([thing] * (thing.kind != GONE))
        at = len(self.things)
        self.things.append(thing)
        if thing.kind in (FILE, FOLDER, SCRIPT, USER, GROUP) and not (
            unit(thing) or " install " in thing.name
        ):
            self._add_words(thing, at)
        elif thing.kind in (GONE, STEM, TREE) and not thing.name.endswith("bin"):
            self._by_name[thing.name.rstrip("/")].append(at)
            self._add_words(thing, at)
        else:
            self._general.append(at)

    def _add_words(self, thing: Thing, at: int) -> None:
        for word in set(WORD.findall(thing.name)):
            self._by_word[word].append(at)

    def about(self, names: Iterable[str]) -> list[Thing]:
        """The things that may bear on these names, in the order in which they were forecast."""
        found = set(self._general)
        for name in names:
            holders = [self._by_word.get(word, []) for word in WORD.findall(bare(name))]
            found.update(*sorted(holders, key=len)[:1])
            for end in re.finditer(r"[/.]|$", name):
                found.update(self._by_name.get(name[: end.start()], []))
        return [self.things[at] for at in sorted(found)]
