"""Make any value one that a results file can hold."""

import base64
import datetime
import math
import re
from collections.abc import Mapping
from typing import Any

from orjson import OPT_PASSTHROUGH_DATACLASS, OPT_PASSTHROUGH_DATETIME, OPT_PASSTHROUGH_SUBCLASS, dumps

from code4uie.read.limits import TOO_DEEP, Unusable

_ONLY_JSON = OPT_PASSTHROUGH_DATETIME | OPT_PASSTHROUGH_DATACLASS | OPT_PASSTHROUGH_SUBCLASS
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def storable(value: Any) -> Any:
    """`value` itself if it can be written as JSON, which is quick to see; or else a plain copy."""
    try:
        dumps([value], None, _ONLY_JSON)  # As deep as it will lie in a record.
    except TypeError:
        return _plain(value, depth=0)
    return value


def _plain(value: Any, depth: int) -> Any:
    if depth > 250:
        raise Unusable(TOO_DEEP)
    match value:
        case None | bool():
            return value
        case str():
            return _HALF_CHARACTER.sub("\ufffd", str.__str__(value))  # One for one, so offsets hold.
        case int():
            return int(value) if -(2**63) <= value < 2**64 else str(value)
        case float():
            return float(value) if math.isfinite(value) else None
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return {"base64": base64.b64encode(value).decode()}
        case datetime.date() | datetime.time():
            return value.isoformat() if value == value else None  # pandas's NaT is unequal to itself.
        case Mapping():
            return {_plain(str(key), depth): _plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [_plain(item, depth + 1) for item in value]
    return _plain(value.tolist() if hasattr(value, "tolist") else str(value), depth + 1)
