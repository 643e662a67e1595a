"""The types that a `value()` field may have, and the check of what a model or a person wrote for one."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Literal

ValueType = Literal["str", "int", "float", "date", "bool"]

# `1,200` is left out, as half the world reads it as 1.2.
_is_number = re.compile(r"[-+]?(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE).fullmatch
_TIME_OF_DAY = re.compile(r"[T ]\d\d:\d\d[\d:.+Z-]*$")
_has_year = re.compile(r"\d{4}").search
_DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def checked(value: object, type_: ValueType) -> bool | int | float | str | None:
    """The value as JSON holds that type, or None if it is no value of that type."""
    return CHECKS[type_](str(value).strip()) if isinstance(value, str | int | float) else None


def _float(text: str) -> float | None:
    return float(text) if _is_number(text) and math.isfinite(float(text)) else None


def _int(text: str) -> int | None:
    if (number := _float(text)) is None or not number.is_integer() or abs(number) >= 2**63:
        return None
    return int(text) if text.lstrip("+-").isdecimal() else int(number)


def written_date(text: str) -> date | None:
    """The day that the text spells, if it can mean only one: `15/03/2024` can, and `01/02/2024` cannot."""
    days = set()
    if _has_year(text):
        parts = re.sub(r"[-/., ]+", " ", text)
        for order in _DATE_ORDERS:
            with suppress(ValueError):
                days.add(date.strptime(parts, order))
    return days.pop() if len(days) == 1 else None


def _date(text: str) -> str | None:
    return day.isoformat() if (day := written_date(_TIME_OF_DAY.sub("", text))) else None


CHECKS: dict[ValueType, Callable[[str], bool | int | float | str | None]] = {
    "str": lambda text: text or None,
    "int": _int,
    "float": _float,
    "date": _date,
    "bool": lambda text: _TRUTHS.get(text.lower()),
}
