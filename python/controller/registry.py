"""All that playgate changes inside Ansible, in order, and the proof that each change took effect.

A guard without that proof stops the run before any task. Any other patch is dropped, and playgate says so.
"""

import multiprocessing
from collections.abc import Callable
from typing import Any

from . import channel
from .host_keys import other_clients, ssh
from .locks import gate
from .masking import forced_diffs, native, provenance, stdout, vaults
from .reach import batches, orders, prompts, sources
from .record import inventories, isolation, listening, lookups, replay  # noqa: F401 - they add handlers.
from .record import patches as record
from .rehearsal import tasks as rehearsal
from .reporting import diff_faults, effects, outputs
from .retries import attempts
from .seams import trial
from .seams.seam import Patch
from .threads import choice, late_facts, memos
from .transport import by_name, lazy_folders, masters, routes
from .tuning import login_throttle, mitogen, pipelining, settings, shortcuts, workers
from .unknowns import carry_on

# Where patches meet at a seam, an earlier one runs around the later ones.
PATCHES = [
    orders.PATCH,
    # It takes a task's commands away before anything below can send them to the host.
    rehearsal.PATCH,
    pipelining.PATCH,
    # What it spares a host neither counts as a use of the connection nor needs the lock.
    lazy_folders.PATCH,
    # An idle connection ends first, then a task asks for the lock, and then it goes to a resident.
    masters.PATCH,
    gate.PATCH,
    routes.PATCH,
    # It executes a task a second time, and each execution has an effect of its own.
    carry_on.PATCH,
    prompts.PATCH,
    effects.PATCH,
    diff_faults.PATCH,
    sources.PATCH,
    # What these hear or answer, the patches above check and report like anything else.
    record.LISTENING,
    record.REPLAY,
    record.STAND_INS,
    record.SOPS,
    forced_diffs.PATCH,
    vaults.VAULT,
    vaults.SOPS,
    provenance.PATCH,
    native.PATCH,
    stdout.PATCH,
    outputs.PATCH,
    ssh.WRAPPER,
    ssh.ERRORS,
    other_clients.PATCH,
    # A retry catches up with the attempt before it, and only then does the batch end.
    batches.PATCH,
    attempts.PATCH,
    login_throttle.PATCH,
    settings.SSH_ARGS,
    mitogen.PATCH,
    workers.POLLING,
    workers.WARMING,
    late_facts.PATCH,
    # A task forks only for what it really does, and steps aside only while it really waits.
    choice.PATCH,
    shortcuts.PATCH,
    *(memos.TEMPLATES, memos.VARIABLES, memos.PLUGINS, memos.KEYWORDS),
    *(memos.OPTIONS, memos.COPIES, memos.CALLERS),
    # Last, since it may run a module's action again.
    by_name.PATCH,
]
# The survey needs these, and proves them. All the rest wait for the orders.
FOR_THE_SURVEY = [vaults.VAULT, vaults.SOPS, provenance.PATCH, native.PATCH, ssh.WRAPPER]
# Last, since no proof can start a process after them.
FOR_THE_SURVEY += [record.LISTENING, record.SOPS, record.STAND_INS]
AT_THE_START = [*FOR_THE_SURVEY, orders.PATCH, sources.PATCH, prompts.PATCH, other_clients.PATCH]


def start() -> None:
    for rank, patch in enumerate(PATCHES):
        patch.rank = rank
    for patch in AT_THE_START:
        if _install(patch) and patch in FOR_THE_SURVEY:
            _step(patch, _prove)
            _step(patch, _set_up)
    orders.FOLLOWERS.append(_follow_orders)


def _follow_orders() -> None:
    later = [patch for patch in PATCHES if patch not in AT_THE_START and _install(patch)]
    unproven = [patch for patch in AT_THE_START if patch not in FOR_THE_SURVEY and patch.wanted()] + later
    for patch, fault in zip(unproven, _prove_in_a_fork(unproven), strict=True):
        _step(patch, _set_up) if fault is None else _give_up(patch, fault)


def _install(patch: Patch) -> bool:
    return bool(patch.wanted()) and _step(patch, Patch.install)


def _set_up(patch: Patch) -> None:
    if patch.setup:
        patch.setup()


def _prove(patch: Patch) -> None:
    for seam in patch.seams:
        seam.check()
    if patch.proof:
        with channel.diverted():
            patch.proof()


def _step(patch: Patch, step: Callable[[Patch], None]) -> bool:
    try:
        step(patch)
    except Exception as error:
        _give_up(patch, str(error))
        return False
    return True


def _give_up(patch: Patch, cause: str) -> None:
    if patch.is_guard:
        patch.stop(cause)
    patch.remove()
    channel.emit("dropped_patch", name=patch.name, cause=cause)


def _prove_in_a_fork(patches: list[Patch]) -> list[str | None]:
    """Returns each patch's fault, or None. The plugins that a proof loads would shadow the project's."""

    def prove(faults: Any) -> None:
        trial.prepare()
        for patch in patches:
            patch.remove()
        for patch in patches:
            patch.install()
            try:
                _prove(patch)
                faults.send(None)
            except Exception as error:
                faults.send(str(error))
            patch.remove()

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    fork = context.Process(target=prove, args=[theirs])
    with ours:
        with theirs:
            fork.start()
        faults: list[str | None] = []
        for _ in patches:
            try:
                faults.append(ours.recv())
            except EOFError:
                faults.append("Ansible ended while it was being proven")
    fork.join()
    return faults
