"""Says how each batch of a play ended. No callback hook tells a finished host from a dropped one."""

from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager

from .. import channel
from ..locks import owed_handlers
from ..seams.patching import Function, fire, require, wrap


def recap(stats: Any, hosts: Any) -> dict[str, Any]:
    return {host: stats.summarize(host) for host in hosts if host in stats.processed}


def install() -> None:
    @wrap(TaskQueueManager, "run")
    def watched(run: Function, self: Any, play: Any) -> Any:
        require("orders")
        require("callback")
        fire("batches")
        batch = [host.name for host in self._inventory.get_hosts(play.hosts)]
        ending = "aborted"
        try:
            code = run(self, play)
            if not code & self.RUN_FAILED_BREAK_PLAY:
                ending = "finished"
            return code
        except Exception as error:
            if type(error).__name__ == "AnsibleEndPlay":
                ending = "ended_play"
            raise
        finally:
            stopped = {*self._failed_hosts, *self._unreachable_hosts}
            owed_handlers.after_batch(host for host in batch if ending != "aborted" and host not in stopped)
            channel.emit(
                "batch_end",
                ending=ending,
                hosts=batch,
                dropped=list(self._failed_hosts),
                recap=recap(self._stats, batch),
            )
