"""A document's `meta` as a reader would write it."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import orjson

_MAX_FIELDS = 24
_MAX_LISTED = 20
_MAX_CHARACTERS = 1000


def shown_meta(meta: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Names and values. Nested fields get names such as `author.name`, and empty ones are left out."""
    fields = (
        field for name, value in meta.items() if name != "page_starts" for field in _fields(name, value)
    )
    return [(name, text[:_MAX_CHARACTERS]) for name, text in islice(fields, _MAX_FIELDS)]


def _fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for inner, part in value.items():
            yield from _fields(f"{name}.{inner}", part)
    elif text := _text(value):
        yield str(name), text


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({', '.join(f'{name}: {_text(part)}' for name, part in value.items())})"
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value[:_MAX_LISTED])) + ", …" * (len(value) > _MAX_LISTED)
    return "" if value is None else orjson.dumps(value).decode() if isinstance(value, bool) else str(value)
