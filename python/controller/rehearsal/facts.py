"""Facts come from the host itself, except its local facts, which a role may just have written."""

from typing import Any

from ..seams.action import Action
from ..unknowns import forecast
from .routing import Route
from .views import View

LOCAL = "ansible_local"


def complete(view: View, action: Action, variables: dict[str, Any], result: dict[str, Any]) -> None:
    if LOCAL not in result.get("ansible_facts", {}):
        return
    task = action.task
    forecast.see(view.id)
    made = forecast.everything(forecast.machine(task, variables))
    if not any(thing.name.endswith(".fact") for thing in made):
        return
    args = {
        "gather_subset": ["!all", "!min", "local"],
        "fact_path": task.args.get("fact_path") or "/etc/ansible/facts.d",
    }
    # The host's own goes first, since the view has to make one for itself.
    action.remove_temporary_folder()
    with Route(view).taken_by(action):
        seen = action.run_module("ansible.legacy.setup", args, variables)
        action.remove_temporary_folder()
    result["ansible_facts"][LOCAL] = seen.get("ansible_facts", result["ansible_facts"]).get(LOCAL, {})
