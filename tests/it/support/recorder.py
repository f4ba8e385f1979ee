#!/usr/bin/python3 -IS
"""Stands in for Ansible by playing what the real one did when it was asked the very same thing.

An entry of a recording is keyed by the arguments, the variables, the limit and the files that Ansible
could read. It holds the events, the output, the exit code and the files that were changed. A start of
`ansible-playbook` has up to two: its survey, and what it did on playgate's orders.
"""

import hashlib
import json
import os
import sys
import time

HERE = os.path.dirname(os.path.abspath(sys.argv[0]))
SCRATCH, PROGRAM = os.path.dirname(HERE), os.path.basename(sys.argv[0])
NOT_READ = {".git", ".playgate", "playgate.yml", "__pycache__"}
ABOUT_THE_RUN = ("playgate_mode", "playgate_environment", "playgate_commit", "playgate_version")


def read(path):
    with open(path, encoding="utf-8", errors="surrogateescape", newline="") as source:
        return source.read()


def write(path, text, mode="w"):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, mode, encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(text)


if os.environ.pop("PLAYGATE_EARLY", None) and not os.read(0, 1):
    sys.exit()
settings = json.loads(read(f"{HERE}/settings.json"))
job = json.loads(read(os.environ["PLAYGATE_JOB"])) if "PLAYGATE_JOB" in os.environ else {}
own_variables = [
    word.split("=@")[1] for word in sys.argv if word.startswith("--extra-vars=@") and "/vars/" in word
][-1:]
variables = json.loads(read(own_variables[0])) if own_variables else {}


def stand_ins():
    """What differs from one run of a test to the next, each with the word that a recording has for it."""
    pairs = [(SCRATCH, "<scratch>")]
    if job:
        pairs += [(os.path.dirname(job["channel"]), "<private>"), (job["diff_mark"], "<diff>")]
    if settings["ansible"]:
        pairs.append((os.path.dirname(settings["ansible"]), "<ansible>"))
    release = variables.get("playgate_marker_release", {})
    write(f"{HERE}/releases", "".join(f"{bare(release[key])}\n" for key in ("run", "time") if release), "a")
    seen = dict.fromkeys(read(f"{HERE}/releases").split())
    return pairs + [(text, f"<release-{number}>") for number, text in enumerate(seen)]


def bare(value):
    return value["__ansible_unsafe"] if isinstance(value, dict) else value


STAND_INS = stand_ins()


def general(text):
    for own, word in STAND_INS:
        text = text.replace(own, word)
    return text


def particular(text):
    for own, word in STAND_INS:
        text = text.replace(word, own)
    return text


def files(*roots):
    """The texts there, less what playgate itself writes."""
    found = {}
    for folder, inside, names in (entry for root in roots for entry in os.walk(root)):
        if "ansible.log" in names:
            inside.clear()
            continue
        inside[:] = [name for name in inside if name not in NOT_READ]
        for path in (f"{folder}/{name}" for name in names if name not in NOT_READ):
            text = read(path) if os.path.isfile(path) else "\0"
            if "\0" not in text and not text.startswith('{\n  "schema": 1'):
                found[general(path)] = general(text)
    return found


def everything():
    return files(os.getcwd(), f"{SCRATCH}/project", f"{SCRATCH}/work")


def question(what, arguments, *more):
    targets = [
        read(word.split("=")[1]) for word in arguments if word.endswith(".json") and "/targets/" in word
    ]
    listens = ["listens"] if job.get("listens") else []
    asked = general(json.dumps([arguments, targets, *more, *listens], sort_keys=True))
    key = hashlib.sha256(asked.encode()).hexdigest()[:16]
    if job.get("replay"):
        # The record has times in it, so such a question is known by how often it was asked before.
        key += "-" + job["replay"]["stage"]
        write(f"{HERE}/replays", f"{key}\n", "a")
        key += f"-{read(f'{HERE}/replays').split().count(key)}"
    return {"asked": general(what), "key": key}


