"""All that playgate changes inside Ansible, and the proof that each change took effect.

A guard that did not stops the run before any task. Any other patch is dropped, and playgate says so.
docs/development.md has the same list.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

from . import channel
from .host_keys import other_clients, ssh
from .locks import gate
from .masking import forced_diffs, native, provenance, secrets, stdout
from .reach import batches, orders, prompts, sources
from .rehearsal import tasks as rehearsal
from .reporting import diff_faults, effects, outputs
from .retries import attempts
from .seams import patching, probes
from .transport import masters, routes
from .tuning import bytecode, mitogen, pipelining, settings, shortcuts, workers
from .unknowns import carry_on, expressions

MASKING, HOST_KEYS, REACH, FIDELITY, TUNING = "masking", "host keys", "reach", "fidelity", "tuning"
GUARDS = (MASKING, HOST_KEYS, REACH)

ACTION = "ansible.plugins.action:ActionBase"
CALLBACK = "ansible.plugins.callback:CallbackBase"
CONNECTION = "ansible.plugins.connection:ConnectionBase"
COPY = "ansible.plugins.action.copy:ActionModule"
DEFAULT = "ansible.plugins.callback.default:CallbackModule"
DISPLAY = "ansible.utils.display:Display"
EXECUTOR = "ansible.executor.playbook_executor:PlaybookExecutor"
QUEUE = "ansible.executor.task_queue_manager:TaskQueueManager"
SSH = "ansible.plugins.connection.ssh:Connection"
STATS = "ansible.executor.stats:AggregateStats"
STRATEGY = "ansible.plugins.strategy:StrategyBase"
TASK = "ansible.executor.task_executor:TaskExecutor"
VARIABLES = "ansible.vars.manager:VariableManager"
VAULT = "ansible.parsing.vault:VaultLib"
WORKER = "ansible.executor.process.worker:WorkerProcess"


@dataclasses.dataclass(frozen=True)
class Patch:
    name: str
    role: str
    purpose: str
    # It gets the plugin's config or, where it waits for them, the orders.
    install: Callable[[Any], None]
    # Each function that it wraps, with the code of Ansible's that must still call it.
    targets: dict[str, str]
    # Puts the installed patch to use, and raises if that shows no effect.
    trial: Callable[[], None] = lambda: None
    applies: Callable[[], bool] = lambda: True


AT_START = [
    Patch(
        "vault",
        MASKING,
        "Learns each value that Ansible Vault decrypts",
        lambda _: secrets.install(),
        {
            f"{VAULT}.decrypt_and_get_vault_id": f"{VAULT}.decrypt",
            "ansible.parsing.dataloader:DataLoader.load_from_file": VARIABLES,
        },
        trial=secrets.decrypt_something,
    ),
    Patch(
        "sops",
        MASKING,
        "Learns each value that community.sops decrypts, where that is installed",
        lambda _: secrets.watch_sops(),
        {f"{secrets.SOPS}:Sops.decrypt": f"{secrets.SOPS_VARS}:VarsModule"},
        applies=secrets.has_sops,
    ),
    Patch(
        "provenance",
        MASKING,
        "Learns the values that are secret by their lookup, their name or `no_log`",
        lambda _: provenance.install(),
        {
            "ansible.plugins.loader:lookup_loader.get": provenance.LOOKS_UP,
            "ansible.plugins.loader:filter_loader.get": provenance.LOOKS_UP,
        },
        trial=provenance.read_a_secret,
    ),
    Patch(
        "native_masking",
        MASKING,
        "From 2.22 on, takes over Ansible's own masking for the log and the report",
        lambda _: native.install(),
        {f"{DISPLAY}._log": DISPLAY, "ansible.utils.display:mask_secrets": DISPLAY},
        applies=native.applies,
    ),
    Patch(
        "effects",
        MASKING,
        "Reports what each task changes, and takes the content of files out of its result",
        lambda _: effects.install(),
        {f"{TASK}._execute": TASK, f"{COPY}._copy_file": COPY, f"{ACTION}._execute_remote_stat": COPY},
    ),
    Patch(
        "verbose_output",
        MASKING,
        "Keeps diffs out of what `-vvv` prints",
        lambda _: forced_diffs.install(),
        {f"{ACTION}._get_diff_data": COPY, f"{DISPLAY}.vvv": SSH, f"{DISPLAY}.debug": SSH},
    ),
    Patch(
        "stdout",
        MASKING,
        "Keeps raw diffs, and errors under `no_log`, out of the stdout callback's output",
        lambda config: stdout.install(config["diff_mark"]),
        {
            f"{CALLBACK}._get_diff": DEFAULT,
            f"{CALLBACK}._handle_exception": f"{DEFAULT} {CALLBACK}",
            f"{CALLBACK}._dump_results": DEFAULT,
        },
    ),
    Patch(
        "outputs",
        MASKING,
        "Tells which `set_stats` values were set under `no_log`",
        lambda _: outputs.install(),
        {f"{STATS}.update_custom_stats": STRATEGY, f"{STATS}.set_custom_stats": STRATEGY},
    ),
    Patch(
        "ssh_wrapper",
        HOST_KEYS,
        "Sends ssh, sftp and scp through playgate's wrapper, whatever the inventory sets",
        lambda config: ssh.install(config["wrappers"]),
        {f"{CONNECTION}.get_option": SSH},
        trial=ssh.ask_for_the_program,
    ),
    Patch(
        "other_clients",
        HOST_KEYS,
        "Holds tasks that start ssh, and SSH libraries, to the same host keys and login",
        lambda config: other_clients.install(config["wrappers"]),
        {
            f"{ACTION}._compute_environment_string": ACTION,
            "ansible.executor.task_executor:start_connection": TASK,
        },
        applies=other_clients.applies,
    ),
    Patch(
        "prompts",
        REACH,
        "Fails a `pause` that waits for an answer",
        lambda _: prompts.install(),
        {"ansible.plugins.action.pause:ActionModule.run": TASK},
    ),
    Patch(
        "orders",
        REACH,
        "Holds the playbook until playgate has chosen its hosts",
        lambda config: orders.install(config, follow),
        {f"{EXECUTOR}.run": "ansible.cli.playbook:PlaybookCLI", "ansible.playbook:Playbook.load": EXECUTOR},
    ),
    Patch(
        "batches",
        REACH,
        "Tells a host that finished a play from one that was dropped",
        lambda _: batches.install(),
        {f"{QUEUE}.run": EXECUTOR},
    ),
    Patch(
        "inventory_sources",
        REACH,
        "Stops a dynamic inventory that failed from being read as a list of hosts",
        lambda _: sources.install(),
        {"ansible.plugins.loader:inventory_loader.get": "ansible.inventory.manager:InventoryManager"},
    ),
    Patch(
        "diff_faults",
        FIDELITY,
        "Lets a task pass whose diff cannot be made",
        lambda _: diff_faults.install(),
        {f"{ACTION}._parse_returned_data": ACTION, f"{ACTION}._execute_module": COPY},
    ),
    Patch(
        "ssh_errors",
        FIDELITY,
        "Reports why ssh failed, in place of a broken pipe",
        lambda _: ssh.let_it_say_why(),
        {f"{SSH}._send_initial_data": SSH},
        applies=ssh.is_in_use,
    ),
]

# Each only if the orders name it.
ON_ORDERS = [
    Patch(
        "retries",
        FIDELITY,
        "Gives a retry the facts, results, added hosts and notified handlers of the attempt before it",
        attempts.install,
        {
            **{f"{VARIABLES}.{name}": STRATEGY for name in attempts.SETTERS},
            "ansible.executor.play_iterator:PlayIterator.add_notification": STRATEGY,
        },
    ),
    Patch(
        "carry_on",
        FIDELITY,
        "In a plan, makes a skip of a failure that an earlier predicted change explains",
        carry_on.install,
        {
            f"{TASK}._execute": TASK,
            f"{TASK}._get_loop_items": TASK,
            "ansible.executor.task_queue_manager:FinalQueue.send_callback": TASK,
            "jinja2.runtime:Context.resolve_or_missing": "jinja2.runtime:Context",
        },
        trial=expressions.read_something,
    ),
    Patch(
        "rehearsal",
        REACH,
        "Sends the tasks of a rehearsal into the host's view, and holds all others to check mode",
        rehearsal.install,
        {f"{TASK}._execute": TASK, f"{CONNECTION}.exec_command": ACTION, f"{CONNECTION}.put_file": ACTION},
    ),
    Patch(
        "forks",
        TUNING,
        "Runs more hosts at once, but no more logins or delegated tasks",
        settings.set_forks,
        {
            f"{STRATEGY}._queue_task": "ansible.plugins.strategy.linear:StrategyModule",
            f"{SSH}._bare_run": SSH,
        },
    ),
    Patch(
        "pipelining",
        TUNING,
        "Sends a module on ssh's input, except where sudo refuses that",
        lambda _: pipelining.install(),
        {
            f"{CONNECTION}.set_options": TASK,
            f"{ACTION}._execute_module": COPY,
            f"{SSH}._build_command": SSH,
            f"{SSH}._examine_output": SSH,
            f"{SSH}._send_initial_data": SSH,
        },
    ),
    Patch("ssh_args", TUNING, "Leaves out compression", settings.set_ssh_args, {}, settings.check_ssh_args),
    Patch(
        "strategy",
        TUNING,
        "Runs plays under Mitogen, unpinned from cores, and resets all of a login's sessions",
        mitogen.install,
        {},
        trial=mitogen.find_the_strategy,
    ),
    Patch(
        "internal_poll_interval",
        TUNING,
        "Lets the waiting controller sleep",
        lambda given: workers.poll_every(float(given.settings["internal_poll_interval"])),
        {"ansible.plugins.strategy:time.sleep": STRATEGY},
    ),
    Patch(
        "warm_workers",
        TUNING,
        "Loads plugins once, before the workers fork",
        lambda _: workers.warm_workers(),
        {f"{WORKER}.start": STRATEGY},
    ),
    Patch(
        "bytecode",
        TUNING,
        "Sends each module with its bytecode",
        lambda _: bytecode.install(),
        {f"{ACTION}._configure_module": ACTION},
    ),
    Patch(
        "shortcuts",
        TUNING,
        "Scans imports, cleans facts and reads ssh's options once, and asks less of the `stat` inside `copy`",
        lambda _: shortcuts.install(),
        {
            f"{ACTION}._execute_remote_stat": COPY,
            f"{ACTION}._update_module_args": ACTION,
            "ansible.vars.manager:clean_facts": "ansible.vars.manager",
        },
    ),
    Patch(
        "resident_python",
        TUNING,
        "Sends modules, files and temporary folders to a Python that stays on the host",
        lambda _: routes.install(),
        {
            f"{TASK}._execute": TASK,
            f"{ACTION}._configure_module": ACTION,
            f"{ACTION}._low_level_execute_command": ACTION,
            f"{SSH}.exec_command": ACTION,
            f"{SSH}._bare_run": SSH,
        },
    ),
    # These two come last, so that they go before the resident.
    Patch(
        "locks",
        REACH,
        "Lets a task onto a host only under its lock, and notifies the handlers that it is owed",
        gate.install,
        {f"{TASK}._execute": TASK, f"{CONNECTION}.exec_command": ACTION, f"{CONNECTION}.put_file": ACTION},
    ),
    Patch(
        "logins",
        FIDELITY,
        "Ends a connection that only playgate's own sessions have kept open",
        masters.install,
        {f"{CONNECTION}.exec_command": ACTION, f"{CONNECTION}.reset": STRATEGY},
    ),
]


def start(config: dict[str, Any]) -> None:
    for patch in AT_START:
        apply(patch, config)


def follow(given: settings.Orders) -> None:
    for patch in ON_ORDERS:
        if patch.name in given.settings:
            apply(patch, given)


def apply(patch: Patch, argument: Any) -> None:
    before = len(patching.replaced)
    try:
        if patch.applies():
            with probes.leaving_no_plugin():
                for target, caller in patch.targets.items():
                    probes.check_call(target, caller)
            patch.install(argument)
            patch.trial()
    except Exception as error:
        if patch.role in GUARDS:
            patching.stop(patch.name, str(error))
        patching.take_back(before)
        channel.emit("dropped_patch", name=patch.name, cause=str(error))
