import types
import unittest

from python.controller.reporting import gist


class Names(unittest.TestCase):
    def test_an_upgrade_of_everything_names_the_packages(self):
        for args, said in (
            ({"upgrade": "dist"}, "Inst libc6 [2.36-9] (2.36-10)\nInst sudo [1] (2)\nConf sudo (2)"),
            ({"name": "*"}, "Unpacking libc6:amd64 (2.36-10) over (2.36-9) ...\nUnpacking sudo (2) ..."),
        ):
            task = types.SimpleNamespace(action="apt", resolved_action="apt", args=args, _role=None)
            self.assertEqual(gist.describe(task, {"stdout": said}, [])["names"], ["libc6", "sudo"])

    def test_what_a_package_manager_removes_unasked_is_named(self):
        task = types.SimpleNamespace(action="package", args={"name": "chrony"}, _role=None)
        by_apt = "The following packages will be REMOVED:\n  systemd-timesyncd* ntp\n  x\n"
        by_apt += "The following NEW:\n  chrony\n"
        by_dnf = ["Installed: chrony-4.5-1.el9.x86_64", "Removed: ntp-perl-4.2-3.el9.noarch"]
        for result, removed in (
            ({"stdout": by_apt}, ["systemd-timesyncd", "ntp", "x"]),
            ({"results": by_dnf}, ["ntp-perl"]),
        ):
            self.assertEqual(gist.describe(task, result, [])["removed"], removed)
