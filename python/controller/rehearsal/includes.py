"""An include that a plan would leave out is let in for the view. Its other tasks stay out."""

from typing import Any

from .. import notes
from ..unknowns import expressions
from .views import View

CHECK_MODE = "ansible_check_mode"
TOPIC = "steered"


def note_steered(view: View, include: Any) -> None:
    notes.add(TOPIC, view.key, [include.get_path()])


def guards(view: View, task: Any) -> list[Any]:
    """The further conditions for a task that does not run in the view."""
    found, parent, steered = [], task._parent, notes.read(TOPIC, view.key)
    while steered and parent is not None:
        if hasattr(parent, "action") and parent.get_path() in steered:
            written = [condition for condition in parent.when if CHECK_MODE in str(condition)]
            found += written or [expressions.trusted(f"not {CHECK_MODE}")]
        parent = parent._parent
    return found
