"""A run of a playbook, as the controller sees it: its options, its plays and its recap."""

import os
from collections.abc import Iterator
from typing import Any

from ansible.playbook import Playbook
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.loader import add_all_plugin_dirs, become_loader, connection_loader, shell_loader
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.collection_loader._collection_finder import _get_collection_playbook_path
from ansible.vars.hostvars import HostVars

from ansible import context

from . import connection, versions
from .seam import Around, Function, Seam

STATS = "ansible.executor.stats:AggregateStats"


def option(name: str) -> Any:
    """Of the command line."""
    return context.CLIARGS[name]


def set_option(name: str, value: Any) -> None:
    context.CLIARGS._store[name] = value


def add_collections(*folders: str) -> None:
    """Ansible looks for `collections` in each of these, before its configured paths."""
    known = [os.path.dirname(path) for path in AnsibleCollectionConfig.playbook_paths]
    AnsibleCollectionConfig.playbook_paths = [*known, *folders]


def load_connections() -> None:
    """As a run does first of all. Before the survey and the proofs fork, it is done once for all three."""
    for loader in (connection_loader, shell_loader, become_loader):
        list(loader.all(class_only=True))


class PlaybookRun:
    current: "PlaybookRun"

    def __init__(self, executor: Any) -> None:
        self.executor, self.loader = executor, executor._loader
        self.inventory, self.variables = executor._inventory, executor._variable_manager

    @property
    def stats(self) -> Any:
        return self.executor._tqm._stats

    def state_limit(self, limit: str | None) -> None:
        """`ansible_limit` is the limit that a person gave, and never the hosts of a wave, shard or retry."""
        self.variables._options_vars.pop("ansible_limit", None)
        if limit:
            self.variables._options_vars["ansible_limit"] = limit

    def pass_for_an_apply(self) -> None:
        self.variables._options_vars["ansible_check_mode"] = False

    def set_forks(self, forks: int) -> None:
        if not hasattr(self.executor._tqm, "_forks"):
            raise LookupError("the task queue has no _forks")
        self.executor._tqm._forks = self.variables._options_vars["ansible_forks"] = forks

    def prepare_for(self, playbooks: list[str]) -> None:
        """As `ansible-playbook` does for those that it is given."""
        folders = [os.path.dirname(os.path.abspath(path)) for path in playbooks]
        for folder in dict.fromkeys(folders):
            add_all_plugin_dirs(folder)
        add_collections(*folders)

    def provide_hostvars(self) -> None:
        HostVars(self.inventory, self.variables, self.loader)

    def load(self, path: str, variable_files: list[str]) -> Iterator[tuple[Any, str]]:
        """Each play with its folder."""
        self.variables._extra_vars = {}
        for name in variable_files:
            self.variables._extra_vars.update(versions.load_variables(self.loader, name))
        _, path, collection = _get_collection_playbook_path(path) or (None, path, None)
        AnsibleCollectionConfig.default_collection = collection
        playbook = Playbook.load(path, variable_manager=self.variables, loader=self.loader)
        return ((play, play._included_path or playbook._basedir) for play in playbook.get_plays())

    def connect(self, play: Any, host: Any, variables: dict[str, Any]) -> connection.Connection:
        """The `ssh` connection of the play's tasks, made in the steps of Ansible's own task executor."""
        task, templar = Task(block=Block(play=play)), Templar(self.loader, variables)
        own = PlayContext(play=play).set_task_and_variable_override(
            task=task, variables=variables, templar=templar
        )
        own.post_validate(templar=templar)
        own.remote_addr = own.remote_addr or host.address
        own.update_vars(variables)
        return connection.with_options("ssh", own, variables, templar.template)


def set_default_strategy(name: str) -> None:
    Play.fattributes["strategy"].default = name
    if Play().strategy != name:
        raise LookupError("plays no longer take their default strategy from Play.fattributes")


def move(playbook: Any, out_of: str, folder: str) -> None:
    """A playbook sees the `group_vars` and `host_vars` of its folder."""
    if out_of in playbook._basedir:
        playbook._basedir = folder


class Batch:
    """The hosts that go through a play together."""

    def __init__(self, queue: Any, play: Any) -> None:
        self._queue, self.stats = queue, queue._stats
        self.hosts = [host.name for host in queue._inventory.get_hosts(play.hosts)]
        self.ending = "aborted"

    @property
    def failed(self) -> list[str]:
        return list(self._queue._failed_hosts)

    @property
    def unreachable(self) -> list[str]:
        return list(self._queue._unreachable_hosts)


def _of_a_run(stock: Function, around: Around) -> Function:
    def run(executor: Any) -> Any:
        PlaybookRun.current = PlaybookRun(executor)
        return around(lambda _: stock(executor))(PlaybookRun.current)

    return run


def _of_a_batch(stock: Function, around: Around) -> Function:
    def run(queue: Any, play: Any) -> Any:
        def last(batch: Batch) -> Any:
            try:
                code = stock(queue, play)
            except Exception as error:
                batch.ending = "ended_play" if type(error).__name__ == "AnsibleEndPlay" else "aborted"
                raise
            batch.ending = "aborted" if code & queue.RUN_FAILED_BREAK_PLAY else "finished"
            return code

        return around(last)(Batch(queue, play))

    return run


# A handler gets the `PlaybookRun`.
RUN = Seam("ansible.executor.playbook_executor:PlaybookExecutor.run", _of_a_run)
# A handler gets the `Batch`.
RUN_BATCH = Seam("ansible.executor.task_queue_manager:TaskQueueManager.run", _of_a_batch)
LOAD = Seam("ansible.playbook:Playbook.load")
ADD_TO_STAT = Seam(f"{STATS}.update_custom_stats")
SET_STAT = Seam(f"{STATS}.set_custom_stats")
