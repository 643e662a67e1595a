"""CSV, TSV, xlsx and Parquet, as spreadsheets and people save them."""

import csv
import datetime
import io
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, dropwhile, islice
from typing import IO, Any

import orjson

from code4uie.read.documents import check_unpacked_size
from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARACTERS, NoSuchColumn, Unusable
from code4uie.read.rows import Cells, Options, Rows, id_column_among, text_column_among
from code4uie.read.streams import Stream, decoded, head, lines
from code4uie.read.tokens import TAG_COLUMNS
from code4uie.records import Json

log = logging.getLogger("code4uie")

Grid = Iterator[tuple[int | str, Sequence[Any] | Unusable]]

_DELIMITERS = ",\t;|"
_NUMBER_OR_SENTENCE = re.compile(r"[\d\W]*\d|\S* .*\.")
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
                if len(taken) > 1 and not faults:
                    faults += _swallowed_rows([line for _, line in taken], delimiter, len(cells))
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


def _swallowed_rows(lines: list[bytes], delimiter: str, width: int) -> list[Unusable]:
    """Two stray quotes make one cell of all between them. It shows when each line is a whole row."""
    rows = [line.split(delimiter.encode()) for line in lines if line.strip()]
    if width < 2 or len(rows) < 2 or any(len(row) != width or not row[0].strip(b' "') for row in rows):
        return []
    first_cells = {re.sub(rb"\d+", b"0", row[0]) for row in rows}
    if len(first_cells) == 1 and b"0" in first_cells.pop():  # Each line opens with a serial number.
        raise csv.Error(f"a quote opens here and closes {len(lines) - 1} rows below")
    doubt = f"{len(lines)} lines are one quoted cell, or rows with stray quotes; save it as .xlsx or JSON"
    return [Unusable(doubt)] if delimiter == "\t" else []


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
    """Every visible sheet that has a text column. The others are named."""
    import openpyxl

    check_unpacked_size(file, r"xl/[^/]*\.xml")
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        faults, any_rows = {}, False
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


def _under_header(grid: Grid, wanted: str | None, *, named_only: bool = False) -> Rows:
    def is_blank(entry: tuple[int | str, Sequence[Any] | Unusable]) -> bool:
        return not isinstance(entry[1], Unusable) and not _width(entry[1])

    grid = dropwhile(is_blank, grid)
    top = list(islice(grid, 1))
    if not top:
        return
    if isinstance(top[0][1], Unusable) or not _is_clear_header(top[0][1], wanted):
        top += islice(grid, _HEADER_WITHIN)
    at = _header_among([() if isinstance(cells, Unusable) else cells for _, cells in top], wanted)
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
        elif cells != first and any(
            map(_is_filled, cells)
        ):  # Files that were joined end to end repeat the header.
            yield place, _row(header, cells, text_column, unnamed, typed=isinstance(place, str))


def _row(header: list[str], cells: Sequence[Any], text: str, unnamed: set[str], *, typed: bool) -> Any:
    """In a sheet (`typed`), cells keep to their columns. In CSV, a wrong count can mean that they slid."""
    if typed:
        extra = [f"column {at}" for at in range(len(header) + 1, len(cells) + 1)]
        header, unnamed = header + extra, unnamed.union(extra)
    elif len(cells) <= header.index(text) or (
        len(cells) > len(header) and _may_have_slid(cells, header, text)
    ):
        return Unusable(
            f"{len(cells)} cells under a header of {len(header)}; "
            "a cell that holds the delimiter or a line break must be in quotes"
        )
    row = dict.fromkeys(header, None if typed else "") | dict(zip(header, cells, strict=False))
    for name in unnamed:
        if not _is_filled(row[name]):
            del row[name]
    return Cells(row, text)


def _may_have_slid(cells: Sequence[Any], header: list[str], text: str) -> bool:
    """Even a blank cell too many may be the last column's, pushed out by a delimiter inside the text."""
    return text != header[-1] or any(map(_is_filled, cells[len(header) :]))


def _width(cells: Sequence[Any]) -> int:
    return sum(map(_is_filled, cells))


def _is_filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def _is_clear_header(cells: Sequence[Any], wanted: str | None) -> bool:
    return _width(cells) > 1 and bool(text_column_among(_names(cells), wanted or "text"))


def _header_among(rows: Sequence[Sequence[Any]], wanted: str | None) -> int | None:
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
