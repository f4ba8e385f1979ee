"""What the record says of one execution of a task, and what this run has learnt about its host so far."""

import dataclasses
import functools
from typing import Any

from .. import notes, results
from ..seams.task_run import TaskRun
from . import places, store
from .patches import replay

TOPIC = "replay"
# In the table `known`: a replay has been through the host's entry.
IS_READ = "read"


@dataclasses.dataclass
class Learnt:
    # By name, what each guessed variable was made from.
    guessed: dict[str, str] = dataclasses.field(default_factory=dict)
    # The variables that a change by the request has registered.
    changed: dict[str, bool] = dataclasses.field(default_factory=dict)
    # By name and cause: `request` or `existing` for a change, or else the task that may make one.
    notified: dict[str, str] = dataclasses.field(default_factory=dict)
    # The paths that the request writes or removes whole, with the task.
    rewritten: dict[str, str] = dataclasses.field(default_factory=dict)
    # By role, the last task in which the request installs, and all of the packages.
    installing: dict[str, tuple[str | None, list[str]]] = dataclasses.field(default_factory=dict)
    # `facts` or `variables`, and the task that would have given some.
    lacking: dict[str, str] = dataclasses.field(default_factory=dict)
    # What playgate has been told of this host, such as the edited files that it loads.
    told: dict[str, bool] = dataclasses.field(default_factory=dict)


def learnt(host: str) -> Learnt:
    own = Learnt()
    for kind, key, value in notes.read(TOPIC, notes.key(host)):
        vars(own)[kind].pop(key, None) if value is None else vars(own)[kind].update({key: value})
    return own


class Memory:
    """For one task on one host."""

    def __init__(self, run: TaskRun) -> None:
        self.run, self.host, self.stage = run, run.host, replay().stage
        self.turn, self.learnt = places.turn(run), learnt(run.host)
        # Whichever host comes first runs such a task.
        owner = store.ANY_HOST if run.task.run_once else run.host
        self.known, self.base = store.table("known", owner), store.table("base", owner)

    @functools.cached_property
    def recorded(self) -> dict[str, Any]:
        return store.host(self.host)

    @functools.cached_property
    def answers(self) -> list[dict[str, Any]] | None:
        """Those of this turn, if this stage is at the commit of the host's entry."""
        own = replay()
        if self.stage == "request":
            return None
        entry = self.recorded.get("playbooks", {}).get(own.playbook)
        if not entry or (entry["commit"], entry.get("requirements")) != (own.commit, own.requirements):
            return None
        if self.turn.number == 0 and not self.learnt.told.get(IS_READ):
            self.learn("told", IS_READ, True)
            store.table("known", self.host).add(f"{IS_READ} {own.playbook}", True)
        module, listed = results.action(self.run.task), entry["answers"].get(self.turn.at, [])
        return [one for one in listed if (one.get("turn", 0), one["module"]) == (self.turn.number, module)]

    @property
    def has_an_entry(self) -> bool:
        key = f"{IS_READ} {replay().playbook}"
        return self.answers is not None or key in store.table("known", self.host).notes

    def recall(self, question: str, by_position: Any) -> Any:
        """At the entry's commit, `by_position` is the answer. Later stages get it for the question."""
        if self.answers is None:
            return self.known.notes.get(question)
        # Only an execution whose result was registered has all of it.
        known = self.known.notes.get(question)
        is_richer = isinstance(by_position, dict) and len(by_position) > len(known or ())
        if by_position is not None and (known is None or is_richer):
            self.known.add(question, by_position)
        return by_position

    def learn(self, kind: str, key: str, value: Any) -> None:
        own = vars(self.learnt)[kind]
        if own.get(key) != value:
            own.pop(key) if value is None else own.update({key: value})
            for host in self.run.variables["ansible_play_batch"] if self.run.task.run_once else [self.host]:
                notes.add(TOPIC, notes.key(host), [[kind, key, value]])


def of(run: TaskRun) -> Memory:
    return run.find(Memory) or run.keep(Memory(run))
