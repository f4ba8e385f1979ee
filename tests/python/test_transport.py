import ast
import fcntl
import os
import socket
import tempfile
import time
import unittest
from unittest import mock

from python.controller.seams import ansiballz, shell_commands
from python.controller.transport import interpreters, masters, payloads, session_pool
from python.controller.tuning import shortcuts


class Interpreters(unittest.TestCase):
    def test_only_what_python_reads_at_its_start_is_on_the_command_line(self):
        own = interpreters.of(
            "/usr/bin/env python3 -s", {"TOKEN": "it's a\nsecret", "LC_ALL": "C D", "EMPTY": ""}
        )
        self.assertEqual(own.start, "LC_ALL='C D' /usr/bin/env python3 -s")
        self.assertEqual((own.program, own.environment), ("python3", (b"TOKEN=it's a\nsecret", b"EMPTY=")))

    def test_anything_that_a_shell_would_make_more_of_is_left_to_it(self):
        for python in ["$HOME/python", "sudo python3", ". venv/activate && python", "A=$B python3"]:
            self.assertIsNone(interpreters.of(python, {}), python)
        self.assertIsNone(interpreters.of("python3", {"a-b": "1"}))


class Logins(unittest.TestCase):
    def test_the_first_controlpersist_counts(self):
        seconds = {"=2 -o ControlPersist=9": 2, " 1h30m": 5400, "=yes": float("inf"), "=0": float("inf")}
        for text, wanted in seconds.items():
            connection = mock.Mock(option={"ssh_args": f"-o ControlPersist{text}"}.get)
            self.assertEqual(masters.persistence(connection), wanted, text)


class ShellCommands(unittest.TestCase):
    def test_only_ansibles_own_folders_and_plain_paths_are_taken(self):
        folder = "/home/a/.ansible/tmp/ansible-tmp-1.5-2-3"
        taken = ["echo ~deploy", f"rm -f -r {folder}/ > /dev/null 2>&1", f"chmod u+x {folder}/ {folder}/f"]
        left = [
            "echo ~$(id)",
            "rm -f -r /etc > /dev/null 2>&1",
            f"chmod u+x '{folder}/a b'",
            f"chmod a+r {folder}",
        ]
        self.assertEqual([text for text in taken + left if shell_commands.recognise(text)], taken)


class Payloads(unittest.TestCase):
    def test_arguments_that_look_like_a_zip_stay_arguments(self):
        params = repr("\nzip_data='UEsDBfake'").encode()
        script = ansiballz.LANDMARK + ansiballz.CALL + b"main(\nparams=%s,\nzip_data='UEsDBtrue',\n)" % params
        payload = payloads.split("ping.py", script)
        self.assertEqual((payload.wrapper, payload.zipped), (ansiballz.LANDMARK, b"UEsDBtrue"))
        self.assertTrue(payload.call.endswith(params + b",\nzip_data=_playgate_zip,\n)"))
        self.assertIsNone(payloads.split("ping.py", script.replace(ansiballz.LANDMARK, b"")))

    def test_an_outline_keeps_each_import_and_whether_it_is_optional(self):
        source = (
            "import a\nEMBED = 1\nclass C:\n    def f(self):\n        from b import c\n        return 2\n"
        )
        self.assertEqual(
            shortcuts.outline(ast.parse(source)), "import a\nEMBED = 1\nif True:\n    from b import c"
        )


class Pool(unittest.TestCase):
    def setUp(self):
        self.pool, self.folder = session_pool.Pool(), self.enterContext(tempfile.TemporaryDirectory())
        self.socket = self.enterContext(open(f"{self.folder}/family-login", "w")).name

    def give(self, key, kept=False):
        """Returns the host's end."""
        ours, hosts = socket.socketpair()
        master = [] if kept else session_pool.stamp(self.socket)
        self.pool.give(ours, {"key": key, "master": master, "expiry": (60, ["stop"]), "state": {}}, 0)
        hosts.setblocking(False)
        return self.enterContext(hosts)

    def keys(self):
        return [item.key for item in self.pool.items]

    def test_a_session_ends_with_the_worker_that_took_it(self):
        host, (asker, answer) = self.give("a"), socket.socketpair()
        self.pool.take("a", answer, 1)
        with asker:
            (taken,) = socket.recv_fds(asker, 999, 1)[1]
        self.assertRaises(BlockingIOError, host.recv, 1)
        os.close(taken)
        self.assertEqual((host.recv(1), self.keys()), (b"", []))

    def test_a_connection_keeps_its_latest_sessions(self):
        for key in "abcde":
            self.give(key)
        self.assertEqual(self.keys(), list("bcde"))

    def test_only_an_idle_connection_is_stopped_and_a_view_gets_heartbeats(self):
        view, _ = self.give("view", kept=True), self.give("a")
        with (
            mock.patch("subprocess.run") as run,
            open(session_pool.use_file(self.folder, "login"), "w") as use,
        ):
            for idle, lock in ((50, fcntl.LOCK_UN), (70, fcntl.LOCK_SH), (70, fcntl.LOCK_UN)):
                self.assertEqual((self.keys(), run.call_count), (["view", "a"], 0))
                os.utime(use.name, (0, time.time() - idle))
                fcntl.flock(use, lock)
                self.pool.tick()
            self.assertEqual((self.keys(), run.call_count, view.recv(9)), (["view"], 1, b"\n\n\n"))

    def test_a_reset_ends_the_sessions_of_its_connection(self):
        self.give("old"), self.give("view", kept=True)
        os.utime(self.socket, ns=(1, 1))
        self.give("new")
        self.pool.sweep("")
        self.assertEqual(self.keys(), ["view", "new"])
