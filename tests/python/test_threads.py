import fcntl
import tempfile
import threading
import unittest
from unittest import mock

from python.controller import baton, notes
from python.controller.threads import fact_names, stateless
from python.controller.threads.fact_names import SLOW

OF_THE_MACHINE = {"hardware", "network"}


class FactNames(unittest.TestCase):
    def test_a_text_reads_the_subsets_that_it_could_name(self):
        for text, wanted in {
            "{{ ansible_distribution }} {{ ansible_facts.os_family }} {{ ansible_host }}": set(),
            "{{ ansible_facts['env'].HOME }} {{ hostvars[groups.db[0]].port }} vars/main.yml": set(),
            "{{ ansible_lsb.codename }}": {"lsb"},
            "{{ ansible_facts.get('virtualization_role', '') }}": {"virtual"},
            "{{ ansible_eth0.mtu }}": OF_THE_MACHINE,
            "{{ hostvars[item]['ansible_facts']['mounts'] }}": OF_THE_MACHINE,
            "{{ ansible_facts[name] }}": SLOW,
            "{{ ansible_facts.keys() }}": SLOW,
            "{{ ansible_facts | to_json }}": SLOW,
            "{{ lookup('vars', name) }}": SLOW,
            "{{ hostvars[item][name] }}": SLOW,
            "{{ groups.all | map('extract', hostvars, name) }}": SLOW,
            "{{ {'a': {'b': 1}} | combine(hostvars[item]) }}": SLOW,
            "{% include 'other.j2' %}": SLOW,
        }.items():
            self.assertEqual(fact_names.read_by(text), wanted, text)

    def test_a_condition_is_code_from_its_start(self):
        self.assertEqual(
            [fact_names.read_by("vars[name]", is_one) for is_one in (False, True)], [set(), SLOW]
        )


class Stateless(unittest.TestCase):
    def is_proven(self, source):
        file = self.enterContext(tempfile.NamedTemporaryFile("w"))
        print(source, file=file, flush=True)
        return stateless.is_proven(file.name)

    def test_plain_functions_stay_in_the_controller(self):
        for source in (
            "import re\nWORD = re.compile('a')\ndef f(text): return [*WORD.findall(text)]",
            "class F:\n def filters(self): return {'f': f, 'g': lambda text: [text]}",
            "from ansible.errors import AnsibleError\nif __name__ == '__main__':\n import sys",
            "class L:\n def run(self, terms, variables): self.set_options(var_options=variables)",
        ):
            self.assertTrue(self.is_proven(source), source)

    def test_whatever_could_keep_state_or_wait_forks(self):
        for source in (
            "SEEN = []",
            "def f(seen={}): pass",
            "def f():\n global count",
            "def f(): f.count = 1",
            "class F:\n seen = dict()",
            "class F:\n def filters(self):\n  seen = {}\n  return {'f': lambda name: seen.pop(name)}",
            "class F:\n def tests(self): return {'f': counter()}",
            "def f():\n n = 0\n def g():\n  nonlocal n",
            "@remembered\ndef f(): pass",
            "def f():\n import os",
            "from . import shared",
            "def f(text): return open(text).read()",
            "def f(text): return text.__class__",
            "class L:\n def run(self, terms, variables): variables['a'].append(1)",
            "class L:\n def run(self, terms, given): pass",
            "def f(:",
        ):
            self.assertFalse(self.is_proven(source), source)


class Baton(unittest.TestCase):
    def test_it_is_kept_while_a_fork_makes_what_this_task_needs(self):
        aside = self.enterContext(mock.patch.object(baton, "aside"))
        with open(notes.path("made", "by-a-fork"), "wb", buffering=0) as forks:
            fcntl.flock(forks, fcntl.LOCK_EX)
            threading.Timer(
                0.05, lambda: (forks.write(b"theirs\n."), fcntl.flock(forks, fcntl.LOCK_UN))
            ).start()
            self.assertEqual(notes.made_once("by-a-fork", lambda: b"ours"), b"theirs")
        aside.assert_not_called()
