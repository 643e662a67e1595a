"""How a JSON row's format is recognised."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from code4uie.read.labelled import Labels
from code4uie.read.labelled.tokens import TAG
from code4uie.records import Json

_LABEL_FIELD = re.compile(r"(?i)(gold_)?(ner(_tags)?|ents|entities|spans|relations|triplet?s|extractions)")
_TYPE_KEY = re.compile(r"(?i)label|type|tag|class|category|entity|relation|predicate")
_PLACE_KEY = re.compile(r"(?i)^(start|begin|.*offset|span|text$|mention|word$|head|subject|trigger)")


@dataclass(frozen=True, slots=True)
class Format:
    """A way of writing labels in JSON rows."""

    name: str
    keys: str
    """Those that give it away, between spaces. A row has them all, and `a|b` means either."""
    fits: Callable[[Json], bool]
    """Whether the values agree, or the keys are ordinary columns that happen to have these names."""
    document: Callable[[Json], Json]
    """A new row with the text, id and meta, and no labels."""
    label: Callable[[Json, Labels], None]
    text: Callable[[Json], str | None] = lambda row: None
    """The field that holds the text, where the row has none called `text`."""
    ids: str = ""
    tokens: Callable[[Json], list[list[str]]] | None = None
    """Each sentence's tokens, which give the text where the row has none."""

    def has_keys(self, row: Collection[str]) -> bool:
        return all(any(key in row for key in either.split("|")) for either in self.keys.split())


def without(*keys: str) -> Callable[[Json], Json]:
    return lambda row: {key: value for key, value in row.items() if key not in keys}


def first_of(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def holds(value: Any, *keys: str) -> bool:
    """Whether `value` is an empty list, or a list of objects with these keys."""
    first = first_of(value)
    return value == [] or (isinstance(first, dict) and all(key in first for key in keys))


def parsed(cell: Any) -> Any:
    """A table holds a list of labels as JSON in a cell."""
    if isinstance(cell, str) and cell.startswith(("[{", "[[")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell


def looks_like_labels(field: str, value: Any, depth: int = 3) -> bool:
    match value := parsed(value):
        case [_, *_] if _LABEL_FIELD.fullmatch(field):
            return True
        case [dict(first), *_] if any(map(_TYPE_KEY.search, first)) and any(map(_PLACE_KEY.match, first)):
            return True
        case [[int(), int(), str(), *_], *_]:
            return True
        case [str(), *_]:
            return "O" in value and {*map(str, value)} != {"O"} and all(map(TAG.fullmatch, map(str, value)))
        case dict(inner) | [dict(inner), *_] if depth:
            return any(looks_like_labels(key, item, depth - 1) for key, item in inner.items())
    return False
