"""The callback that reports a run to playgate. It prints nothing and replaces no other callback."""

from typing import Any

from . import channel, given, results
from .locks import owed_handlers
from .masking import stdout
from .reach import batches, orders
from .record import handlers
from .reporting import outputs
from .retries import attempts
from .seams import output, playbook, tasks
from .seams.playbook import PlaybookRun
from .seams.protocols import Task
from .seams.versions import parts
from .survey import patterns
from .transport import masters, sessions
from .unknowns import forecast

MAX_NAME = 16 * 1024


class CallbackModule(output.Callback):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "playgate"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        self.planning = bool(playbook.option("check"))
        self.plays: list[Any] = []
        self.play = ""
        self.announced: set[str] = set()
        # What the items of a loop showed, by host and task; the loop's summary hides it.
        self.item_marks: dict[tuple[str, str], set[str]] = {}
        self.item_failures: dict[tuple[str, str], list[str]] = {}

    def v2_playbook_on_start(self, loaded: Any) -> None:
        orders.PATCH.require()
        batches.CALLBACK.has_fired = True
        self.plays = loaded.get_plays()

    def v2_playbook_on_play_start(self, play: Any) -> None:
        if tasks.uuid(play) == self.play:
            return  # The next batch of a serial play.
        self.play = tasks.uuid(play)
        inventory = PlaybookRun.current.inventory
        hosts = inventory.get_hosts(play.hosts, ignore_restrictions=True)
        addresses = {host.name: host.vars.get("ansible_host") for host in hosts}
        index = [tasks.uuid(one) for one in self.plays].index(tasks.uuid(play))
        attempts.note_play(index, bool(hosts))
        owed_handlers.begin_play(self.plays[index], self.plays)
        channel.emit(
            "play",
            index=index,
            pattern=play.hosts if isinstance(play.hosts, str) else ",".join(map(str, play.hosts)),
            hosts=list(addresses),
            misspelt=patterns.misspelt(inventory, play.hosts),
            tagged=not set(playbook.option("tags")) <= {"all", "always"},
            addresses={host: value for host, value in addresses.items() if isinstance(value, str)},
        )

    def announce(self, task: Task) -> None:
        if tasks.uuid(task) in self.announced:
            return
        batches.PATCH.require()
        self.announced.add(tasks.uuid(task))
        file, _, line = (task.get_path() or "").rpartition(":")
        channel.emit(
            "task",
            id=tasks.uuid(task),
            name=task.get_name()[:MAX_NAME],
            action=results.action(task),
            file=file or None,
            line=int(line) if line.isdigit() else None,
            handler=tasks.is_handler(task),
            tags=[str(tag) for tag in task.tags],
        )

    def v2_playbook_on_task_start(self, task: Task, is_conditional: bool) -> None:
        self.announce(task)

    def v2_playbook_on_handler_task_start(self, task: Task) -> None:
        self.announce(task)

    def v2_playbook_on_notify(self, handler: Any, host: Any) -> None:
        attempts.pending.notified(host.name, tasks.uuid(handler), tasks.handler_name(handler))
        owed_handlers.taken_up(host.name, handler)

    def v2_runner_on_start(self, host: Any, task: Task) -> None:
        self.announce(task)
        attempts.note_start(host.name, task)
        channel.emit("start", host=host.name, task=tasks.uuid(task))

    def v2_on_file_diff(self, result: Any) -> None:
        host, _, data = parts(result)
        if stdout.take_diff_request() and data.get("changed"):
            channel.emit("diff_place", host=host)
            stdout.place_diff()

    def marks(self, task: Task, data: Any, skipped: bool) -> set[str]:
        marks = set()
        if skipped:
            # A replay passes for an apply, so a false condition is false there too.
            is_settled = given.job.replay and "skip_reason" in data
            if self.planning and results.skipped_for_check_mode(task, data) and not is_settled:
                marks.add("not_previewed")
        elif self.planning and task.check_mode is False and not given.job.replay:
            marks.add("ran_for_real")
        elif not self.planning and task.check_mode is True and data.get("changed"):
            marks.add("simulated")
        return marks

    def item(self, result: Any, skipped: bool) -> None:
        host, task, data = parts(result)
        seen = self.item_marks.setdefault((host, tasks.uuid(task)), set())
        seen |= self.marks(task, data, skipped)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self.item(result, skipped=False)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        host, task, data = parts(result)
        messages = self.item_failures.setdefault((host, tasks.uuid(task)), [])
        if len(messages) < results.MAX_ITEMS:
            messages.append(results.message(data))
        self.item(result, skipped=False)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self.item(result, skipped=True)

    def report(self, result: Any, status: str, ignored: bool = False) -> None:
        host, task, data = parts(result)
        self.announce(task)
        marks = self.item_marks.pop((host, tasks.uuid(task)), None)
        if marks is None:
            marks = set() if status == "unreachable" else self.marks(task, data, status == "skipped")
        if status == "ok" and data.get("changed"):
            status = "changed"
        attempts.note_result(host, task, "ignored" if ignored else status, bool(data.get("changed")))
        owed_handlers.after_task(host, task, "ignored" if ignored else status, bool(data.get("changed")))
        if given.job.replay and status == "skipped":
            handlers.after_a_skip(host, task)
        if not self.planning and (data.get("changed") or "rc" in data):
            masters.note_change()
        hidden = "censored" in data
        outputs.after_task(hidden)
        if task.action == "playgate_marker" and "playgate_marker" in data:
            channel.emit("marker", host=host, text=data["playgate_marker"])
        of_items = self.item_failures.pop((host, tasks.uuid(task)), [])
        message = results.message(data, of_items) if status in ("failed", "unreachable") else None
        if results.action(task) == "debug" and status in ("ok", "changed"):
            message = results.printed(data)
        channel.emit(
            "result",
            host=host,
            task=tasks.uuid(task),
            status=status,
            ignored=ignored,
            hidden=hidden,
            marks=sorted(marks),
            message=message,
            delegate=str(task.delegate_to) if task.delegate_to and not hidden else None,
        )

    def v2_runner_on_ok(self, result: Any) -> None:
        self.report(result, "ok")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.report(result, "skipped")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.report(result, "failed", bool(ignore_errors))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.report(result, "unreachable", bool(parts(result)[1].ignore_unreachable))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        outputs.send(stats)
        attempts.hand_over(stats)
        owed_handlers.send()
        forecast.hand_over()
        sessions.end_all()
        channel.emit("stats", recap=batches.recap(stats, stats.processed))
