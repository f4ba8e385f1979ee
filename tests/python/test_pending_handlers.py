import unittest

from python.controller.retries.pending_handlers import PendingHandlers


class Owed(unittest.TestCase):
    def setUp(self):
        self.pending = PendingHandlers()
        self.pending.after_task("a", ("play", "first"), changed=True)
        self.pending.after_task("a", ("play", "second"), changed=True)
        self.pending.after_task("a", ("play", "third"), changed=False)

    def retry(self, host="a"):
        return [self.pending.after_task(host, ("play", task), False) for task in ("first", "second", "third")]

    def test_handlers_are_notified_again_at_the_last_change_and_only_once(self):
        self.pending.dropped("a", None, ["reload"])
        self.assertEqual(self.retry("b"), [[], [], []])
        self.assertEqual(self.retry(), [[], ["reload"], []])
        self.assertEqual((self.retry(), self.pending.open), ([[], [], []], []))

    def test_of_a_flush_only_those_that_did_not_finish_are_owed(self):
        for one in ("done", "cut", "topic"):
            self.pending.notified("a", one, one)
        self.pending.after_handler("a", "done")
        self.pending.dropped("a", "cut", [])
        self.assertEqual(self.retry()[1], ["cut", "topic"])

    def test_a_handler_that_includes_tasks_is_owed_until_they_have_run(self):
        self.pending.notified("a", "restart", "restart")
        self.pending.after_handler("a", "restart")
        self.pending.dropped("a", "one of its tasks", [])
        self.assertEqual(self.retry()[1], ["restart"])
