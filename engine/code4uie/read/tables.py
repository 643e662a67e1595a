"""CSV, TSV, xlsx and Parquet, as spreadsheets and people save them."""

import csv
import datetime
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

from code4uie.read.documents import check_unpacked_size
from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARACTERS, NoSuchColumn, Unusable
from code4uie.read.rows import Cells, Options, Rows, id_column_among, no_such_column, text_column_among
from code4uie.read.streams import Stream, decoded, head, lines

Grid = Iterator[tuple[int | str, Sequence[Any] | Unusable]]

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 30
"""Rows, since a title and notes may stand above the header."""


def looks_like_table(start: str, text_column: str | None) -> bool:
    first_line = start.partition("\n")[0]
    for delimiter in _DELIMITERS:
        names = [name.strip('"\r') for name in first_line.split(delimiter)]
        keyed = text_column or id_column_among(names) or "text" in names
        if keyed and (text_column or len(names) > 1) and text_column_among(names, text_column):
            return True
    return False


def csv_rows(stream: Stream, options: Options, *, tabs: bool) -> Rows:
    # The limit is the process's, and by default is less than a long article.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_CHARACTERS + 1))
    start = head(stream)
    delimiter = _delimiter(start, options.text_column, "\t" if tabs else ",")
    first_line = start.lstrip().partition("\n")[0]
    spaced = first_line.count(delimiter) == first_line.count(delimiter + " ") > 0
    spaced &= _header_among([first_line.split(delimiter)], options.text_column) == 0
    return _under_header(_csv_grid(stream, delimiter, spaced=spaced), options.text_column)


def _delimiter(start: str, text_column: str | None, usual: str) -> str:
    """The one that gives the best header: one with a text column, and then the widest."""
    if declared := re.match(r'"?sep=(.)', start):
        return declared[1]

    def merit(delimiter: str) -> tuple[int, int, bool]:
        rows = list(islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), _HEADER_WITHIN))
        at = _header_among(rows, text_column)
        header = rows[at or 0] if rows else []
        return at is not None, len(header), delimiter == usual

    return max(_DELIMITERS, key=merit)


def _csv_grid(stream: Stream, delimiter: str, *, spaced: bool) -> Grid:
    fresh = enumerate(lines(stream), 1)
    again: deque[tuple[int, bytes]] = deque()
    taken: list[tuple[int, bytes]] = []
    faults: list[Unusable] = []

    def feed() -> Iterator[str]:
        while entry := again.popleft() if again else next(fresh, None):
            taken.append(entry)
            try:
                yield decoded(entry[1])
            except Unusable as fault:
                faults.append(fault)
                yield entry[1][:MAX_DOCUMENT_CHARACTERS].decode(errors="replace")  # To find the row's end.

    read_again_to = 0
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True):
                yield taken[0][0], faults[0] if faults else cells
                taken.clear()
                faults.clear()
            return
        except csv.Error as error:
            # A stray quote costs its own line, and the lines that it swallowed are read again.
            number, line = taken[0]
            if number < read_again_to <= taken[-1][0]:
                raise Unusable("unbalanced quotes leave the rest of the file in doubt", number) from None
            read_again_to = max(read_again_to, taken[-1][0])
            again.extendleft(reversed(taken[1:]))
            yield number, _unquoted(line, delimiter, error)
            taken.clear()
            faults.clear()


def _unquoted(line: bytes, delimiter: str, error: csv.Error) -> list[str] | Unusable:
    try:
        text = decoded(line)
    except Unusable as fault:
        return fault
    if "field limit" in str(error):
        return Unusable(f"{DOCUMENT_TOO_LONG}, or a quote is never closed")
    if delimiter == "\t":  # Many TSV files have no quoting, so a quote is just a character.
        return text.rstrip("\r\n").split("\t")
    return Unusable(f'bad quoting ({error}); put the cell in quotes, and write each quote in it as ""')


