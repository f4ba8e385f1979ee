"""What `ssh` would be given for each host, so that `validate` can look up its host key."""

import shlex
from typing import Any

from ansible import constants

from ..seams import templating
from ..seams.playbook import PlaybookRun


def describe(run: PlaybookRun, are_wanted: bool) -> dict[str, list[Any]]:
    found, unaddressed = [], []
    for host in run.inventory.get_hosts("all") if are_wanted else []:
        try:
            arguments = _ssh_arguments(run, host)
        except Exception:  # Its variables need a vault password or a running play.
            unaddressed.append(host.name)
            continue
        if arguments is not None:
            found.append({"host": host.name, "arguments": arguments})
    return {"endpoints": found, "unaddressed": unaddressed}


def _ssh_arguments(run: PlaybookRun, host: Any) -> list[str] | None:
    variables = run.variables.get_vars(host=host, include_hostvars=False)
    template = templating.evaluator(run.loader, variables)

    def option(name: str) -> Any:
        return template(
            constants.config.get_config_value(
                name, plugin_type="connection", plugin_name="ssh", variables=variables
            )
        )

    connection = template(variables.get("ansible_connection", constants.DEFAULT_TRANSPORT))
    if connection.rsplit(".", 1)[-1] not in ("ssh", "smart"):
        return None
    port = ["-o", f"Port={option('port')}"] if option("port") else []
    extra = f"{option('ssh_common_args') or ''} {option('ssh_extra_args') or ''}"
    address = template(variables.get("ansible_host", host.name))
    return [*shlex.split(option("ssh_args") or ""), *port, *shlex.split(extra), "--", str(address)]
