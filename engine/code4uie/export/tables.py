"""Flat tables: CSV, xlsx and Parquet."""

import csv
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Any

import orjson

from code4uie.errors import InputError, needs_extra
from code4uie.export import xmltext
from code4uie.export.rows import COLUMNS, table_rows
from code4uie.records import Record

Cell = str | int | float | bool | None

MAX_COLUMNS = 16_384
SHEET_ROWS = 1_048_576
CELL_UNITS = 32_767
"""Excel's limits. It measures a cell in UTF-16 units."""
EXACT_DIGITS = 15
ROW_GROUP = 20_000

_EMPTY_TABLE = {"id": str, "kind": str, "type": str, "text": str, "start": int, "end": int, "sentence": str}
_FORMULA = re.compile(r"(?![-+][\d.,]*\Z)(?:\s*[-=+@]|[\t\r])")
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


@contextmanager
def _table(records: Iterable[Record], folder: Path) -> Iterator[tuple[dict[str, type], Iterator[list[Cell]]]]:
    """Each column's type, and the rows. Those wait on disk, as the last record may still change a column."""
    seen: defaultdict[str, set[type]] = defaultdict(set)
    with tempfile.TemporaryFile(dir=folder) as spool:
        for row in chain.from_iterable(map(table_rows, records)):
            spool.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
            for name, value in row.items():
                # Long whole numbers are ids, whose last digits a spreadsheet or a float column would zero.
                is_long = isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS
                seen[name].add(str if is_long else type(value))
            if len(seen) > MAX_COLUMNS:
                raise InputError(f"The meta fields would make a table of over {MAX_COLUMNS:,} columns.")
        names = [name for name in COLUMNS if name in seen] + [name for name in seen if name not in COLUMNS]
        columns = {name: _common_type(seen[name]) for name in names} or _EMPTY_TABLE
        spool.seek(0)
        rows = map(orjson.loads, spool)
        yield columns, ([_cell(row.get(name), kind) for name, kind in columns.items()] for row in rows)


def _common_type(types: set[type]) -> type:
    types = types - {type(None)}
    if types == {int, float}:
        return float
    return types.pop() if types in ({bool}, {int}, {float}) else str


def _cell(value: Cell, kind: type) -> Cell:
    return orjson.dumps(value).decode() if kind is str and not isinstance(value, str | None) else value


def write_csv(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    def inert(cell: Cell) -> Cell:
        if isinstance(cell, str) and _FORMULA.match(cell):
            lost["cells that look like formulas (each now starts with ')"] += 1
            return f"'{cell}"
        return cell

    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    with _table(records, path.parent) as table, path.open("w", encoding="utf-8-sig", newline="") as file:
        columns, rows = table
        csv.writer(file).writerows(map(inert, row) for row in chain([list[Cell](columns)], rows))


def write_xlsx(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    with needs_extra("formats", "Writing xlsx"):
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.utils import get_column_letter

    def inert(sheet: Any, cell: Cell) -> object:
        if not isinstance(cell, str):
            return cell
        text = _excel_text(cell, lost)
        if not text.startswith(("=", "#")):
            return text
        typed = WriteOnlyCell(sheet, text)
        typed.data_type = "s"  # openpyxl took it for a formula or an error value.
        return typed

    book = Workbook(write_only=True)

    def add_sheet() -> Any:
        sheet = book.create_sheet(f"results {len(book.worksheets) + 1}" if book.worksheets else "results")
        sheet.freeze_panes = "A2"
        for number, (name, kind) in enumerate(columns.items(), 1):
            width = 80 if name == "sentence" else 20 if kind is str else len(name) + 4
            sheet.column_dimensions[get_column_letter(number)].width = width
        sheet.append([inert(sheet, name) for name in columns])
        return sheet

    with _table(records, path.parent) as (columns, rows):
        sheet = add_sheet()
        for index, row in enumerate(rows):
            if index and index % (SHEET_ROWS - 1) == 0:
                sheet = add_sheet()
            sheet.append([inert(sheet, cell) for cell in row])
    book.save(path)


def _excel_text(text: str, lost: Counter[str]) -> str:
    # Excel would decode a literal "_x0041_" to "A".
    text = _EXCEL_ESCAPE.sub("_x005F_", xmltext.legal(text, lost))
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_UNITS:
        return text
    lost[f"cells over {CELL_UNITS:,} characters (each is cut there)"] += 1
    return units[: 2 * CELL_UNITS].decode("utf-16-le", "ignore")


def write_parquet(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    with needs_extra("formats", "Writing Parquet"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    with _table(records, path.parent) as (columns, rows):
        schema = pa.schema({name: types[kind] for name, kind in columns.items()})
        with ParquetWriter(path, schema) as writer:
            for group in batched(rows, ROW_GROUP, strict=False):
                writer.write_batch(pa.record_batch(list(zip(*group, strict=True)), schema=schema))
