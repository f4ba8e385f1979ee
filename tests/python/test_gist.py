import types
import unittest

from python.controller.reporting import gist, risks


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
            self.assertEqual(
                gist.describe(task, result, [])["also"], [["packages", "remove", name] for name in removed]
            )


class Risks(unittest.TestCase):
    def test_a_command_is_risky_only_by_what_it_runs(self):
        cases = {
            "sudo /bin/systemctl --no-block restart {{ unit }}": [("services", "restart", "{{ unit }}")],
            "test -e x && service nginx reload": [("services", "reload", "nginx")],
            "rm -f -r /srv/old; shutdown -r now": [
                ("files", "remove", "/srv/old"),
                ("reboots", "change", ""),
            ],
            "echo systemctl restart x; cat /run/reboot-required; rm -f x; reboot-check": [],
        }
        for command, wanted in cases.items():
            self.assertEqual(list(risks.of_a_command({"_raw_params": command})), wanted)

    def test_only_a_wider_mode_is_a_grant(self):
        cases = [
            ("0666", "-mode: 0600\n+mode: 0666", ["/f: mode 0600 → 0666"]),
            ("g+w", "mode: 0644 → g+w", ["/f: mode 0644 → 0664"]),
            (0o4755, "@@ -0,0 +1,1 @@\n+x", ["/f: mode 4755"]),
            ("0600", "-mode: 0644\n+mode: 0600", []),
            ("0644", "@@ -1,1 +1,1 @@\n-mode: 0600\n+mode: 0644", []),
            ("preserve", "-mode: 0600\n+mode: 0644", []),
        ]
        for mode, text, wanted in cases:
            found = risks.of_modes({"mode": mode}, [{"path": "/f", "text": text}])
            self.assertEqual([name for _, _, name in found], wanted)
