"""Users' text inside XML."""

import re
from collections import Counter

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"})


def legal(text: str, lost: Counter[str]) -> str:
    """`text` without the characters that XML forbids, even escaped."""
    text, replaced = _ILLEGAL.subn("\ufffd", text)
    if replaced:
        lost["control characters (each is now \ufffd)"] += replaced
    return text


def escaped(text: str, lost: Counter[str]) -> str:
    return legal(text, lost).translate(_ESCAPES)
