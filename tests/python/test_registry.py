import pathlib
import sys
import types
import unittest
from unittest import mock

from python.controller import registry
from python.controller.seams import patching, probes

GUIDE = pathlib.Path(__file__).parents[2] / "docs/development.md"


class Engine:
    def start(self):
        return [self.ignite() for _ in "."]

    def ignite(self):
        return "stock"

    def stop(self):
        pass


sys.modules["garage"] = types.SimpleNamespace(Engine=Engine)


def boost(_):
    patching.wrap(Engine, "ignite")(lambda ignite, self: f"boosted {ignite(self)}")


def apply(role, caller, trial=lambda: None):
    """Returns the events, and what the patched code then gives."""
    patch = registry.Patch("boost", role, "", boost, {"garage:Engine.ignite": caller}, trial)
    before = len(patching.replaced)
    with mock.patch("python.controller.channel.emit") as emit, mock.patch("os._exit"):
        registry.apply(patch, None)
    result = Engine().start()
    patching.take_back(before)
    return [call.args[0] for call in emit.call_args_list], result


class Registry(unittest.TestCase):
    def test_the_guide_has_the_true_list(self):
        def row(patch):
            targets = ", ".join(f"`{target.split(':')[1]}`" for target in patch.targets)
            return [f"`{patch.name}`", patch.role, patch.purpose, targets]

        table = GUIDE.read_text().split("| Patch | For |")[1].split("\n\n")[0].splitlines()[2:]
        listed = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table]
        self.assertEqual(listed, [row(patch) for patch in registry.AT_START + registry.ON_ORDERS])

    def test_a_probe_fails_for_a_target_that_is_gone_or_no_longer_called(self):
        probes.check_call("garage:Engine.ignite", "garage:Engine")
        with self.assertRaises(LookupError):
            probes.check_call("garage:Engine.stop", "garage:Engine")
        with self.assertRaises(AttributeError):
            probes.check_call("garage:Engine.absent", "garage:Engine")

    def test_a_patch_whose_probes_hold_takes_effect_in_silence(self):
        self.assertEqual(apply(registry.TUNING, "garage:Engine.start"), ([], ["boosted stock"]))

    def test_a_tuning_that_fails_its_trial_is_taken_back(self):
        self.assertEqual(
            apply(registry.TUNING, "garage:Engine", lambda: 1 / 0), (["dropped_patch"], ["stock"])
        )

    def test_a_guard_that_fails_its_probe_stops_ansible(self):
        self.assertEqual(apply(registry.REACH, "garage:Engine.stop")[0][0], "broken_guard")
