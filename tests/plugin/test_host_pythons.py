import os
import subprocess
import unittest

from playgate_plugin import pipelining
from playgate_plugin.transport import programs

CACHE = programs.ROOT.parents[2] / ".cache"
OLDEST = {"playgate_lock": "2", "playgate_release": "2", "playgate_resident": "2", "playgate_view": "3.8"}


def compile_with(version, name, source):
    check = "import sys; compile(sys.stdin.read(), sys.argv[1], 'exec')"
    python = CACHE / f"python{version}/bin/python"
    return subprocess.run([python, "-c", check, name], input=source, text=True, capture_output=True).stderr


class HostPythons(unittest.TestCase):
    def test_each_program_compiles_with_the_oldest_python_that_it_promises(self):
        packages = {name for name in os.listdir(programs.ROOT) if name.startswith("playgate_")}
        self.assertEqual(packages - {"playgate_plugin"}, OLDEST.keys())
        for package, version in OLDEST.items():
            for file in (programs.ROOT / package).glob("*.py"):
                source = programs.untyped(file.read_text()) if version == "2" else file.read_text()
                self.assertEqual(compile_with(version, str(file), source), "")
        self.assertEqual(compile_with("2", "hang-up", pipelining.HANG_UP.decode()), "")
