"""Rows whose columns, and each column's type, are known only after the last row."""

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import IO, Any

import orjson

from code4uie.errors import InputError

Cell = str | int | float | bool | date | None
Table = tuple[dict[str, type], Iterator[list[Cell]]]
"""Each column's name and type, and the rows."""

MAX_COLUMNS = 16_384
EXACT_DIGITS = 15
"""Excel's limits."""

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Spool[Column: Hashable]:
    """Keeps rows on disk, and in memory only the types that each column has had."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.columns: dict[Column, tuple[int, set[type]]] = {}
        self.count = 0

    def add(self, row: Mapping[Column, Any]) -> None:
        cells = []
        for column, value in row.items():
            number, types = self.columns.get(column) or self._new(column)
            types.add(type_of(value))
            cells.append((number, value))
        self._file.write(orjson.dumps(cells, option=orjson.OPT_APPEND_NEWLINE))
        self.count += 1

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()
        self.columns, self.count = {}, 0

    def table(self, header: Mapping[Column, str]) -> Table:
        """`header` gives the columns their order and their names."""
        kinds = {number: common_type(types) for number, types in map(self.columns.__getitem__, header)}
        self._file.seek(0)
        rows = map(dict, map(orjson.loads, self._file))
        cells = ([_cell(row.get(number), kind) for number, kind in kinds.items()] for row in rows)
        return dict(zip(header.values(), kinds.values(), strict=True)), cells

    def _new(self, column: Column) -> tuple[int, set[type]]:
        if len(self.columns) == MAX_COLUMNS:
            raise InputError(f"The meta fields would make a table of over {MAX_COLUMNS:,} columns.")
        return self.columns.setdefault(column, (len(self.columns), set()))


def typed(value: Cell) -> Cell:
    """An attribute's value. A record holds a date as an ISO string."""
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            return date.fromisoformat(value)
    return value


def type_of(value: object) -> type:
    """Long whole numbers are ids, whose last digits a spreadsheet or a float column would zero."""
    return str if isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS else type(value)


def common_type(types: Collection[type]) -> type:
    found = set(types) - {type(None)}
    if found == {int, float}:
        return float
    return found.pop() if found in ({bool}, {int}, {float}, {date}) else str


def as_text(value: object) -> str:
    return str(value) if isinstance(value, str | date) else orjson.dumps(value).decode()


def _cell(value: Any, kind: type) -> Cell:
    if value is None:
        return None
    return as_text(value) if kind is str else date.fromisoformat(value) if kind is date else value
