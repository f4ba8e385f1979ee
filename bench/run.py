"""The benchmark behind docs/performance.md. Each ratio is the first row's time over that row's."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import own_cost
import plans
import records
import roles
from harness import Bench

parts: dict[str, Callable[[Bench], None]] = {
    "overhead": own_cost.overhead,
    "cancel": own_cost.cancel,
    "events": own_cost.events,
    "memory": own_cost.memory,
    "sample": plans.samples,
    "plans": plans.default,
    "roles": roles.converged,
    "growth": plans.growth,
    "record": records.growth,
    "tunings": plans.tunings,
    "python": plans.other_python,
    "become": plans.become,
    "latency": plans.latency,
    "locks": plans.locks,
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--binary", required=True)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument(
    "--slow-rounds", type=int, help="for the plans that take minutes, such as stock Ansible's"
)
parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
options = parser.parse_args()

for name in options.only:
    with tempfile.TemporaryDirectory(prefix="pg-") as scratch:
        parts[name](
            Bench(options.binary, Path(scratch), options.rounds, options.slow_rounds or options.rounds)
        )
