"""CSV and TSV: find the delimiter, and keep a stray quote from costing more than its own row."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from code4uie.read.documents.tables import HEADER_WITHIN, Grid, header_among, under_header
from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARS, Unusable
from code4uie.read.rows import Options, Rows, id_column_among, text_column_among
from code4uie.read.streams import Stream, decoded, head, lines

_DELIMITERS = ",\t;|"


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
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_CHARS + 1))
    start = head(stream)
    delimiter = _delimiter(start, options.text_column, "\t" if tabs else ",")
    first_line = start.lstrip().partition("\n")[0]
    spaced = first_line.count(delimiter) == first_line.count(delimiter + " ") > 0
    spaced &= header_among([first_line.split(delimiter)], options.text_column) == 0
    return under_header(_csv_grid(stream, delimiter, spaced=spaced), options.text_column)


def _delimiter(start: str, text_column: str | None, usual: str) -> str:
    """The one that gives the best header: one with a text column, and then the widest."""
    if declared := re.match(r'"?sep=(.)', start):
        return declared[1]

    def merit(delimiter: str) -> tuple[int, int, bool]:
        rows = list(islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), HEADER_WITHIN))
        at = header_among(rows, text_column)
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
                yield entry[1][:MAX_DOCUMENT_CHARS].decode(errors="replace")  # To find the row's end.

    read_again_to = 0  # The last line that has been put back after a stray quote.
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
