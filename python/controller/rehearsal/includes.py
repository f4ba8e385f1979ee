"""A rehearsal enters an include that check mode would skip, but only for the tasks that run in the view."""

from typing import Any

from .. import notes
from ..seams import tasks, versions
from ..seams.protocols import Task
from .views import View

CHECK_MODE = "ansible_check_mode"
TOPIC = "steered"


def note_steered(view: View, include: Any) -> None:
    notes.add(TOPIC, view.key, [include.get_path()])


def guards(view: View, task: Task) -> list[Any]:
    """The further conditions for a task that does not run in the view."""
    found, steered = [], notes.read(TOPIC, view.key)
    for parent in tasks.parents(task) if steered else ():
        if hasattr(parent, "action") and parent.get_path() in steered:
            written = [condition for condition in parent.when if CHECK_MODE in str(condition)]
            found += written or [versions.trusted(f"not {CHECK_MODE}")]
    return found
