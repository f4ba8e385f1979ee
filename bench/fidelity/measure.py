"""How much of a real apply each kind of plan foretells, for public roles and common services."""

import argparse
import pathlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import edits
import yaml
from hosts import HERE, Run, fresh_host

PLANS = {"Bare check mode": None, "`plan`": ["plan"], "`plan --rehearse`": ["plan", "--rehearse"]}


def _share(found: int, of: int) -> str:
    return f"{100 * found // of}%" if of else "-"


def _cell(pairs: list[tuple[Run, Run]]) -> str:
    tasks, paths = (
        _share(
            sum(len(getattr(plan, what) & getattr(apply, what)) for plan, apply in pairs),
            sum(len(getattr(apply, what)) for _, apply in pairs),
        )
        for what in ("tasks", "paths")
    )
    green = sum(plan.passed for plan, _ in pairs)
    verdict = f"{green} of {len(pairs)} green" if len(pairs) > 1 else "green" if green else "**red**"
    return f"{verdict}, {tasks}, {paths}"


def roles(work: pathlib.Path, binary: str, wanted: list[str]) -> None:
    def measure(role: str) -> tuple[list[Run], Run]:
        play = {"roles": [role], "vars": listed[role]}
        with fresh_host(work / role, binary, ["host"], play) as project:
            return [project.plan(arguments) for arguments in PLANS.values()], project.bare("apply")

    listed = yaml.safe_load((HERE / "roles.yml").read_text())
    chosen = [role for role in listed if {"roles", role.rsplit(".", 1)[-1]} & set(wanted)]
    if not chosen:
        return
    print(f"| Role | Tasks, paths changed | {' | '.join(PLANS)} |\n|---|--:|{'---|' * len(PLANS)}")
    applied = []
    with ThreadPoolExecutor(2) as pool:
        for role, (plans, apply) in zip(chosen, pool.map(measure, chosen), strict=True):
            cells = [_cell([(plan, apply)]) for plan in plans]
            changed = f"{len(apply.tasks)}, {len(apply.paths)}" if apply.passed else "the apply fails"
            print(f"| `{role}` | {changed} | {' | '.join(cells)} |", flush=True)
            for missed in sorted(apply.tasks - plans[-1].tasks):
                print(f"Not foretold by the rehearsal: {missed}", file=sys.stderr)
            applied += [(plans, apply)] if apply.passed else []
    totals = [_cell([(plans[at], apply) for plans, apply in applied]) for at in range(len(PLANS))]
    sizes = [sum(len(getattr(apply, what)) for _, apply in applied) for what in ("tasks", "paths")]
    print(f"| All | {sizes[0]}, {sizes[1]} | {' | '.join(totals)} |\n")
    for at, name in enumerate([*PLANS, "Bare apply"]):
        print(f"{name}: {sum([*plans, apply][at].seconds for plans, apply in applied):.0f} s")
    for at, name in list(enumerate(PLANS))[1:]:
        lines = [line for plans, _ in applied for line in plans[at].lines]
        whole = sum("***" not in line for line in lines)
        print(f"{name}: {whole} of {len(lines)} diff lines have no mask.")


def services(work: pathlib.Path, binary: str, wanted: list[str]) -> None:
    """The apply is playgate's own here, since it says whether it went as each plan said."""

    def measure(name: str) -> str:
        play = {"gather_facts": False, **listed[name]}
        with fresh_host(work / name, binary, ["host"], play, "booted") as project:
            plans = [project.plan(arguments) for arguments in PLANS.values() if arguments]
            apply = project.plan(["apply", "--reviewed=plan--rehearse/report.json"])
        pairs.append((plans, apply))
        cells = " | ".join(_cell([(plan, apply)]) for plan in plans)
        went = "as rehearsed" if apply.as_planned else "**not as rehearsed**" if apply.passed else "**fails**"
        for missed in sorted(apply.tasks - plans[-1].tasks):
            print(f"Not foretold by the rehearsal: {missed}", file=sys.stderr)
        return f"| {name} | {len(apply.tasks)}, {len(apply.paths)} | {cells} | {went} |"

    listed = yaml.safe_load((HERE / "services.yml").read_text())
    pairs: list[tuple[list[Run], Run]] = []
    if not {"services", *listed} & set(wanted):
        return
    print(
        "| Service | Tasks, paths changed | `plan` | `plan --rehearse` | The apply |\n|---|--:|---|---|---|"
    )
    with ThreadPoolExecutor(2) as pool:
        for row in pool.map(measure, [name for name in listed if name in wanted or "services" in wanted]):
            print(row, flush=True)
    totals = [_cell([(plans[at], apply) for plans, apply in pairs]) for at in range(2)]
    sizes = [sum(len(getattr(apply, what)) for _, apply in pairs) for what in ("tasks", "paths")]
    print(f"| All | {sizes[0]}, {sizes[1]} | {' | '.join(totals)} | |\n")


def errors(work: pathlib.Path, binary: str) -> None:
    """Each error has a host name of its own. Only those count that fail in the apply."""
    seeded = yaml.safe_load((HERE / "errors.yml").read_text())
    wrong = [
        {"when": f"inventory_hostname == '{name}'", "block": [{"name": name, **task}]}
        for name, task in seeded["errors"].items()
    ]
    # They are one machine, which an apply must change for one at a time.
    throttle = "{{ 3 if ansible_check_mode else 1 }}"
    play = {"gather_facts": False, "throttle": throttle, "tasks": seeded["request"] + wrong}
    with fresh_host(work / "errors", binary, ["control", *seeded["errors"]], play) as project:
        plans = {name: project.plan(arguments) for name, arguments in PLANS.items() if arguments}
        true_errors = project.bare("apply").failed_hosts
    print(f"\nOf {len(wrong)} seeded errors, {len(true_errors)} fail the apply.")
    for name, plan in plans.items():
        green = sorted(true_errors - plan.failed_hosts)
        control = "red" if "control" in plan.failed_hosts else "green"
        print(f"{name}: {len(green)} turn green {green}; the request without an error is {control}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument(
        "parts", nargs="*", help="`roles`, `services`, `errors`, `edits`, or some by name; by default, all"
    )
    parser.add_argument(
        "--again", type=pathlib.Path, help="plan the edits of an earlier run anew, from its records"
    )
    options = parser.parse_args()
    if options.again:
        return edits.judge(options.again, options.binary, options.parts or ["edits"])
    work = pathlib.Path(tempfile.mkdtemp(prefix="playgate-fidelity-"))
    print(f"Logs and reports: {work}", file=sys.stderr)
    parts = options.parts or ["roles", "services", "errors", "edits"]
    roles(work, options.binary, parts)
    services(work, options.binary, parts)
    if "errors" in parts:
        errors(work, options.binary)
    edits.collect(work, options.binary, parts)
    return edits.judge(work, options.binary, parts)


if __name__ == "__main__":
    main()
