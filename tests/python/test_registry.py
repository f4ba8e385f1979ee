import os
import pathlib
import pkgutil
import tempfile
import types
import unittest
from unittest import mock

from ansible.cli.playbook import PlaybookCLI
from ansible.executor.stats import AggregateStats
from ansible.plugins.loader import init_plugin_loader

from python.controller import given, registry, seams
from python.controller.masking import secrets
from python.controller.seams.playbook import PlaybookRun
from python.controller.seams.seam import Patch, Seam

GUIDE = pathlib.Path(__file__).parents[2] / "docs/development.md"
HEAD = "| Patch | For | Purpose | Seams |\n|---|---|---|---|\n"
# These are proven by the run itself, which stops at the first point that it has reached without them.
PROVEN_IN_USE = {"orders", "batches", "inventory_sources"}


def names_of_seams():
    names = {}
    for module in pkgutil.iter_modules(seams.__path__):
        for name, value in vars(pkgutil.resolve_name(f"{seams.__name__}.{module.name}")).items():
            for seam in value if isinstance(value, tuple | list) else [value]:
                if isinstance(seam, Seam):
                    names.setdefault(seam, f"`{module.name}.{name}`")
    return names


class Registry(unittest.TestCase):
    def test_the_guide_lists_the_seams_at_which_each_patch_has_handlers(self):
        names, table = names_of_seams(), ""
        for patch in registry.PATCHES:
            used = ", ".join(dict.fromkeys(names[seam] for seam, _ in patch.handlers))
            table += f"| `{patch.name}` | {patch.role} | {patch.purpose} | {used} |\n"
        before, _, rest = GUIDE.read_text().partition(HEAD)
        listed, _, after = rest.partition("\n\n")
        if os.environ.get("UPDATE_EXPECT"):
            GUIDE.write_text(f"{before}{HEAD}{table}\n{after}")
        self.assertEqual(f"{listed}\n", table, "UPDATE_EXPECT=1 rewrites it")

    def test_a_secret_that_a_proof_comes_upon_is_still_told(self):
        sent = self.enterContext(tempfile.NamedTemporaryFile())
        given.job, patch = types.SimpleNamespace(channel=sent.name), Patch("own", "", "")
        patch.proves(lambda: secrets.tell("met in passing"))
        registry._prove(patch)
        self.assertIn(b"met in passing", sent.read())

    def test_no_function_has_two_seams(self):
        targets = [seam.target for seam in names_of_seams()]
        self.assertEqual(sorted(targets), sorted(set(targets)))

    def test_each_guards_proof_holds_and_fails_if_ansible_never_calls_its_handlers(self):
        PlaybookCLI(["ansible-playbook", "site.yml"]).parse()
        init_plugin_loader()
        folder = self.enterContext(tempfile.TemporaryDirectory())
        given.job = types.SimpleNamespace(wrappers=folder, channel=os.devnull, listens=False, replay=None)
        given.orders = types.SimpleNamespace(locks=given.Locks(folder, {}), rehearsal=True)
        PlaybookRun.current = types.SimpleNamespace(stats=AggregateStats())
        self.enterContext(mock.patch.dict(os.environ, PLAYGATE_SSH_OPTIONS="StrictHostKeyChecking=yes"))
        guards = [
            one for one in registry.PATCHES if one.is_guard and one.name not in PROVEN_IN_USE and one.wanted()
        ]
        self.assertGreater(len(guards), 10)
        self.assertEqual(registry._prove_in_a_fork(guards), [None] * len(guards))
        for guard in guards:
            self.enterContext(mock.patch.object(guard, "handlers", []))
        faults = dict(zip(guards, registry._prove_in_a_fork(guards), strict=True))
        self.assertEqual([guard.name for guard, fault in faults.items() if not fault or "ended" in fault], [])
