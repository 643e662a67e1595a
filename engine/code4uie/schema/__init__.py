"""What to extract: classes from a file, from live objects or from the examples' labels."""

import os
from collections.abc import Iterable
from pathlib import Path

from code4uie.errors import InputError
from code4uie.schema.live import source_of
from code4uie.schema.model import Schema
from code4uie.schema.source import MAX_BYTES, parse_schema

SchemaSource = str | os.PathLike[str] | type | Iterable[type]

_PACKAGE = Path(__file__).parents[1]


def shipped_schemas() -> dict[str, Path]:
    # The wheel holds them inside the package, and a checkout at its top level.
    folder = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parents[1] / "schemas"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def load_schema(source: SchemaSource) -> Schema:
    """From a shipped schema's name, a Python file, or live classes."""
    if not isinstance(source, str | os.PathLike):
        classes = [source] if isinstance(source, type) else source
        return parse_schema(source_of(classes), "the schema's classes")
    shipped = shipped_schemas()
    try:
        with shipped.get(str(source).lower(), Path(source)).open("rb") as file:
            return parse_schema(file.read(MAX_BYTES + 1), str(source))
    except OSError as error:
        advice = f"A schema is a Python file or one of: {', '.join(shipped)}"
        raise InputError(f"{source}: {error.strerror}. {advice}") from None
