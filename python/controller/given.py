"""What playgate tells this start of Ansible. `src/ansible/orders.rs` has the same types."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SurveyedPlaybook:
    path: str
    # The files of its extra variables, and the names of those that it gets only when it runs.
    files: list[str]
    supplied: list[str]
    stated_limit: str | None


@dataclass(frozen=True)
class Survey:
    number: int
    playbooks: list[SurveyedPlaybook]
    limit: str | None
    start_at: str | None
    # Whether it is to say which hosts are alike, and what `ssh` would be given for each.
    likeness: bool
    endpoints: bool
    # If it is to find the hosts' logins: the `ssh_args` that playgate will tune.
    logins: dict[str, str | None] | None
    # The encrypted files of earlier commits: a `copy` of each, and where it is `now`.
    earlier_vaults: list[dict[str, str]] | None = None


@dataclass(frozen=True)
class Replay:
    """A run that the record of the hosts answers."""

    # It holds the record, and what one stage leaves for the next.
    folder: str
    # `recorded` for a commit at which entries were taken, then `base`, then `request`.
    stage: str
    # An entry is read by position only for this playbook, commit and digest of the requirements.
    playbook: str
    commit: str | None
    requirements: str | None
    # The tops of this stage's checkout, of the base's and of the work tree.
    tree: str
    base_tree: str
    work_tree: str
    # The files in which the work tree differs from the base.
    changed: list[str]
    # A live plan of the same request follows.
    precedes_a_plan: bool


@dataclass(frozen=True)
class Job:
    """Known from the start."""

    channel: str
    # Where the orders will appear. Without any, Ansible ends after the survey.
    orders: str | None
    survey: Survey | None
    # The folders of the stand-ins for ssh, and of the SSH masters' sockets.
    wrappers: str
    sockets: str
    stated_limit: str | None
    # The folders of installed roles and collections.
    libraries: list[str]
    # For one of playgate's own playbooks, the folder of the project's.
    beside: str | None
    # playgate has written one of the inventory's sources.
    own_inventory: bool
    diff_mark: str
    # The project's values of the variables by which playgate has started this code.
    displaced: dict[str, str]
    # It is to tell playgate what the hosts answer.
    listens: bool
    replay: Replay | None
    # The folder in which a replay leaves what the live plan of this playbook will ask each host.
    foreseen: str


@dataclass(frozen=True)
class Tuning:
    """The project has none of these settings itself."""

    pipelining: bool
    forks: int | None
    ssh_args: str | None
    internal_poll_interval: float | None
    warm_workers: bool
    shortcuts: bool
    threads: bool
    resident_python: bool
    strategy: str | None


@dataclass(frozen=True)
class Rehearsal:
    max_mib: int
    ignore: list[str]
    # The minor versions of ansible-core 2 that the tests run on.
    tested: list[int]


@dataclass(frozen=True)
class Locks:
    # The folder in which playgate answers questions.
    answers: str
    # By host, the digests of the handlers that earlier runs have left.
    owed: dict[str, list[str]]


@dataclass(frozen=True)
class Orders:
    """Known once playgate has read the survey."""

    limit: str | list[str] | None
    # The task that `--start-at-task` names, if this playbook has it.
    start_at: str | None
    tuning: Tuning
    retries: bool
    # What the attempt before this one handed over.
    held: str
    carry_on: bool
    # By machine, what the earlier playbooks of this plan would make.
    forecast: dict[str, list[Any]]
    rehearsal: Rehearsal | None
    locks: Locks | None


job: Job
orders: Orders


def take_job(fields: dict[str, Any]) -> None:
    global job
    if survey := fields["survey"]:
        survey = Survey(**{**survey, "playbooks": [SurveyedPlaybook(**one) for one in survey["playbooks"]]})
    replay = fields["replay"] and Replay(**fields["replay"])
    job = Job(**{**fields, "survey": survey, "replay": replay})


def take_orders(fields: dict[str, Any]) -> None:
    global orders
    parts = {"tuning": Tuning, "rehearsal": Rehearsal, "locks": Locks}
    orders = Orders(**fields | {name: kind(**fields[name]) for name, kind in parts.items() if fields[name]})
