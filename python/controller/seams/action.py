"""An action plugin: the part of a task that runs on the controller."""

from typing import Any

from ansible.plugins.loader import module_loader

from . import connection, plugins, task_run
from .connection import Connection
from .protocols import Result, Task, Variables
from .seam import Around, Function, LateSeam, Seam, constructor
from .state import Plugin

BASE = "ansible.plugins.action:ActionBase"


class Action(Plugin):
    @property
    def task(self) -> Task:
        task: Task = self.plugin._task
        return task

    @property
    def connection(self) -> Connection:
        return Connection.of(self.plugin._connection)

    @property
    def is_stock(self) -> bool:
        """Any other action plugin might reach the host by a way of its own."""
        return plugins.is_stock(plugins.file_of(self.plugin))

    @property
    def is_pipelined(self) -> bool:
        return bool(self.plugin._is_pipelining_enabled("new"))

    @property
    def becomes_unprivileged(self) -> bool:
        return bool(self.plugin._is_become_unprivileged())

    def template(self, value: Any) -> Any:
        return self.plugin._templar.template(value)

    def shell(self, command: str, sudoable: bool = True) -> Result:
        return dict(self.plugin._low_level_execute_command(command, sudoable=sudoable))

    def run_module(self, name: str, args: dict[str, Any], variables: Variables) -> Result:
        return dict(self.plugin._execute_module(name, args, task_vars=variables))

    def module_file(self, name: str) -> str:
        """Of the module in Python that the name stands for in this task, or empty."""
        return str(module_loader.find_plugin(name, ".py", collection_list=self.task.collections) or "")

    def find_file(self, folder: str, name: str) -> str:
        """On the controller, where `copy` or `template` would look."""
        return str(self.plugin._find_needle(folder, name))

    def remove_temporary_folder(self) -> None:
        self.plugin._remove_tmp_path(self.plugin._connection._shell.tmpdir)

    def set_check_mode(self, value: bool) -> None:
        # In 2.16, some actions ask the context.
        self.task.check_mode = self.plugin._play_context.check_mode = value

    def by_openssh(self, variables: Variables, template: Function) -> Connection:
        """Another connection to its host, whichever plugin its own is."""
        return connection.with_options("ansible.builtin.ssh", self.plugin._play_context, variables, template)


def _outermost(stock: Function, around: Around) -> Function:
    def run(plugin: Any, *args: Any, **kwargs: Any) -> Any:
        own = task_run.current()
        if own is None or own.is_acting:
            return stock(plugin, *args, **kwargs)
        own.is_acting = True
        try:
            return around(lambda *_: stock(plugin, *args, **kwargs))(own, Action.of(plugin))
        finally:
            own.is_acting = False

    return run


MAKE = constructor(BASE, needs=(task_run.RUN,))
LOAD = Seam("ansible.plugins.loader:action_loader.get")
# For each action that no other has started. A handler gets the `TaskRun` and the `Action`.
RUN = LateSeam(f"{BASE}.run", MAKE, _outermost)
# A handler of these gets the `Action` first.
STAT = LateSeam(f"{BASE}._execute_remote_stat", MAKE, Action.adapter)
FETCH_DIFF = LateSeam(f"{BASE}._get_diff_data", MAKE, Action.adapter)
PARSE_OUTPUT = LateSeam(f"{BASE}._parse_returned_data", MAKE, Action.adapter)
COPY_FILE = LateSeam("ansible.plugins.action.copy:ActionModule._copy_file", MAKE, Action.adapter)


def copies_files(action: Action) -> bool:
    return hasattr(action.plugin, COPY_FILE.name)
