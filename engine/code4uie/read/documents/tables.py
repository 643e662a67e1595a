"""Tables as people lay them out: the header and the rows under it, and xlsx and Parquet files."""

import datetime
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, dropwhile, islice
from typing import IO, Any

import orjson

from code4uie.read.documents.markup import check_unpacked_size
from code4uie.read.labelled.tokens import TAG_COLUMNS
from code4uie.read.limits import NoSuchColumn, Unusable
from code4uie.read.rows import Cells, Options, Rows, id_column_among, text_column_among
from code4uie.records import Json

log = logging.getLogger("code4uie")

Grid = Iterator[tuple[int | str, Sequence[Any] | Unusable]]

_NUMBER_OR_SENTENCE = re.compile(r"[\d\W]*\d|\S* .*\.")
HEADER_WITHIN = 30
"""Rows, since a title and notes may stand above the header."""


def xlsx_rows(file: IO[bytes], options: Options) -> Rows:
    """Every visible sheet that has a text column. The others are named."""
    import openpyxl

    check_unpacked_size(file, r"xl/[^/]*\.xml")
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        faults, any_rows = {}, False
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs write them wrong, which would cut the sheet short.
            rows = enumerate(sheet.rows, 1)
            grid: Grid = ((f"{sheet.title}!{number}", [*map(_shown, cells)]) for number, cells in rows)
            try:
                for row in under_header(grid, options.text_column, named_only=len(sheets) > 1):
                    any_rows = True
                    yield row
            except NoSuchColumn as fault:
                faults[sheet.title] = fault
        for title, unread in faults.items():
            if not any_rows:
                raise unread
            if id_column_among(unread.columns):  # A table of documents, most likely, and no cover sheet.
                yield unread.line, Unusable(f"the sheet {title!r} is not read: {unread}")
            else:
                log.warning("The sheet %r is not read: %s", title, unread)


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):  # Excel writes a control character as _x000D_.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def parquet_rows(file: IO[bytes], options: Options) -> Rows:
    from pyarrow import parquet

    table = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    batches = table.iter_batches(batch_size=512, use_threads=False)
    tags = _tag_names(table.schema_arrow.metadata or {})

    def cells(row: Json) -> Iterable[Any]:
        for column, names in tags.items():
            row[column] = [names.get(number, number) for number in row[column] or ()]
        return row.values()

    rows = (cells(row) for batch in batches for row in batch.to_pylist())
    return frame_rows(table.schema_arrow.names, rows, options.text_column)


