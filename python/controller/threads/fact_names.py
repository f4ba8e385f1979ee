"""Says from a text alone which of the slow facts it could read. In doubt, it could read them all."""

import functools
import os
import re
from collections.abc import Iterable

# Ansible's own names for these subsets.
SLOW = frozenset({"hardware", "network", "virtual", "lsb"})
OF_A_SUBSET = {"lsb": re.compile("lsb"), "virtual": re.compile(r"virtualization_\w+")}
# Any other may be of the hardware, or be the name of a network interface.
QUICK = re.compile(
    r"(distribution|kernel|python|selinux|ssh_host|system_capabilities|user|userspace|effective|real)(_\w+)?"
    r"|os_family|system|architecture|machine|machine_id|hostname|nodename|fqdn|domain|dns|env|local|date_time"
    r"|pkg_mgr|service_mgr|apparmor|fips|cmdline|proc_cmdline|packages|services|getent_\w+|discovered_\w+"
)
# Ansible's own variables, and those of its connections.
NO_FACT = re.compile(
    r"(ssh|sftp|scp|become|sudo|su|shell|play|parent_role|loop|failed|private_key|control_path)(_\w+)?"
    r"|host|port|password|connection|timeout|pipelining|remote_tmp|executable|managed|version|verbosity|forks"
    r"|(check|diff)_mode|limit|(run|skip)_tags|\w*role_names?|index_var|search_path|playbook_python|config_file"
    r"|collection_name|collections|inventory_sources|host_key_checking|job_id|\w+_interpreter"
)
KEY = r"""\s*(?:\.(\w+)\b(?!\s*\()|\[\s*["'](\w+)["']\s*\]|\.get\(\s*["'](\w+)["']\s*[,)])"""
IN_THE_FACTS = re.compile(rf"""\bansible_facts\b(?:["']\s*\])?(?:{KEY})?""")
AT_THE_TOP = re.compile(r"\bansible_(?!facts\b)(\w*)")
OF_A_HOST = re.compile(rf"\bhostvars\b(?:(?:\.\w+|\[(?:[^\[\]]|\[[^\[\]]*\])*\]){KEY})?")
# An expression may hold `}}` itself, so all from the first to the last counts as code.
JINJA = re.compile(r"{[{%].*[%}]}", re.S)
EACH_EXPRESSION = re.compile(r"{{.*?}}|{%.*?%}", re.S)
# Through these, an expression reads variables that it does not name.
INDIRECT = re.compile(r"\bvars\b(?!/)|\bvarnames\b|{%[-+\s]*(include|import|from|extends)\b")
MAX_BYTES, MAX_FILES = 1 << 20, 2000


def _of_a_name(name: str) -> frozenset[str]:
    own = frozenset(subset for subset, names in OF_A_SUBSET.items() if names.fullmatch(name))
    return own or (frozenset() if QUICK.fullmatch(name) else SLOW if not name else SLOW - OF_A_SUBSET.keys())


@functools.lru_cache(maxsize=50_000)
def read_by(text: str, is_an_expression: bool = False) -> frozenset[str]:
    return _read_by(text, text if is_an_expression else " ".join(JINJA.findall(text)))


def _read_by(text: str, code: str) -> frozenset[str]:
    if INDIRECT.search(code) or not all(map(any, OF_A_HOST.findall(code))):
        return SLOW
    names = [*map("".join, IN_THE_FACTS.findall(text))]
    names += [name for name in AT_THE_TOP.findall(text) if not NO_FACT.fullmatch(name)]
    return frozenset().union(*map(_of_a_name, names))


def read_below(paths: Iterable[str]) -> frozenset[str]:
    """A first guess, for files and for the files in folders."""
    files: list[str] = []
    for path in paths:
        files += [path, *(os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)]
    found: frozenset[str] = SLOW if len(files) > MAX_FILES else frozenset()
    for file in filter(os.path.isfile, files):
        if found != SLOW and os.access(file, os.R_OK):
            with open(file, encoding="utf-8", errors="replace") as source:
                text = source.read(MAX_BYTES)
            found |= _read_by(text, " ".join(EACH_EXPRESSION.findall(text)))
    return found
