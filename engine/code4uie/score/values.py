"""When two values of an attribute are the same."""

import re
import unicodedata
from collections.abc import Container, Hashable
from contextlib import suppress

import orjson

from code4uie.records import Attributes, loose

_DATE = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[t ]00:00(?::00(?:\.0+)?)?z?)?")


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


def _normal(value: object, parse: bool) -> Hashable:
    if isinstance(value, str):
        text = " ".join(unicodedata.normalize("NFC", value).casefold().split())
        if date := _DATE.fullmatch(text):
            return tuple(map(int, date.groups()))
        if parse:
            with suppress(orjson.JSONDecodeError):
                if isinstance(parsed := orjson.loads(text), int | float):
                    return _normal(parsed, parse)
        return text
    return (value,) if isinstance(value, bool) else value  # In Python, True equals 1.
