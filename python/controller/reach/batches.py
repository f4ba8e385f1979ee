"""Says how each batch of a play ended. No callback hook tells a finished host from a dropped one."""

from typing import Any

from .. import channel
from ..locks import owed_handlers
from ..seams import playbook
from ..seams.playbook import Batch
from ..seams.seam import REACH, Function, Patch
from . import orders

PATCH = Patch("batches", REACH, "Tells a host that finished a play from one that was dropped")
# It has no seam. The callback fires it.
CALLBACK = Patch("callback", REACH, "Reports the run")


def recap(stats: Any, hosts: Any) -> dict[str, Any]:
    return {host: stats.summarize(host) for host in hosts if host in stats.processed}


@PATCH.around(playbook.RUN_BATCH)
def with_its_ending(run: Function, batch: Batch) -> Any:
    orders.PATCH.require()
    CALLBACK.require()
    PATCH.has_fired = True
    try:
        return run(batch)
    finally:
        stopped = {*batch.failed, *batch.unreachable}
        owed_handlers.after_batch(
            host for host in batch.hosts if batch.ending != "aborted" and host not in stopped
        )
        channel.emit(
            "batch_end",
            ending=batch.ending,
            hosts=batch.hosts,
            dropped=batch.failed,
            recap=recap(batch.stats, batch.hosts),
        )
