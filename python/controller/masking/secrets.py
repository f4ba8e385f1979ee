"""Tells playgate a secret, and notes the short values that a task has read."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import yaml

from .. import channel
from ..seams import task_run
from ..seams.task_run import TaskRun

JINJA = re.compile(r"{{.*?}}|{%.*?%}", re.DOTALL)
BATCH = 256 * 1024
# playgate can mask any longer value, unless it is a host's name.
MAX_READ = 64
MAX_READS = 4000

# playgate keeps a secret for the whole job, so this only spares it repeats.
_told: set[int] = set()


class Reads(set[str]):
    pass


def tell(text: str) -> None:
    """Sends a secret text, with the values inside it if it is YAML or JSON."""
    if was_told(text):
        return
    _told.add(hash(text))
    # libyaml refuses Ansible's own kinds of text, which `str` would leave as they are.
    text = str.__str__(text)
    values = list(_values(text))
    # A vaulted template reaches the host with its tags filled in, so only the rest can match.
    texts = [text, JINJA.sub("\n", text)] if JINJA.search(text) else [text]
    values += [JINJA.sub("\n", value) for value in values if JINJA.search(value)]
    for value in values + texts:
        for start in range(0, len(value), BATCH):
            channel.emit("secret", value=value[start : start + BATCH])


def was_told(text: str) -> bool:
    return hash(text) in _told


def note_read(value: Any) -> None:
    """A secret too short or too common to mask everywhere is hidden in the tasks that have read it."""
    read = task_run.scope().state(Reads)
    if isinstance(value, str | int) and not isinstance(value, bool) and len(read) < MAX_READS:
        read.update(line for line in map(str.strip, str(value).splitlines()[:100]) if len(line) <= MAX_READ)


def note_all_read(value: Any, depth: int = 4) -> None:
    if not isinstance(value, dict | list | tuple):
        note_read(value)
    elif depth:
        for part in value.values() if isinstance(value, dict) else value:
            note_all_read(part, depth - 1)


def send_read(run: TaskRun) -> None:
    channel.emit("read", host=run.host, values=sorted(run.state(Reads)))


def _values(text: str) -> Iterator[str]:
    # Parsed as events: scalars keep their spelling, and tags and aliases cost nothing.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    expects_key: list[bool | None] = []
    with contextlib.suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionEndEvent):
                expects_key.pop()
            elif isinstance(event, yaml.NodeEvent):
                is_key = expects_key[-1] if expects_key else None
                if is_key is not None:
                    expects_key[-1] = not is_key
                if isinstance(event, yaml.CollectionStartEvent):
                    expects_key.append(isinstance(event, yaml.MappingStartEvent) or None)
                elif isinstance(event, yaml.ScalarEvent) and expects_key and not is_key:
                    yield from {event.value, *_as_number(event)}


def _as_number(scalar: Any) -> Iterator[str]:
    """YAML reads `0123` as 83 and `1_000` as 1000, and Ansible prints those."""
    if scalar.implicit[0] and re.fullmatch(r"[-+.0-9][-+.:_0-9a-fA-Fxob]*", scalar.value):
        with contextlib.suppress(yaml.YAMLError, ValueError):
            yield str(yaml.safe_load(scalar.value))
