import json
import os
import tempfile
import time
import unittest
from unittest import mock

from python.host.lock import claims, folder, owed, serve


class OnAHost(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.object(folder, "PATH", self.folder))
        self.enterContext(mock.patch.object(claims, "place", lambda: os.path.basename(self.folder)))
        # It would wait for the holder, which is in this very thread.
        self.enterContext(mock.patch.object(serve, "_holder", lambda: None))

    def session(self, run):
        lock = serve.Lock()
        self.addCleanup(lock.drop)

        def ask(verb, **owes):
            reply = lock.answer({"do": verb, "holder": {"run": run}, "owes": owes, "awaits": None})
            self.reply = reply
            return reply["state"], reply["holder"] and json.loads(reply["holder"])["run"]

        ask.cut_off = lambda: lock.server.close()
        return ask

    def age_claims(self, seconds):
        for name in os.listdir(self.folder):
            os.utime(os.path.join(self.folder, name), (0, time.time() - seconds))

    def test_one_run_has_the_lock_until_it_drops_it(self):
        first, second = self.session("a"), self.session("b")
        self.assertEqual(
            [first("take"), second("take"), second("look")], [("held", ""), *[("other", "a")] * 2]
        )
        first("drop")
        self.assertEqual([os.listdir(self.folder), second("take")], [[], ("held", "")])

    def test_a_claim_keeps_the_lock_over_a_short_break(self):
        first = self.session("a")
        first("take"), first.cut_off()
        self.assertEqual(
            [self.session("b")("take"), self.session("a")("take")], [("other", "a"), ("held", "")]
        )

    def test_a_run_that_was_away_too_long_learns_who_got_in(self):
        first, second = self.session("a"), self.session("b")
        first("take"), first.cut_off()
        self.age_claims(claims.SECONDS + 1)
        self.assertEqual(second("take"), ("held", ""))
        second("drop")
        self.assertEqual(self.session("a")("take"), ("lost", "b"))

    def test_only_the_holder_changes_what_the_host_is_owed(self):
        first, second = self.session("a"), self.session("b")
        first("take", site=["restart"])
        second("take", site=[])
        self.assertEqual(self.reply["owed"], {"site": ["restart"]})
        first("drop", site=[])
        self.assertEqual(os.listdir(self.folder), [])

    def test_an_apply_takes_no_owed_handler_from_an_ordinary_account_or_a_damaged_file(self):
        owed.write({"site": ["restart"]})
        folder.write(owed.START + "other.0", "{")
        with mock.patch.object(owed, "_is_trusted", lambda _: False):
            self.assertEqual((owed.read(), owed.read(from_anyone=True)), ({}, {"site": ["restart"]}))
