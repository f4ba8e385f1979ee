"""Writes down every key of every result. Only clocks and random names lose their values."""

import json
import re

from ansible.plugins.callback import CallbackBase

# playgate keeps the text of a diff from other callbacks, so that is compared in the log.
CLOCKS = re.compile(
    r"before|after|start|end|delta|[acm]time|inode|version|\w+Timestamp\w*|\w*(Current|Peak|NSec|Available)"
)
RANDOM = re.compile(r"/tmp/ansible_\S+\.zip/|(ansible-(tmp|local)-|_payload_|/tmp(?=\w{8}\b))[\w.-]+")


def steady(value):
    if isinstance(value, dict):
        return {key: "" if CLOCKS.fullmatch(key) else steady(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [steady(one) for one in value]
    return value if value is None or isinstance(value, int | float) else RANDOM.sub("", str(value))


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0


def noting(event):
    def note(_, result, **__):
        line = [result._host.name, result._task.get_name(), event, steady(dict(result._result))]
        with open("../results", "a") as results:
            results.write(json.dumps(line, sort_keys=True) + "\n")

    note.__name__ = f"v2_runner_{event}"
    setattr(CallbackModule, note.__name__, note)


for ending in ("ok", "failed", "skipped"):
    noting(f"on_{ending}")
    noting(f"item_on_{ending}")
noting("on_unreachable")
