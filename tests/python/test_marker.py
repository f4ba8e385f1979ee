import pathlib
import runpy
import tempfile
import unittest

MODULE = runpy.run_path(str(pathlib.Path(__file__).parents[2] / "python/host/release_marker.py"))


def after(steps):
    """Each step is a verb and a version, `!` for a rollback. Returns the unfinished one, then the rest."""
    marker = MODULE["parse"]("", None)
    for verb, version in (step.split() for step in steps.split(", ")):
        MODULE[verb](marker, {"version": version.rstrip("!"), "run": version, "rollback": "!" in version})
    return [
        entry and entry["version"] for entry in (marker["unfinished"], marker["current"], *marker["history"])
    ]


class Marker(unittest.TestCase):
    def test_a_release_is_unfinished_until_it_passes_and_counts_once(self):
        self.assertEqual(after("finish 1, begin 2"), ["2", "1"])
        self.assertEqual(after("finish 1, begin 2, finish 2, finish 2"), [None, "2", "1"])

    def test_a_rollback_forgets_what_it_undid(self):
        self.assertEqual(after("finish 1, finish 2, finish 3, finish 2!"), [None, "2", "1"])

    def test_an_undo_takes_back_only_its_own_run(self):
        self.assertEqual(after("finish 1, finish 2, revert 2"), [None, "1"])
        self.assertEqual(after("finish 1, begin 2, revert 2"), [None, "1"])

    def test_the_history_is_bounded(self):
        self.assertEqual(len(after(", ".join(f"finish {n}" for n in range(20)))), 12)

    def test_a_damaged_marker_is_set_aside_and_a_later_format_is_left_alone(self):
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "site.json")
            path.write_text("{")
            with self.assertRaises(OSError):
                MODULE["parse"](str(path), '{"format": 2}')
            self.assertIsNone(MODULE["parse"](str(path), "{")["current"])
            self.assertEqual(pathlib.Path(f"{path}.unreadable").read_text(), "{")
