import contextlib
import sys
import types
import unittest
from unittest import mock

from python.controller import channel, registry
from python.controller.seams.seam import REACH, TUNING, LateSeam, Patch, Seam, constructor


class Engine:
    def __init__(self):
        pass

    def start(self):
        return "stock"


sys.modules["garage"] = types.SimpleNamespace(Engine=Engine)
STOCK = dict(vars(Engine))
START, MAKE = Seam("garage:Engine.start"), constructor("garage:Engine")
START_OF_EACH = LateSeam("garage:Engine.start", MAKE)


def patch(name, rank, *seams, role=TUNING):
    own = Patch(name, role, "")
    own.rank = rank
    own.around(*seams)(lambda start, engine: f"{name}({start(engine)})")
    return own


class Seams(unittest.TestCase):
    def tearDown(self):
        self.assertEqual(dict(vars(Engine)), STOCK)

    def test_handlers_run_in_the_written_order_whenever_they_were_installed(self):
        for seam in (START, START_OF_EACH):
            outer, middle, inner = (patch(name, rank, seam) for rank, name in enumerate("abc"))
            for one in (middle, inner, outer):
                one.install()
            self.assertEqual(Engine().start(), "a(b(c(stock)))")
            middle.remove()
            self.assertEqual(Engine().start(), "a(c(stock))")
            outer.remove(), inner.remove()

    def test_a_subclass_with_a_method_of_its_own_is_wrapped_too(self):
        own = patch("a", 0, START_OF_EACH)
        own.install()
        engine = type("Own", (Engine,), {"start": lambda _: "own"})()
        own.remove()
        self.assertEqual(engine.start(), "a(own)")

    def test_a_tuning_that_lacks_one_seam_is_taken_back_from_all(self):
        with channel.diverted() as events:
            self.assertFalse(
                registry._install(patch("a", 0, START, START_OF_EACH, Seam("garage:Engine.gone")))
            )
        self.assertEqual([(name, fields["name"]) for name, fields in events], [("dropped_patch", "a")])

    def test_a_guard_that_lacks_a_seam_stops_ansible(self):
        guard = patch("a", 0, Seam("garage:Engine.gone"), role=REACH)
        with channel.diverted() as events, mock.patch("os._exit", sys.exit), contextlib.suppress(SystemExit):
            registry._install(guard)
            self.fail("Ansible went on")
        self.assertEqual([name for name, _ in events], ["broken_guard"])
