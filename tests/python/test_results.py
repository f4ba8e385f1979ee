import types
import unittest

from python.controller import results
from python.controller.host_keys import ssh
from python.controller.masking import forced_diffs, secrets
from python.controller.reporting import diffs, outputs, touched
from python.controller.seams import vault


def task(action="copy", when=(), **args):
    return types.SimpleNamespace(action=action, args=args, diff=True, when=list(when))


class Messages(unittest.TestCase):
    def test_dnf_names_the_package_that_is_missing(self):
        result = {
            "msg": "Failed to install some of the specified packages",
            "failures": ["No package ngnix available."],
        }
        self.assertIn("No package ngnix available.", results.message(result))


class Diffs(unittest.TestCase):
    def shown(self, diff):
        [change] = diffs.describe({"diff": diff}, task(dest="/etc/f"))
        return change["text"], change["note"]

    def test_a_missing_last_newline_is_a_change(self):
        text, _ = self.shown({"before": "a\n", "after": "a"})
        self.assertEqual(text, "@@ -1,1 +1,1 @@\n-a\n+a\n\\ No newline at end of file")

    def test_attributes_are_compared_without_the_path(self):
        diff = {"before": {"path": "/a", "mode": "0644"}, "after": {"path": "/b", "mode": "0600"}}
        self.assertEqual(self.shown(diff), ("-mode: 0644\n+mode: 0600", None))

    def test_a_cut_diff_does_not_end_in_old_lines_that_nothing_could_mask(self):
        self.assertEqual(
            self.shown({"before": "old\n" * 99_999, "after": "new\n"}),
            ("@@ -1,99999 +1,1 @@", "cut at 256 KiB"),
        )

    def test_a_forced_diff_keeps_names_and_attributes_and_no_content(self):
        diff = {"before_header": "/f", "before": "text", "after": {"mode": "0600", "body": "two\nlines"}}
        self.assertEqual(
            forced_diffs._hollow(diff), {"before_header": "/f", "before": "", "after": {"mode": "0600"}}
        )


class Results(unittest.TestCase):
    def test_a_skip_is_a_blind_spot_only_if_an_apply_would_run_the_task(self):
        cases = [
            (task("command"), {"msg": "would have run"}, True),
            (task(), {"skip_reason": "", "false_condition": "not ansible_check_mode"}, True),
            (task(), {"skip_reason": "", "false_condition": "x == 1"}, False),
            (task("script"), {"msg": "/x exists, matching creates option"}, False),
            (task("shell", when=["x"]), {"censored": ""}, True),
            (task(when=["x"]), {"censored": ""}, False),
        ]
        for one, data, blind in cases:
            self.assertEqual(results.skipped_for_check_mode(one, data), blind, data)

    def test_a_failure_under_no_log_says_nothing_of_its_own(self):
        self.assertNotIn("secret", results.message({"censored": "", "msg": "secret"}, ["secret"]))
        self.assertEqual(
            results.message({"msg": "failed", "rc": 2, "stderr": "why"}), "failed (exit code 2)\nwhy"
        )

    def test_paths_are_normalised_and_a_filled_folder_is_told_from_a_file(self):
        self.assertEqual(touched.describe("file", {"path": "/srv/../etc//x"}, {})["files"], ["/etc/x"])
        self.assertEqual(touched.describe("unarchive", {"dest": "/opt"}, {})["folders"], ["/opt"])
        self.assertEqual(touched.describe("stat", {"path": "/etc/x"}, {}), {})

    def test_only_values_that_nobody_meant_to_add_up_are_called_glued(self):
        parts = [["a", "b"], [1, 1], [1, 2], [{"a": 1}, {"a": 1}], ["a"]]
        self.assertEqual([outputs._glued(one) for one in parts], [True, True, False, False, False])


class Secrets(unittest.TestCase):
    def test_values_are_taken_as_spelled_and_as_printed_and_keys_are_not(self):
        self.assertEqual(set(secrets._values("key: {inner: [one, 010]}")), {"one", "010", "8"})

    def test_the_words_of_an_error_do_not_make_it_one_of_the_vault(self):
        self.assertFalse(vault.would_not_open(ValueError("/builds/sysops: vault password")))
        with self.assertRaises(ValueError) as caught:
            try:
                vault.VaultLib([]).decrypt("$ANSIBLE_VAULT;1.1;AES256\n00")
            except Exception as error:
                raise ValueError("no telling word") from error
        self.assertTrue(vault.would_not_open(caught.exception))


class Ssh(unittest.TestCase):
    def test_the_wrapper_is_given_to_sftp_as_one_word(self):
        self.assertEqual(ssh._through_wrapper("/w", "-l 9 -S ssh"), "-l 9 -S/w/ssh")