def survey_question():
    given = {
        name: value for name, value in variables.items() if name not in (*ABOUT_THE_RUN, "playgate_run_id")
    }
    arguments = [word for word in sys.argv[1:] if word != "--check"]
    waits = job["orders"] is not None
    return question(f"survey {sys.argv[-1]}", arguments, given, job["survey"], waits, files(os.getcwd()))


def run_question(orders, before):
    given = {name: value for name, value in variables.items() if name != "playgate_run_id"}
    verb = "plan" if "--check" in sys.argv else "apply" if job else PROGRAM
    what = f"{verb} {sys.argv[-1]}" + (f" on {orders['limit']}" if orders.get("limit") else "")
    return question(what, sys.argv[1:], given, orders.get("limit"), job.get("stated_limit"), before)


def recorded():
    known = os.path.exists(settings["recording"])
    lines = read(settings["recording"]).splitlines() if known else []
    return {entry["key"]: entry for entry in map(json.loads, lines)}


def send(events, output):
    if events:
        write(job["channel"], events, "a")
    sys.stdout.buffer.write(output.encode(errors="surrogateescape"))
    sys.stdout.flush()


def play(asked):
    entry = recorded().get(asked["key"])
    if entry is None:
        write(f"{HERE}/missing", asked["asked"])
        sys.exit(250)
    for path, text in entry.get("files", {}).items():
        os.remove(particular(path)) if text is None else write(particular(path), particular(text))
    send(
        particular("".join(json.dumps(event) + "\n" for event in entry["events"])),
        particular(entry["output"]),
    )
    if entry["exit"] is not None:
        sys.exit(entry["exit"])


def replay():
    if job.get("survey"):
        play(survey_question())
    while job and not os.path.exists(job["orders"]):
        time.sleep(0.001)
    if (orders := json.loads(read(job["orders"])) if job else {}) is not None:
        play(run_question(orders, everything()))


def keep(asked, events, output, code, changed=None):
    if asked["key"] in recorded():
        return
    events = [json.loads(line) for line in general(events).split("\n") if line]
    text = json.dumps(
        {**asked, "exit": code, "events": events, "output": general(output), "files": changed or {}}
    )
    for number, event in enumerate(event for event in events if "task" in event):
        text = text.replace(event["task"]["id"], f"t{number}")
    write(settings["recording"], json.dumps(json.loads(text), separators=(",", ":")) + "\n", "a")


def record():
    import subprocess

    environment, channel = dict(os.environ), None
    if job:
        own = f"{job['channel']}-{os.getpid()}"
        os.mkfifo(own)
        channel = os.open(own, os.O_RDWR | os.O_NONBLOCK)
        environment["PLAYGATE_JOB"] = f"{own}.json"
        write(f"{own}.json", json.dumps({**job, "channel": own, "orders": job["orders"] and f"{own}.orders"}))
    before = None if job else everything()
    asked = survey_question() if job.get("survey") else None if job else run_question({}, before)
    command = [f"{settings['ansible']}/{PROGRAM}", *sys.argv[1:]]
    child = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    os.set_blocking(child.stdout.fileno(), False)
    events, output, waiting = "", "", job.get("orders")
    while True:
        code = child.poll()
        said, sent = drain(child.stdout.fileno()), drain(channel)
        events, output = events + sent, output + said
        send(sent, said)
        if code is not None:
            break
        if waiting and os.path.exists(waiting):
            if asked:
                keep(asked, events, output, None)
                events = output = ""
            orders, before = json.loads(read(waiting)), everything()
            asked, waiting = orders and run_question(orders, before), None
            write(f"{own}.draft", json.dumps(orders))
            os.rename(f"{own}.draft", f"{own}.orders")
        time.sleep(0.01)
    if asked:
        after = {} if before is None else everything()
        changed = {
            path: after.get(path)
            for path in {**(before or {}), **after}
            if after.get(path) != before.get(path)
        }
        keep(asked, events, output, code, changed)
    sys.exit(code)


def drain(pipe):
    data = b""
    try:
        while pipe is not None and (piece := os.read(pipe, 65536)):
            data += piece
    except BlockingIOError:
        pass
    return data.decode(errors="surrogateescape")


record() if settings["ansible"] else replay()