def xlsx_rows(file: IO[bytes], options: Options) -> Rows:
    """Every visible sheet that has a text column."""
    import openpyxl

    check_unpacked_size(file, r"xl/[^/]*\.xml")
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        faults, any_rows = [], False
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs write them wrong, which would cut the sheet short.
            grid: Grid = (
                (f"{sheet.title}!{number}", [*map(_shown, cells)])
                for number, cells in enumerate(sheet.rows, 1)
            )
            try:
                for row in _under_header(grid, options.text_column, named_only=len(sheets) > 1):
                    any_rows = True
                    yield row
            except NoSuchColumn as fault:
                faults.append(fault)
        if faults and not any_rows:
            raise faults[0]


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
    rows = (row.values() for batch in batches for row in batch.to_pylist())
    return frame_rows(table.schema_arrow.names, rows, options.text_column)


def frame_rows(names: Sequence[Any], rows: Iterable[Iterable[Any]], wanted: str | None) -> Rows:
    """The rows of a table whose column names are known."""
    header = _names(names)
    text_column = _text_column(header, wanted)
    for number, cells in enumerate(rows, 1):
        row = dict(zip(header, cells, strict=True))
        yield f"row {number}", Cells(row, text_column) if text_column else row


def _under_header(grid: Grid, wanted: str | None, *, named_only: bool = False) -> Rows:
    filled = (entry for entry in grid if isinstance(entry[1], Unusable) or any(map(_is_filled, entry[1])))
    top: list[tuple[int | str, Sequence[Any] | Unusable]] = []
    for entry in islice(filled, _HEADER_WITHIN):
        top.append(entry)
        if not isinstance(entry[1], Unusable) and _is_clear_header(entry[1], wanted):
            break
    if not top:
        return
    at = _header_among([() if isinstance(cells, Unusable) else cells for _, cells in top], wanted)
    place, first = top[at or 0]
    if isinstance(first, Unusable):
        raise Unusable(str(first), place)
    header = _names(first)
    if (at is None and named_only) or not (text_column := _text_column(header, wanted)):
        raise NoSuchColumn(str(no_such_column(header, "text", wanted)), place)
    unnamed = {name for name, cell in zip(header, first, strict=True) if not _is_filled(cell)}
    for place, cells in chain(top[(at or 0) + 1 :], filled):
        if isinstance(cells, Unusable):
            yield place, cells
        elif cells != first:  # Files that were joined end to end repeat the header.
            yield place, _row(header, cells, text_column, unnamed, typed=isinstance(place, str))


def _row(header: list[str], cells: Sequence[Any], text: str, unnamed: set[str], *, typed: bool) -> Any:
    """In a sheet (`typed`), cells keep to their columns. In CSV, a wrong count can mean that they slid."""
    if typed:
        extra = [f"column {at}" for at in range(len(header) + 1, len(cells) + 1)]
        header, unnamed = header + extra, unnamed.union(extra)
    elif any(map(_is_filled, cells[len(header) :])) or len(cells) <= header.index(text):
        return Unusable(
            f"{len(cells)} cells under a header of {len(header)}; "
            "a cell that holds the delimiter or a line break must be in quotes"
        )
    row = dict.fromkeys(header, None if typed else "") | dict(zip(header, cells, strict=False))
    for name in unnamed:
        if not _is_filled(row[name]):
            del row[name]
    return Cells(row, text)


def _is_filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def _is_clear_header(cells: Sequence[Any], wanted: str | None) -> bool:
    return sum(map(_is_filled, cells)) > 1 and bool(text_column_among(_names(cells), wanted or "text"))


def _header_among(rows: Sequence[Sequence[Any]], wanted: str | None) -> int | None:
    """The first row that names a text column. Below a full row, a cell that says "note" is just data."""
    widths = [sum(map(_is_filled, cells)) for cells in rows]
    for at, cells in enumerate(rows):
        names = _names(cells)
        below_table = at and widths[at] <= max(widths[:at]) and not text_column_among(names, wanted or "text")
        above_table = widths[at] == 1 and any(_is_clear_header(row, wanted) for row in rows[at + 1 :])
        if text_column_among(names, wanted) and not below_table and not above_table:
            return at
    return None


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
