"""Imports point one way. Those inside functions and for type checking count too."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "grasp_perception"
# Each part may import only those before it.
LAYERS = """errors utils camera grasp geometry frame settings gripper cup toolset
    scene detectors words tools planning
data pipeline session display picking web simulation training evaluation cli ros""".split()  # noqa: SIM905


def imports():
    """Return the package's modules that each of its modules imports."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("[a-z]*.py")
    }
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                graph[name] |= {base, *(f"{base}.{each.name}" for each in node.names)} & set(paths)
    return graph


def test_no_modules_import_each_other_in_a_circle():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_no_part_imports_a_later_one():
    def layer(name):
        return LAYERS.index(name.split(".")[1])

    assert [(a, b) for a, used in imports().items() for b in used if layer(b) > layer(a)] == []
