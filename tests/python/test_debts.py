import types
import unittest

from python.controller.retries.pending_handlers import Debts


def handler(name, listen=()):
    return types.SimpleNamespace(_uuid=name or listen[0], name=name, listen=listen, get_name=lambda: name)


class Owed(unittest.TestCase):
    def setUp(self):
        self.debts = Debts()
        self.debts.after_task("a", ("play", "first"), changed=True)
        self.debts.after_task("a", ("play", "second"), changed=True)
        self.debts.after_task("a", ("play", "third"), changed=False)

    def retry(self, host="a"):
        return [self.debts.after_task(host, ("play", task), False) for task in ("first", "second", "third")]

    def test_handlers_are_notified_again_at_the_last_change_and_only_once(self):
        self.debts.dropped("a", None, ["reload"])
        self.assertEqual(self.retry("b"), [[], [], []])
        self.assertEqual(self.retry(), [[], ["reload"], []])
        self.assertEqual((self.retry(), self.debts.open), ([[], [], []], []))

    def test_of_a_flush_only_those_that_did_not_finish_are_owed(self):
        for one in (handler("done"), handler("cut"), handler("", ["topic"])):
            self.debts.notified("a", one)
        self.debts.after_handler("a", "done")
        self.debts.dropped("a", "cut", [])
        self.assertEqual(self.retry()[1], ["cut", "topic"])

    def test_a_handler_that_includes_tasks_is_owed_until_they_have_run(self):
        self.debts.notified("a", handler("restart"))
        self.debts.after_handler("a", "restart")
        self.debts.dropped("a", "one of its tasks", [])
        self.assertEqual(self.retry()[1], ["restart"])
