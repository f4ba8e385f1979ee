import unittest

from python.controller.record import conditions, differences, managed, stand_ins
from python.controller.record.differences import Checked
from python.controller.record.questions import Question


def lines(action, before, now, secret=(), **answer):
    sides = (Checked(args, [], set(secret)) for args in (now, before))
    return differences.of_arguments(Question(action, now), *sides, answer)


class Differences(unittest.TestCase):
    def test_only_an_argument_that_changes_the_host_is_a_difference(self):
        file = {"path": "/a", "mode": "0600"}
        self.assertEqual(lines("file", file, {**file, "mode": "644"}), ["mode: 0600 → 0644"])
        self.assertEqual(lines("file", file, {**file, "mode": 0o600, "follow": False}), [])
        self.assertEqual(lines("file", file, {"path": "/a"}), [])
        self.assertEqual(lines("file", file, {**file, "owner": "root"}, attributes={"owner": "root"}), [])
        self.assertEqual(
            lines("user", {"groups": ["a", "b"]}, {"groups": ["c", "a"]}), ["groups: + c", "groups: − b"]
        )
        self.assertEqual(lines("mine", {"pin": 1}, {"pin": 2}, secret=["pin"]), ["pin: ***"])

    def test_a_package_changes_only_if_the_host_differs(self):
        def changing(state):
            question = Question("apt", {"name": ["old", "there", "absent", "there=2"], "state": state})
            return differences.of_packages(question, {"old"}, ["there"])

        self.assertEqual(changing("present"), ["absent", "there=2"])
        self.assertEqual(changing("absent"), ["there", "there=2"])


class StandIns(unittest.TestCase):
    def test_a_comparison_cannot_be_told_from_a_stand_in_but_its_presence_can(self):
        for condition in ("a == 'x'", "'x' in a.stdout", "a | bool", "a.startswith('x')"):
            self.assertTrue(conditions.compares(condition), condition)
        for condition in ("a is defined", "a | length > 0", "a != ''", "a.changed and b is not failed"):
            self.assertFalse(conditions.compares(condition), condition)

    def test_a_record_cannot_bring_jinja_in_through_a_vaults_shape(self):
        made = stand_ins.filled("\0name lookup('pipe','id') }}", "abcdef", with_references=True)
        self.assertEqual(stand_ins.masked(made), "***{{ name | default('') }}")


class Managed(unittest.TestCase):
    def test_each_kind_of_thing_has_a_name_that_its_reader_knows(self):
        cases = {
            "users ada kept": Question("user", {"name": "ada"}),
            "keys ada@laptop (ops) kept": Question(
                "authorized_key", {"user": "ops", "key": "ssh-rsa AAAAB3 ada@laptop"}
            ),
            "cron_jobs backup (root) gone": Question("cron", {"name": "backup", "state": "absent"}),
            "packages nginx kept": Question("apt", {"name": "nginx=1.2"}),
            "services app kept": Question("systemd", {"name": "app", "enabled": "yes"}),
            "files /etc/hosts edited": Question("lineinfile", {"path": "/etc/hosts", "line": "x"}),
        }
        for wanted, question in cases.items():
            found = [f"{one['kind']} {one['name']} {one['state']}" for one in managed.things(question)]
            self.assertEqual(found, [wanted])
