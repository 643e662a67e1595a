"""Imports point one way, and SQL stays in the store."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import code4uie

PACKAGE = Path(code4uie.__file__).parent
# Each may import only from those before it.
LAYERS = [
    *("errors", "options", "records", "compute", "schema", "task"),
    *("split", "ground", "parse", "prompt", "score", "review", "call", "store", "read", "retrieve"),
    *(
        "student",
        "answer",
        "job",
        "cluster",
        "export",
        "view",
        "api",
        "testing",
        "__init__",
        "cli",
        "__main__",
    ),
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path.parent.name not in ("demo", "schemas")
}


def imports(module):
    """Those inside functions and those for type checking too."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def layer(module):
    return LAYERS.index(f"{module}.__init__".split(".")[1])


def test_no_layer_imports_a_later_one():
    assert [(one, other) for one in MODULES for other in imports(one) if layer(other) > layer(one)] == []


def test_no_modules_import_each_other():
    order = TopologicalSorter({module: set(imports(module)) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def test_all_the_sql_is_in_the_store():
    has_sql = re.compile(r"SELECT .* FROM|INSERT .*INTO|CREATE TABLE|PRAGMA|\.execute\(").search
    assert {path.parent.name for path in MODULES.values() if has_sql(path.read_text())} == {"store"}