def _tag_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face stores tags as numbers, and each column's names for them in the file's metadata."""
    features = orjson.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    tags = {}
    for column in features.keys() & TAG_COLUMNS:
        match features[column]:
            case {"feature": {"names": names}} | [{"names": names}]:
                tags[column] = dict(enumerate(names))
    return tags


def frame_rows(names: Sequence[Any], rows: Iterable[Iterable[Any]], wanted: str | None) -> Rows:
    """The rows of a table whose column names are known."""
    header = _names(names)
    text_column = _text_column(header, wanted)
    for number, cells in enumerate(rows, 1):
        row = dict(zip(header, cells, strict=True))
        yield f"row {number}", Cells(row, text_column) if text_column else row


def under_header(grid: Grid, wanted: str | None, *, named_only: bool = False) -> Rows:
    def is_blank(entry: tuple[int | str, Sequence[Any] | Unusable]) -> bool:
        return not isinstance(entry[1], Unusable) and not _width(entry[1])

    grid = dropwhile(is_blank, grid)
    if not (top := list(islice(grid, 1))):
        return
    if isinstance(top[0][1], Unusable) or not _is_clear_header(top[0][1], wanted):
        top += islice(grid, HEADER_WITHIN)
    at = header_among([() if isinstance(cells, Unusable) else cells for _, cells in top], wanted)
    place, first = top[at or 0]
    if isinstance(first, Unusable):
        raise Unusable(str(first), place)
    header = _names(first)
    if (at is None and named_only) or not (text_column := _text_column(header, wanted)):
        raise NoSuchColumn(header, "text", wanted, place)
    unnamed = {name for name, cell in zip(header, first, strict=True) if not _is_filled(cell)}
    for place, cells in chain(top[(at or 0) + 1 :], grid):
        if isinstance(cells, Unusable):
            yield place, cells
        elif cells != first and any(map(_is_filled, cells)):  # Joined files repeat the header.
            yield place, _row(header, cells, text_column, unnamed, is_sheet=isinstance(place, str))


def _row(header: list[str], cells: Sequence[Any], text: str, unnamed: set[str], *, is_sheet: bool) -> Any:
    """In a sheet (`is_sheet`), cells keep to their columns. In CSV, a wrong count can mean that they slid."""
    if is_sheet:
        extra = [f"column {at}" for at in range(len(header) + 1, len(cells) + 1)]
        header, unnamed = header + extra, unnamed.union(extra)
    elif len(cells) != len(header) and _may_have_slid(cells, header, text):
        advice = "a cell that holds the delimiter or a line break must be in quotes"
        return Unusable(f"{len(cells)} cells under a header of {len(header)}; {advice}")
    row = dict.fromkeys(header, None if is_sheet else "") | dict(zip(header, cells, strict=False))
    for name in unnamed:
        if not _is_filled(row[name]):
            del row[name]
    return Cells(row, text)


def _may_have_slid(cells: Sequence[Any], header: list[str], text: str) -> bool:
    """A short row may lack its text. In a long one, a delimiter inside the text may have pushed cells on."""
    if len(cells) < len(header):
        return len(cells) <= header.index(text)
    return text != header[-1] or any(map(_is_filled, cells[len(header) :]))


def _width(cells: Sequence[Any]) -> int:
    return sum(map(_is_filled, cells))


def _is_filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def _is_clear_header(cells: Sequence[Any], wanted: str | None) -> bool:
    return _width(cells) > 1 and bool(text_column_among(_names(cells), wanted or "text"))


def header_among(rows: Sequence[Sequence[Any]], wanted: str | None) -> int | None:
    """The first row that names a text column, and is neither a title above the table nor data inside it."""
    for at, cells in enumerate(rows):
        is_title = _width(cells) == 1 and any(
            _is_clear_header(row, wanted) and not _may_be_data(rows, below, wanted)
            for below, row in enumerate(rows[at + 1 :], at + 1)
        )
        if text_column_among(_names(cells), wanted) and not is_title and not _may_be_data(rows, at, wanted):
            return at
    return None


def _may_be_data(rows: Sequence[Sequence[Any]], at: int, wanted: str | None) -> bool:
    """Below other rows, a cell that says "text" or "note" may be a value, so a header needs more."""
    names, widest = _names(rows[at]), max(map(_width, rows[:at]), default=0)
    exact = text_column_among(names, wanted or "text")
    if not widest or (exact and id_column_among(names)):
        return False
    if widest > 1 and any(map(_NUMBER_OR_SENTENCE.fullmatch, names)):
        return True
    opens_block = not _width(rows[at - 1]) and any(map(_width, rows[at + 1 : at + 2]))
    return _width(rows[at]) <= widest and not (exact and (wanted or opens_block))


def _names(cells: Sequence[Any]) -> list[str]:
    names: dict[str, None] = {}
    for at, cell in enumerate(cells, 1):
        name = str(cell).strip() if _is_filled(cell) else f"column {at}"
        names[f"{name} (column {at})" if name in names else name] = None
    return list(names)


def _text_column(header: list[str], wanted: str | None) -> str | None:
    found = text_column_among(header, wanted)
    if not found and not wanted:  # The only column beside the id, if its name is a name and not data.
        id_column = id_column_among(header)
        rest = [name for name in header if name != id_column]
        found = rest if len(rest) == 1 and (id_column or rest[0].isidentifier()) else []
    return found[0] if len(found) == 1 else None
