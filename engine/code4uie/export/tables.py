"""Flat tables: CSV, xlsx and Parquet."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from itertools import batched, chain
from pathlib import Path
from typing import Any

from code4uie.errors import needs_extra
from code4uie.export import xmltext
from code4uie.export.class_rows import class_table
from code4uie.export.columns import Cell, Spool, Table
from code4uie.export.rows import flat_table
from code4uie.records import Record

SHEET_ROWS = 1_048_576
CELL_UNITS = 32_767
FIRST_DAY = date(1900, 3, 1)
"""Excel's limits. It measures a cell in UTF-16 units, and miscounts or lacks earlier days."""
ROW_GROUP = 20_000

_FORMULA = re.compile(r"(?![-+][\d.,]*\Z)(?:\s*[-=+@]|[\t\r])")
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


@contextmanager
def _table(records: Iterable[Record], path: Path, lost: Counter[str], of: str | None) -> Iterator[Table]:
    """The table of the class that `of` names, or else that of every item."""
    with tempfile.TemporaryFile(dir=path.parent) as file:
        spool = Spool[Any](file)
        yield flat_table(records, spool) if of is None else class_table(records, of, spool, lost)


def write_csv(records: Iterable[Record], path: Path, lost: Counter[str], of: str | None = None) -> None:
    def inert(cell: Cell) -> Cell:
        if isinstance(cell, str) and _FORMULA.match(cell):
            lost["cells that look like formulas (each now starts with ')"] += 1
            return f"'{cell}"
        return cell

    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    with _table(records, path, lost, of) as table, path.open("w", encoding="utf-8-sig", newline="") as file:
        columns, rows = table
        csv.writer(file).writerows(map(inert, row) for row in chain([list[Cell](columns)], rows))


def write_xlsx(records: Iterable[Record], path: Path, lost: Counter[str], of: str | None = None) -> None:
    with needs_extra("formats", "Writing xlsx"):
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.utils import get_column_letter

    def inert(sheet: Any, cell: Cell) -> object:
        if not isinstance(cell, str):
            return cell.isoformat() if isinstance(cell, date) and cell < FIRST_DAY else cell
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
            width = 80 if name == "sentence" else max(20 if kind in (str, date) else 0, len(name) + 4)
            sheet.column_dimensions[get_column_letter(number)].width = width
        sheet.append([inert(sheet, name) for name in columns])
        return sheet

    with _table(records, path, lost, of) as (columns, rows):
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


def write_parquet(records: Iterable[Record], path: Path, lost: Counter[str], of: str | None = None) -> None:
    with needs_extra("formats", "Writing Parquet"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), date: pa.date32()}
    with _table(records, path, lost, of) as (columns, rows):
        schema = pa.schema({name: types[kind] for name, kind in columns.items()})
        with ParquetWriter(path, schema) as writer:
            for group in batched(rows, ROW_GROUP, strict=False):
                writer.write_batch(pa.record_batch(list(zip(*group, strict=True)), schema=schema))
