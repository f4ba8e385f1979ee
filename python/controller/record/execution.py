"""One execution of a task in a replay, or of an item of its loop."""

import dataclasses
import re
from typing import Any, NoReturn

from ansible.errors import AnsibleError

from ..seams.task_run import TaskRun
from ..unknowns.expressions import Render
from ..unknowns.step import Step
from ..unknowns.things import Cause
from . import handlers, memory, places, reads, stand_ins, vaults
from .patches import tell
from .questions import Question

NO_ANSWER = "the record has no answer to it"
WITHHELD = "it rests on a value that the record withholds"


class Execution:
    def __init__(self, run: TaskRun, step: Step) -> None:
        self.run, self.step, self.task, self.memory = run, step, run.task, memory.of(run)
        self.name, self.place = str(self.task.get_name()), places.next_one(run)
        self.is_of_the_request = self.memory.stage == "request"
        # What the host answered here, if this stage is at the commit of its entry.
        self.by_position = places.paired(self.place, self.memory.answers or [])
        self.notified_by = handlers.take(self.memory, self.task)
        self.question: Question | None = None
        # The host's answer to it, and what the template read if its conditions may rest on a stand-in.
        self.answer: dict[str, Any] | None = None
        self.inputs: str | None = None
        self.origin = handlers.REQUEST
        # The failure is one that the host gave, and the playbook expects.
        self.fails_as_recorded = False
        run.state(reads.Open).guessed = self.memory.learnt.guessed

    @property
    def identity(self) -> str:
        """It survives an edit of the task's arguments, and a move."""
        return stand_ins.digest(self.name, self.step.action, self.place.label)

    @property
    def own_renders(self) -> list[Render]:
        """Less those of the connection's settings."""
        step, written = self.step, re.findall(r"\w+", str([self.step.written, self.task.when]))
        late = step.renders[step.began :] if step.args is not None else []
        return [*step.loop, *late, *(one for one in step.renders if one.names.intersection(written))]

    @property
    def is_triggered(self) -> bool:
        """A change by the request has made it run."""
        conditions = (one for one in self.step.renders if one.is_of(self.task.when))
        by_a_result = any(one.names & self.memory.learnt.changed.keys() for one in conditions)
        return self.notified_by == handlers.REQUEST or by_a_result

    def edited_vault(self, marks: set[str]) -> str | None:
        """Tells playgate of each edited vault that the task uses, and returns why that makes it unknown."""
        names = set().union(*(render.names for render in self.own_renders)) if vaults.edits() else set()
        used = [edit.file for edit in vaults.edits() if edit.marks & marks or edit.names & names]
        for file in used:
            tell("unread", file=file, hosts=[self.run.host], task=self.name)
        return f"it uses `{used[0]}`, whose edit this plan cannot open" if used else None

    def tell_once(self, kind: str) -> None:
        """Of its host in the request's stage."""
        if self.is_of_the_request and not self.memory.learnt.told.get(kind):
            self.memory.learn("told", kind, True)
            tell(kind, host=self.run.host)

    def give_up(self, why: str | Cause) -> NoReturn:
        """The plan carries on, and the task is unknown until apply."""
        self.step.excuse = why if isinstance(why, Cause) else Cause(self.name, why=why)
        raise AnsibleError("The record cannot tell.")

    def note_for_the_request(self, **more: Any) -> None:
        if self.memory.stage == "base" and self.question:
            note = {"asked": dataclasses.asdict(self.question), "subject": self.question.subject, **more}
            own = {"task": self.identity, "answer": self.answer, "inputs": self.inputs}
            self.memory.base.add(self.question.key, note | own)
