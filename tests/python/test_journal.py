import unittest

from python.controller.retries.journal import Journal


def attempt(*batches):
    """Each host of a batch sets one fact in each of two tasks."""
    journal = Journal()
    journal.begin_play(0)
    for batch in batches:
        for task in ("first", "second"):
            for host in batch:
                journal.start(host, task, delegates_facts=False)
            for host in batch:
                journal.note(f"{host} {task}", (), {}, host)
    journal.begin_play(1)
    journal.note("later", (), {}, "b")
    retry = Journal()
    retry.resume(journal.entries, {"b"})
    retry.begin_play(0)
    return retry


def names(calls):
    return [call.name for call in calls]


class Replay(unittest.TestCase):
    def test_the_facts_of_others_come_task_by_task_and_the_hosts_own_never(self):
        retry = attempt("ab")
        self.assertEqual(names(retry.after_task("b", "new")), [])
        self.assertEqual(names(retry.after_task("b", "first")), ["a first"])
        self.assertEqual(names(retry.after_play()), ["a second"])
        retry.begin_play(1)
        self.assertEqual(names(retry.after_play()), ["later"])

    def test_an_earlier_batch_is_known_whole(self):
        self.assertEqual(
            names(attempt("a", "bc").after_task("b", "first")), ["a first", "a second", "c first"]
        )
