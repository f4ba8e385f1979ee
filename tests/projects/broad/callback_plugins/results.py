"""Writes down every result, less what differs between any two runs."""

import json
import re

from ansible.plugins.callback import CallbackBase

# Without a terminal, ssh has no parting words, and a crash is on stderr.
CHANCE = re.compile(
    r"_?ansible_.*|start|end|delta|elapsed|src|file|results_file|invocation|exception|module_std.*|before_header"
    r"|after_header|.time|inode|dev|warnings|deprecations"
)


def steady(value):
    if isinstance(value, dict):
        return {key: steady(one) for key, one in sorted(value.items()) if not CHANCE.fullmatch(key)}
    return [steady(one) for one in value] if isinstance(value, list) else value


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0

    def note(self, result, **_):
        line = json.dumps([result._task.get_name(), steady(dict(result._result))], default=str)
        with open("../results", "a") as results:
            results.write(line + "\n")

    v2_runner_on_ok = v2_runner_on_failed = v2_runner_on_skipped = v2_runner_on_unreachable = note
