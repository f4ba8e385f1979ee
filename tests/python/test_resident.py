"""The resident's host side, in a Python of its own, driven by the controller's end."""

import base64
import io
import json
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import unittest
import zipfile

from python.controller.transport import payloads, sessions
from python.controller.transport.resident import Declined, Resident, Stale
from python.host.resident import files

ROOT = pathlib.Path(__file__).parents[2]
START = "import sys; from python.host.resident import serve; serve.main({'program': sys.executable})"


def payload(code):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("own.py", "")
    return payloads.Payload(b"import os, sys", code.encode(), base64.b64encode(data.getvalue()), "own")


class OnAHost(unittest.TestCase):
    def setUp(self):
        self.home = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        line, theirs = socket.socketpair()
        with theirs:
            environment = {"HOME": str(self.home), "PYTHONPATH": str(ROOT)}
            streams = {"stdin": theirs.fileno(), "stdout": theirs.fileno()}
            self.process = self.enterContext(
                subprocess.Popen([sys.executable, "-Bc", START], env=environment, **streams)
            )
        self.resident = Resident(
            sessions.Session("", self.enterContext(line), state={"modules": [], "files": []})
        )
        self.resident.state.update(self.resident.reader.wait()[0])

    def run_module(self, code, *environment):
        return self.resident.run(payload(code), list(environment), True, False)

    def test_a_module_leaves_nothing_to_the_next(self):
        first = self.run_module("sys.left = 1; print(os.environ['A']); sys.exit(3)", b"A=one")
        second = self.run_module("print(hasattr(sys, 'left'), 'A' in os.environ, file=sys.stderr)")
        self.assertEqual([first, second], [(3, b"one\n", b""), (0, b"", b"False False\n")])

    def test_a_module_ends_as_its_own_python_would(self):
        code, _, error = self.run_module("1 / 0")
        self.assertEqual((code, error.splitlines()[-1]), (1, b"ZeroDivisionError: division by zero"))
        self.assertEqual(self.run_module("os.kill(os.getpid(), 9)")[0], 137)

    def test_it_runs_no_module_once_a_new_login_could_differ(self):
        (self.home / ".profile").write_text("umask 0")
        with self.assertRaises(Stale):
            self.run_module(f"open({json.dumps(str(self.home / 'ran'))}, 'w')")
        self.assertFalse((self.home / "ran").exists())

    def test_a_file_of_whole_chunks_travels_both_ways_with_its_mode(self):
        here, there, back = (self.home / name for name in ("here", "there", "back"))
        here.write_bytes(os.urandom(files.CHUNK_BYTES))
        here.chmod(0o700)
        self.resident.put(str(here), bytes(there))
        self.resident.fetch(bytes(there), str(back))
        self.assertEqual((back.read_bytes() == here.read_bytes(), back.stat().st_mode & 0o777), (True, 0o700))
        self.assertRaises(Declined, self.resident.fetch, bytes(self.home), str(back))

    def test_its_temporary_folders_go_with_it(self):
        said = self.resident.do("make_folder", [bytes(self.home / "a/b"), b"name"])
        self.assertEqual((said, (self.home / "a/b").is_dir()), (b"name=%s/a/b\n" % bytes(self.home), True))
        self.resident.close()
        self.process.wait()
        self.assertEqual(os.listdir(self.home / "a"), [])
