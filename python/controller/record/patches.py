"""The patches of this folder. Each file adds its own handlers."""

from typing import Any

from .. import channel, given
from ..seams import vault
from ..seams.seam import FIDELITY, REACH, Patch


def tell(kind: str, **fields: Any) -> None:
    """`src/model/told.rs` has the kinds."""
    channel.emit("record", **{kind: fields})


def replay() -> given.Replay:
    if given.job.replay is None:
        raise LookupError("this run is no replay")
    return given.job.replay


LISTENING = Patch(
    "listening", FIDELITY, "Tells what each host answers, for the record", lambda: given.job.listens
)
STAND_INS = Patch(
    "stand_ins",
    REACH,
    "In a replay, refuses every connection and process, and stands in for vaults, lookups and inventories",
    lambda: given.job.replay,
)
SOPS = Patch(
    "sops_stand_ins",
    FIDELITY,
    "In a replay, stands in for the values in a sops file",
    lambda: given.job.replay and vault.has_sops(),
)
REPLAY = Patch("replay", REACH, "Answers each task from the record of the hosts", lambda: given.job.replay)
