"""JSON however it is laid out: a value a line, one array, or pretty-printed objects one after another."""

import codecs
import json
import re
from itertools import chain, islice
from typing import Any

import orjson

from code4uie.read.labelled.libraries import is_spacy_pair
from code4uie.read.limits import MAX_LINE_BYTES, NOT_UTF8, TOO_DEEP, Unusable
from code4uie.read.rows import WHOLE_FILE, Rows, text_column_among
from code4uie.read.streams import Stream, blocks_of_lines, decoded, head

# Unlike orjson, it takes the NaN, huge integers, raw tabs and half emoji that other programs write.
_LENIENT = json.JSONDecoder(strict=False)
_DIGITS_TO_ZERO = bytes.maketrans(b"-123456789", b"0" * 10)
_PAST_64_BITS = b"0" * 20
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_OPEN_LINE = re.compile(r'(?!")[^\r\n]*[^}\s][ \t]*[\r\n]')
_ROW_ON_A_LINE = re.compile(r'[\r\n]\{[ \t]*"[^\r\n]*(\}|$)')
_TEXT_AND_LABELS = re.compile(r'\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*\{\s*"(entities|spans|cats)"')
_WRAPPERS = ("data", "records", "rows", "items", "results", "documents", "examples")


def looks_like_json(start: str) -> bool:
    return bool(re.match(r'\s*(\{\s*("|\}|$)|\[\s*([{"\]]|$))', start))


def json_rows(stream: Stream, text_column: str | None, *, may_be_one_document: bool) -> Rows:
    start = head(stream).lstrip()
    if start.startswith("["):
        return _Values(stream).rows(arrays_are_rows=bool(_TEXT_AND_LABELS.match(start)))
    pretty = _OPEN_LINE.match(start) and not _ROW_ON_A_LINE.search(start)
    rows = _Values(stream).rows() if pretty else _lines(stream, of_strings=start.startswith('"'))
    first = list(islice(rows, 2 if may_be_one_document else 0))
    if len(first) != 1 or not isinstance(only := first[0][1], dict):
        return chain(first, rows)
    if (wrapped := _unwrap(only, text_column)) is not None:
        return ((f"item {number}", row) for number, row in enumerate(wrapped, 1))
    return iter([(WHOLE_FILE, only)])


def _unwrap(value: dict[str, Any], text_column: str | None) -> list[Any] | None:
    """The rows of `{"data": [...]}`, as APIs and pandas write them."""
    if text_column_among(value, text_column):
        return None
    lists = [key for key, rows in value.items() if isinstance(rows, list) and rows]

    def holds_rows(key: str) -> bool:
        if not isinstance(first := value[key][0], dict):
            return is_spacy_pair(first)
        return key in _WRAPPERS or (len(lists) == 1 and bool(text_column_among(first, text_column)))

    holders = list(filter(holds_rows, lists))
    return value[holders[0]] if len(holders) == 1 else None


def _lines(stream: Stream, *, of_strings: bool) -> Rows:
    number = 0
    for block in blocks_of_lines(stream):
        # orjson would round an integer past 64 bits to a float.
        exact = len(block) <= MAX_LINE_BYTES and _PAST_64_BITS not in block.translate(_DIGITS_TO_ZERO)
        for line in block.splitlines():
            number += 1
            try:
                value = orjson.loads(line) if exact else None
            except orjson.JSONDecodeError:
                value = None
            if type(value) is dict:
                yield number, value
            elif line.removeprefix(codecs.BOM_UTF8).strip():
                value = _lenient(line)
                stray = isinstance(value, str) and not of_strings
                yield number, Unusable("a string among rows that are objects") if stray else value


def _lenient(line: bytes) -> Any:
    try:
        return _LENIENT.decode(decoded(line).strip().removesuffix(","))
    except Unusable as fault:
        return fault
    except (ValueError, RecursionError) as error:
        return Unusable(_why(error))


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return TOO_DEEP if isinstance(error, RecursionError) else "a number has too many digits"


class _Values:
    """Top-level objects, and the items of top-level arrays, decoded from a window that slides on."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()
        self._window, self._at, self._line = "", 0, 1

    def rows(self, *, arrays_are_rows: bool = False) -> Rows:
        in_array = False
        for number, next_character in enumerate(iter(self._skip_to_value, "")):
            if next_character == ("]" if in_array else "[") and not arrays_are_rows:
                in_array = not in_array
                self._advance(self._at + 1)
            else:
                # In an array that is all on one line, a line number would say nothing.
                place = f"item {number}" if in_array and self._line == 1 else self._line
                yield place, self._value()
        if in_array:
            raise Unusable("the file ends before its JSON array does", self._line)

    def _skip_to_value(self) -> str:
        while True:
            gap = _BETWEEN_VALUES.match(self._window, self._at)
            self._advance(gap.end() if gap else self._at)
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _LENIENT.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._window.count("\n", self._at, error.pos)
                cut_by_window = error.pos > len(self._window) - 16 or error.msg.startswith("Unterminated")
                if not (cut_by_window and self._read_more()):
                    raise Unusable(_why(error), line) from None
            except (ValueError, RecursionError) as error:
                raise Unusable(_why(error), self._line) from None
            else:
                self._advance(end)
                return value

    def _advance(self, end: int) -> None:
        self._line += self._window.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        """Doubles what is unread, so that a long value is decoded in linear time."""
        unread = self._window[self._at :]
        if len(unread) > MAX_LINE_BYTES:
            raise Unusable(f"a JSON value is larger than the limit of {MAX_LINE_BYTES >> 20} MiB", self._line)
        wanted = min(len(unread), MAX_LINE_BYTES + 1 - len(unread))
        block = self._stream.read(wanted) if len(unread) > 2**14 else self._stream.read1(2**14)
        try:
            self._window, self._at = unread + self._decoder.decode(block, final=not block), 0
        except UnicodeDecodeError as error:
            line = self._line + unread.count("\n") + block.count(b"\n", 0, error.start)
            raise Unusable(NOT_UTF8, line) from None
        return bool(block)
