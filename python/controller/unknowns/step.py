"""One execution of a task, or of an item of its loop, and what the plan can make of it."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from .. import notes, results
from ..reporting import touched
from ..seams import tasks
from ..seams.action import Action
from ..seams.task_run import TaskRun
from . import contents, doubts, elsewhere, expressions, forecast, lacks, links, makes
from .doubts import BLIND, PARTIAL, STALE, Doubt
from .expressions import Render
from .things import DAEMON, FILE, PACKAGE, PATH, Cause, Lack

TOPIC = "doubts"
# To choose a module, these actions try an expression on the facts, and gather those if it fails.
DISPATCHERS = {"service", "package", "dnf", "yum"}
LOOKERS = {"stat", "find", "slurp"}


@dataclasses.dataclass
class Loop:
    """What the items of a task's loop share."""

    # The expressions that gave the items.
    renders: list[Render] = dataclasses.field(default_factory=list)
    # The variables that an item has put in doubt.
    doubted: set[str] = dataclasses.field(default_factory=set)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | Mapping) else [] if value is None else [value]


class Step:
    def __init__(self, run: TaskRun) -> None:
        self.run, self.task, self.host = run, run.task, run.host
        self.action = results.action(self.task)
        self.variables = run.variables
        self.loop, self.renders = run.state(Loop).renders, expressions.watch()
        self.written = dict(self.task.args)
        # The action's arguments and its result, if the task got that far.
        self.args: dict[str, Any] | None = None
        self.result: Mapping[str, Any] = {}
        self.becomes = ""
        self.simulated = True
        # How many expressions came before the action's start and end.
        self.began = self.ended = 0
        self.input_doubt: Doubt | None = None
        self.own_doubt: Doubt | None = None
        # Set by a replay: why it cannot tell what the task does, and how far its made-up result holds.
        self.excuse: Cause | None = None
        self.made_up: Doubt | None = None

    @property
    def machine(self) -> str:
        return forecast.machine(self.task, self.variables)

    def doubts(self) -> dict[str, Doubt]:
        reads_others = any("hostvars" in render.names for render in self.loop + self.renders)
        known: dict[str, Doubt | None] = {}
        for host in notes.names(TOPIC) if reads_others else [notes.key(self.host)]:
            own = dict(notes.read(TOPIC, host))
            known.update({name: Doubt(**fields) for name, fields in own.items() if fields})
        if self.args is not None:
            known.update(dict.fromkeys(results.registered(self.task), self.own_doubt))
        return {name: doubt for name, doubt in known.items() if doubt}

    def swaying(self, conditions: Any) -> Doubt | None:
        read = [render for render in self.renders if render.is_of(_listed(conditions))]
        return doubts.swaying(read + self.loop, self.doubts()) if read else None

    def begin_action(self, becomes: str) -> None:
        self.input_doubt = self._input_doubt()
        self.args, self.becomes, self.simulated = dict(self.task.args), becomes, bool(self.task.check_mode)
        self.began = len(self.renders)

    def end_action(self, action: Action, result: Mapping[str, Any]) -> None:
        self.result = dict(result)
        with contextlib.suppress(AnsibleError):
            self._ask_about_packages(action)
        self.ended = len(self.renders)
        if self.task.register or self.action == "set_fact":
            self.own_doubt = self._result_doubt()

    def _input_doubt(self) -> Doubt | None:
        read = [render for render in self.renders if not render.is_of(self.task.when)]
        return doubts.swaying(read + self.loop, self.doubts())

    def was_skipped_for_the_plan(self) -> bool:
        return bool(self.result.get("skipped")) and results.skipped_for_check_mode(self.task, self.result)

    def _result_doubt(self) -> Doubt | None:
        name, of_command = str(self.task.get_name()), self.action in makes.COMMANDS
        if self.was_skipped_for_the_plan():
            return Doubt(BLIND, name, of_command=of_command)
        if self.made_up:
            return self.made_up
        if cause := self._lack() or self._look():
            return Doubt(STALE, cause.task, cause.likely, of_command)
        if doubt := self.input_doubt:
            return Doubt(doubt.kind, doubt.task, doubt.likely, of_command)
        return Doubt(PARTIAL, name, likely=True) if self.simulated and self.result.get("changed") else None

    def _lack(self) -> Cause | None:
        if not results.is_failure(self.result):
            return None
        lacked, said = self._lacked(), results.complaint(self.result)
        things = forecast.read(self.machine, [lack.name for lack in lacked])
        cause = links.explain(lacked, things, tasks.role_name(self.task))
        return cause or elsewhere.source(self.task, said) or elsewhere.daemon(self.args or {}, said)

    def _lacked(self) -> list[Lack]:
        return lacks.read(self.action, self.args or {}, self.result, self.becomes)

    def _ask_about_packages(self, action: Action) -> None:
        """Asks what the planned packages bring, but only if that matters: the host has to download them."""
        if results.is_failure(self.result) and not forecast.seen_view() and self._lacked():
            cause = self._lack()
            if cause is None or cause.likely:
                contents.ask(action, forecast.read(self.machine, []))

    def _look(self) -> Cause | None:
        """The earlier task that would change a path which this one reads."""
        args = self.args or {}
        if self.action in LOOKERS:
            paths = [
                path for key in ("path", "paths", "src", "dest", "name") for path in _listed(args.get(key))
            ]
        elif self.action in makes.COMMANDS:
            paths = lacks.ABSOLUTE.findall(f"{args.get('_raw_params')} {args.get('cmd')} {args.get('argv')}")
            paths = [path for path in paths if not path.startswith("/dev/")]
        else:
            return None
        things = forecast.read(self.machine, [posixpath.normpath(str(path)) for path in paths])
        tests = [links.alters, *[links.alters_within] * (self.action == "find")]
        return next(filter(None, (test(str(path), things) for test in tests for path in paths)), None)

    def fault(self) -> Render | None:
        """The expression that made the task fail, if one did."""
        since = self.ended if self.action in DISPATCHERS else self.began
        return expressions.last_fault(self.loop) or expressions.last_fault(self.renders[since:])

    def explain(self) -> Cause | None:
        """Why the task may well pass in an apply, though it has failed here."""
        if self.excuse:
            return self.excuse
        fault = self.fault()
        after_action = self.args is not None and any(fault is one for one in self.renders[self.ended :])
        if fault and ((cause := doubts.explain(fault, self.doubts())) or not after_action):
            return cause or elsewhere.source(self.task, str(fault.error))
        if fault:
            return None if doubts.is_own_fault(fault, self.doubts()) else self._lack()
        if self.action in ("fail", "assert") and not lacks.OWN_FAULT.match(results.complaint(self.result)):
            doubt = self.swaying([*self.task.when, self.result.get("assertion")])
        elif not results.is_failure(self.result):
            doubt = self.swaying([*_listed(self.task.failed_when), *_listed(self.task.until)])
        elif cause := self._lack():
            return cause
        elif lacks.OWN_FAULT.search(results.complaint(self.result)):
            return None
        elif self.input_doubt and self.input_doubt.kind == BLIND:
            return None if self._lacks_what_it_names() else Cause(self.input_doubt.task, likely=True)
        else:
            doubt = self.own_doubt if self.action in makes.COMMANDS else None
        return doubt.cause if doubt else None

    def _lacks_what_it_names(self) -> bool:
        """Whether what the task lacks is named by an argument that rests on nothing unknown."""
        args, known = self.args or {}, self.doubts()
        unsure = [render for render in self.renders if doubts.swaying([render], known)]
        sure = [
            str(args[key]) for key in args if not any(one.is_of([self.written.get(key)]) for one in unsure)
        ]
        return any(
            lack.name in (value, posixpath.normpath(value)) for lack in self._lacked() for value in sure
        )

    def removes_what_is_forecast(self) -> bool:
        """Check mode finds nothing to remove, where an apply will."""
        args = self.args or {}
        if self.action != "file" or args.get("state") != "absent" or self.result.get("changed"):
            return False
        lacked = [Lack(PATH, posixpath.normpath(path)) for path in touched.paths(args) if self.simulated]
        return (
            links.explain(lacked, forecast.read(self.machine, [one.name for one in lacked]), "") is not None
        )

    def remember_run(self) -> None:
        if self.args is None:  # An include, or a skip on known values.
            self._set_doubts(results.registered(self.task), None)
            return
        # To remove what is only forecast is no change to Ansible.
        acts = self.result.get("changed") or self.args.get("state") == "absent"
        made = acts and (self.simulated or forecast.seen_view())
        if made or self.was_skipped_for_the_plan():
            self._forecast(self.args, likely=False)
        facts = self.result.get("ansible_facts") or {}
        self._set_doubts(
            [*results.registered(self.task), *(facts if self.action == "set_fact" else [])], self.own_doubt
        )
        if facts and self.action != "set_fact":
            self._doubt_facts()

    def remember_blind(self, cause: Cause, likely: bool) -> None:
        """For a task that the plan could not run. An apply will run it or, if only `likely`, may."""
        args = self.args or self.run.arguments(self.task.args)[0]
        self._forecast(args, likely)
        names = [*results.registered(self.task), *(self.task.args if self.action == "set_fact" else [])]
        if self.action == "getent":
            names.append(f"getent_{args.get('database')}")
        self._set_doubts(names, Doubt(BLIND, cause.task, cause.likely, self.action in makes.COMMANDS))

    def _forecast(self, args: Mapping[str, Any], likely: bool) -> None:
        if not results.never_changes(self.task):
            things = makes.things(self.action, args, self.result)
            forecast.add(self.machine, things, self.task, likely)
            elsewhere.note(self.task, self.variables, args, things, likely)

    def _doubt_facts(self) -> None:
        things = forecast.read(self.machine, ["fact"])
        if self.action in ("package_facts", "service_facts"):
            name = self.action.replace("_facts", "s")
            parts = [(one, one.name) for one in things if one.kind in (PACKAGE, DAEMON)]
            parts += [(one, unit) for one in things if (unit := links.unit(one))]
        elif self.action in ("setup", "gather_facts"):
            name = "ansible_local"
            files = (one for one in things if one.kind == FILE and one.name.endswith(".fact"))
            parts = [(one, one.name.rsplit("/", 1)[-1].removesuffix(".fact")) for one in files]
        else:
            return
        names = tuple(part for _, part in parts)
        self._set_doubts([name], Doubt(STALE, parts[-1][0].task, True, parts=names) if parts else None)

    def _set_doubts(self, names: Iterable[str], doubt: Doubt | None) -> None:
        doubted = self.run.state(Loop).doubted
        # One item of a loop does not lift the doubt about another.
        names = [str(name) for name in names if doubt or name not in doubted]
        doubted.update(names if doubt else [])
        hosts = self.variables.get("ansible_play_batch", []) if self.task.run_once else [self.host]
        for host in map(notes.key, hosts if names else []):
            known = dict(notes.read(TOPIC, host))
            fields = doubt and {**dataclasses.asdict(doubt), "parts": list(doubt.parts)}
            notes.add(TOPIC, host, ([name, fields] for name in names if known.get(name) != fields))
