"""Imports point one way."""

import ast
from pathlib import Path

import code4uie

PACKAGE = Path(code4uie.__file__).parent
# Each may import only from those before it.
LAYERS = [
    "errors",
    "options",
    "hardware",
    "int8",
    "records",
    "blocking",
    "schema",
    "task",
    "split",
    "ground",
    "lexicon",
    "parse",
    "prompt",
    "score",
    "student",
    "heads",
    "read",
    "retrieve",
    "call",
    "job",
    "cluster",
    "sweep",
    "export",
    "view",
    "tools",
    "extractor",
    "testing",
    "demo",
    "__init__",
    "cli",
    "__main__",
]
# A record shows itself in a notebook, which asks the record and no one else.
EXCEPTIONS = {("records", "view")}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("code4uie"):
            inner = node.module.split(".")[1:2] or [alias.name for alias in node.names]
            yield from (name if name in LAYERS else "__init__" for name in inner)


def test_no_layer_imports_a_later_one():
    backward = set()
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer not in ("demo", "schemas"):
            backward |= {
                (layer, other) for other in imported_layers(path) if LAYERS.index(other) > LAYERS.index(layer)
            }
    assert backward == EXCEPTIONS
