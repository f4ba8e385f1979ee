import os
import random
import unittest

from python.host import wire


class Wire(unittest.TestCase):
    def read(self, pieces, start=b""):
        reader, messages = wire.Reader(-1), []
        for piece in pieces:
            reader.unread += piece
            messages += iter(lambda: reader.take(start), None)
        return messages

    def test_messages_come_whole_however_the_stream_is_cut_and_whatever_lies_between(self):
        rng = random.Random(7)
        parts = [b"", b"\n", wire.encode({"inner": 1}, b"x"), bytes(range(256))]
        for _ in range(200):
            sent = [({"n": number}, rng.choices(parts, k=rng.randrange(4))) for number in range(3)]
            noise = [b"", b"\n\n", b"Welcome {to} the host", b"sh: 1: Killed\n"]
            stream = b"".join(rng.choice(noise) + wire.encode(fields, *own) for fields, own in sent)
            cuts = sorted(rng.choices(range(len(stream)), k=9))
            self.assertEqual(
                self.read(stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)), sent
            )

    def test_a_reader_passes_over_the_rest_of_an_answer_that_nobody_waits_for(self):
        stale = wire.encode({"id": "old"}, b"x" * 99)
        stream = stale[40:] + stale + wire.encode({"id": "new"}, b"y")
        self.assertEqual(self.read([stream], b'{"id": "new"'), [({"id": "new"}, [b"y"])])

    def test_a_message_that_is_cut_short_is_the_end(self):
        hear, tell = os.pipe()
        os.write(tell, wire.encode({}, b"whole")[:-1])
        os.close(tell)
        self.addCleanup(os.close, hear)
        self.assertRaises(EOFError, wire.Reader(hear).wait)
