"""When two values of an attribute are the same."""

import re
import unicodedata
from collections.abc import Container, Hashable
from contextlib import suppress
from datetime import date

import orjson

from code4uie.records import Attributes, loose
from code4uie.schema.values import written_date

_MIDNIGHT = re.compile(r"[t ]00:00(?::00(?:\.0+)?)?z?$")
_like_a_date = re.compile(r"\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}").fullmatch
_like_a_number = re.compile(r"[-+]?[\d.]+,[\d.,]+").fullmatch


def normal_values(attributes: Attributes | None, not_text: Container[str]) -> dict[str, Hashable]:
    """The values that are not null, by name, in a form that is equal when they mean the same.

    Under the loose names in `not_text`, "5.0" is a number and "true" is true, as some formats hold only
    strings. Elsewhere they stay text: version 1.10 is not 1.1.
    """
    return {
        name: _normal(value, loose(name) in not_text)
        for name, value in (attributes or {}).items()
        if value is not None
    }


def clearer_spelling(value: Hashable, other: Hashable) -> str | None:
    """How to write a normal value that is of the other's type, but could be read in two ways."""
    match value, other:
        case str(text), date() if _like_a_date(text):
            return "as YYYY-MM-DD"
        case str(text), int() | float() if _like_a_number(text):
            return "with no comma, as 1200.5"
    return None


def _normal(value: object, parse: bool) -> Hashable:
    if isinstance(value, str):
        text = " ".join(unicodedata.normalize("NFC", value).casefold().split())
        if day := written_date(_MIDNIGHT.sub("", text)):
            return day
        if parse:
            with suppress(orjson.JSONDecodeError):
                if isinstance(parsed := orjson.loads(text), int | float):
                    return _normal(parsed, parse)
        return text
    return (value,) if isinstance(value, bool) else value  # In Python, True equals 1.
