import types
import unittest

from playgate_plugin import gist


class Names(unittest.TestCase):
    def test_an_upgrade_of_everything_names_the_packages(self):
        for args, said in (
            ({"upgrade": "dist"}, "Inst libc6 [2.36-9] (2.36-10)\nInst sudo [1] (2)\nConf sudo (2)"),
            ({"name": "*"}, "Unpacking libc6:amd64 (2.36-10) over (2.36-9) ...\nUnpacking sudo (2) ..."),
        ):
            task = types.SimpleNamespace(action="apt", resolved_action="apt", args=args, _role=None)
            self.assertEqual(gist.describe(task, {"stdout": said}, [])["names"], ["libc6", "sudo"])
