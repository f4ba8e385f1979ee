import os
import pathlib
import tempfile
import types
import unittest
from unittest import mock

from python.controller.rehearsal import modules
from python.host.view import files, layer, mounts, view

GUIDE = pathlib.Path(__file__).parents[2] / "docs/unknowns-and-rehearsals.md"


class Proof(unittest.TestCase):
    def test_it_fails_outside_a_view(self):
        here = types.SimpleNamespace(
            outside=view._namespaces(), devices={one.device for one in mounts.table()}
        )
        with self.assertRaisesRegex(OSError, r"did not pass the proof \(mnt, uts, ipc, pid, net, /"):
            view.View.prove(here, online=False)


class Files(unittest.TestCase):
    def setUp(self):
        self.root = self.enterContext(tempfile.TemporaryDirectory())
        os.chmod(self.root, 0o755)

    def secrecy(self, text, mode=0o644, folder_mode=0o755):
        file = pathlib.Path(self.root, "folder/file")
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        file.parent.chmod(folder_mode)
        return files.secrecy(self.root, "/folder/file", files.read(self.root, "/folder/file"))

    def test_a_file_that_others_cannot_read_is_hidden(self):
        self.assertIsNone(self.secrecy("port = 80\n"))
        self.assertIn("closed", self.secrecy("port = 80\n", mode=0o640))
        self.assertIn("closed", self.secrecy("port = 80\n", folder_mode=0o750))

    def test_a_file_that_looks_like_a_key_is_hidden(self):
        token = "aB3" * 15
        keys = [
            f"{token}=\n",
            f"[Interface]\nPrivateKey = {token}\n",
            f'key {{ secret "{token}"; }};',
            "AGE-SECRET-KEY-1",
        ]
        self.assertEqual({self.secrecy(text) for text in keys}, {"hidden, because it looks like a key"})

    def test_a_task_shows_only_so_many_files_and_counts_its_noise(self):
        with mock.patch.object(layer, "ROOT", self.root):
            watched = layer.Layer({"/": self.root}, ["*.tmp"])
            for name in ["a.tmp", *(f"made-{number}" for number in range(layer.MAX_SHOWN + 2))]:
                pathlib.Path(self.root, name).write_text("x")
            found = watched.look("command")
            self.assertEqual(
                (len(found["changes"]), found["more"], found["left_out"]), (layer.MAX_SHOWN, 2, 1)
            )
            self.assertEqual(watched.look("command")["changes"], [])


class Guide(unittest.TestCase):
    def test_it_names_each_listed_module_and_each_kind_of_noise(self):
        names = [
            *modules.BUILT_IN,
            *(name for own in modules.OF_COLLECTIONS.values() for name in own),
            *modules.NOISE,
        ]
        self.assertEqual([name for name in names if f"`{name}`" not in GUIDE.read_text()], [])
