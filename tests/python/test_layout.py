import ast
import pathlib
import re
import unittest

ROOT = pathlib.Path(__file__).parents[2] / "python"
# Each imports only from those after it.
LAYERS = [
    *["plugins", "playbooks", "start", "registry", "callback", "reach", "survey", "record", "rehearsal"],
    *[
        "unknowns",
        "retries",
        "locks",
        "threads",
        "transport",
        "tuning",
        "reporting",
        "masking",
        "host_keys",
        "results",
        "seams",
    ],
    *["notes", "channel", "baton", "given"],
]
# Ansible's documented errors and settings, and the base classes of the plugins that it loads.
PUBLIC = {"ansible.errors", "ansible.constants", "ansible.plugins.inventory.BaseInventoryPlugin"}


def sources(folder):
    for path in sorted((ROOT / folder).rglob("*.py")):
        yield path.relative_to(ROOT).with_suffix("").parts, list(ast.walk(ast.parse(path.read_text())))


def imports(parts, nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (name.name.split(".") for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = [*parts[: -node.level]] if node.level else []
            yield from (
                [*start, *filter(None, (node.module or "").split(".")), name.name] for name in node.names
            )


class Layout(unittest.TestCase):
    def test_imports_point_one_way(self):
        for parts, nodes in sources("controller"):
            for name in imports(parts, nodes):
                if name[0] == "controller":
                    self.assertLessEqual(LAYERS.index(parts[1]), LAYERS.index(name[1]), (parts, name))

    def test_a_host_program_imports_only_itself_and_the_wire(self):
        for parts, nodes in sources("host"):
            for name in imports(parts, nodes):
                if name[0] in ("host", "controller"):
                    self.assertIn(name[:2], (["host", parts[1]], ["host", "wire"]), parts)

    def test_only_the_seams_know_ansible_from_the_inside(self):
        strays = []
        for parts, nodes in sources("controller"):
            if parts[1] not in ("seams", "playbooks"):
                names = (name for name in imports(parts, nodes) if name[0].startswith(("ansible", "jinja2")))
                strays += [
                    (parts, name) for name in names if not {".".join(name[:2]), ".".join(name)} & PUBLIC
                ]
                strays += [
                    (parts, ast.unparse(node)) for node in nodes if is_private(node) or is_a_patch(node)
                ]
        self.assertEqual(strays, [])


def is_private(node):
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
        return bool(re.match("'_[a-z]", ast.unparse(node.args[1])))
    is_private_name = isinstance(node, ast.Attribute) and node.attr[0] == "_" and not node.attr.endswith("__")
    return is_private_name and ast.unparse(node.value) not in ("self", "os")


def is_a_patch(node):
    return isinstance(node, ast.Name) and node.id in ("setattr", "delattr", "Seam", "LateSeam")
