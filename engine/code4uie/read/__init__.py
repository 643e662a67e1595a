"""Users' files and in-memory rows as a stream of records. docs/input.md has the rules."""

import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from code4uie.errors import InputError
from code4uie.read import kinds
from code4uie.read.documents.pdf import NoTextLayer
from code4uie.read.documents.tables import frame_rows
from code4uie.read.ids import Ids
from code4uie.read.kinds import kind_by_name
from code4uie.read.limits import DuplicateId, NoSuchColumn, Unusable
from code4uie.read.outputs import outputs_among
from code4uie.read.rows import WHOLE_FILE, Options, RowReader, Rows
from code4uie.read.sources import File, Source, cause, digest, files_of
from code4uie.read.streams import opened
from code4uie.records import BadRow, Record

__all__ = ["File", "Source", "digest", "files_of", "kind_by_name", "read", "read_rows", "rows_from"]

type _Listener[T] = Callable[[T], None] | None

_MAY_LACK_COLUMNS = (None, "JSON", "CSV", "TSV", "xlsx", "Parquet")
_MAX_OPENING_BAD_ROWS = 1000
"""A file that opens with this many bad rows is a bad file."""


def read(sources: Source, **options: Any) -> Iterator[Record]:
    """The documents in files, folders, globs or URLs, with any labels. A bad row raises `InputError`."""
    return map(record_or_raise, read_rows(sources, **options))


def record_or_raise(row: Record | BadRow, prefix: str = "") -> Record:
    if isinstance(row, BadRow):
        raise InputError(f"{prefix}{row}")
    return row


def read_rows(
    sources: Source,
    *,
    labels: bool = True,
    text_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    on_progress: _Listener[float] = None,
    on_file: _Listener[File] = None,
    skip: Collection[Path] = (),
    on_outputs: _Listener[list[str]] = None,
) -> Iterator[Record | BadRow]:
    """Like `read`, but goes on after a bad row or file. What can be known at once raises at once.

    `on_progress` gets the share of bytes read, and `on_file` each file just before its rows. `skip` names
    results files: they and their `NAME.job*` state are left out of folders and globs. With `on_outputs`,
    so is all else that code4uie wrote, and it is told their names.
    """
    options = Options(labels, text_column, id_column, encoding)
    sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    files = files_of(sources, skip)
    if on_outputs and (outputs := outputs_among(files, [Path(source).resolve() for source in sources])):
        names = dict.fromkeys(file.name for file in outputs)
        if not (files := [file for file in files if file.name not in names]):
            raise InputError(f"there are only code4uie's own outputs; name one to read it: {outputs[0].name}")
        on_outputs(list(names))
    for file in files:
        kinds.import_libraries(file, kind_by_name(file))
        if len(files) > 1 and file.named and not file.piped and kind_by_name(file) in _MAY_LACK_COLUMNS:
            _check_named(file, options)
    rows = _read_files(files, options, on_progress, on_file)
    return rows if any(file.piped for file in files) else _started(rows)


def rows_from(
    items: Iterable[str | Mapping[str, Any] | Record],
    *,
    labels: bool = True,
    text_column: str | None = None,
    id_column: str | None = None,
) -> Iterator[Record | BadRow]:
    """`read_rows` for texts, mappings or records in memory, or a pandas DataFrame or Series."""
    rows = _read_items(items, Options(labels, text_column, id_column))
    return _started(rows) if hasattr(items, "columns") else rows


def _started(rows: Iterator[Record | BadRow]) -> Iterator[Record | BadRow]:
    """Reads the first row now, so that what is wrong with the input as a whole is raised now."""
    return chain([*islice(rows, 1)], rows)


def _read_items(items: Any, options: Options) -> Iterator[Record | BadRow]:
    with closing(Ids()) as ids:
        reader = RowReader(options, ids)
        for place, row in _memory_rows(items, options.text_column):
            try:
                yield reader.record(row)
            except Unusable as fault:
                if isinstance(fault, NoSuchColumn) and hasattr(items, "columns"):
                    raise InputError(f"the DataFrame has {fault}") from None
                yield BadRow(str(place), str(fault))


def _memory_rows(items: Any, text_column: str | None) -> Rows:
    if hasattr(items, "notna"):  # pandas, whose several kinds of missing value all become None.
        items = items.astype(object).where(items.notna(), None)
        if hasattr(items, "itertuples"):
            return frame_rows(items.columns, items.itertuples(index=False, name=None), text_column)
        items = ("" if text is None else text for text in items)
    elif isinstance(items, str | Mapping | Record):
        items = [items]
    # The reader takes a row apart, so it gets a copy.
    rows = (dict(item) if isinstance(item, Mapping) else item for item in items)
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _check_named(file: File, options: Options) -> None:
    """A wrong type or column in a file that the user named is a slip in the command, so it stops the job."""
    try:
        next(_read_file(file, replace(options, labels=False), Ids(), lambda count: None), None)
    except Unusable as fault:  # Any other fault is reported when its turn comes.
        if isinstance(fault, NoSuchColumn | kinds.UnknownType):
            raise InputError(str(_bad(file, fault.line, fault))) from None


def _read_files(
    files: list[File], options: Options, on_progress: _Listener[float], on_file: _Listener[File]
) -> Iterator[Record | BadRow]:
    """Bad files wait until some row is read. If none ever is, the input as a whole is wrong."""
    # A pipe has no size, and then no share can be told.
    total = 0 if any(file.piped for file in files) else sum(file.size for file in files)
    done = end_of_file = 0

    def advance(count: int) -> None:
        nonlocal done
        done = min(done + count, end_of_file)
        if on_progress and total:
            on_progress(done / total)

    waiting: list[BadRow] = []
    any_rows = False
    with closing(Ids()) as ids:
        for file in files:
            end_of_file += file.size
            if on_file:
                on_file(file)
            first = None
            try:
                rows = _read_file(file, options, ids, advance)
                for first in islice(rows, 1):
                    any_rows = True
                    yield from (*waiting, first)
                    waiting.clear()
                yield from rows
            except Unusable as fault:
                reason = f"{fault}; the rest of the file is not read" if first else fault
                waiting.append(_bad(file, fault.line, reason))
                any_rows |= isinstance(fault, NoTextLayer)
            advance(file.size)
    if waiting and not any_rows:
        others = f" (nor can {len(waiting) - 1} more files be read)" if waiting[1:] else ""
        raise InputError(f"{waiting[0]}{others}")
    yield from waiting


def _read_file(
    file: File, options: Options, ids: Ids, on_read: Callable[[int], None]
) -> Iterator[Record | BadRow]:
    """Raises `Unusable` if the file has only bad rows, or cannot be read to its end."""
    record = RowReader(options, ids).record
    name = None if file.piped else file.name
    opening: list[tuple[int | str, Unusable]] | None = []
    try:
        with opened(file, on_read) as stream:
            for place, row in kinds.rows_of(file, stream, options):
                if row == {}:
                    continue
                try:
                    made = record(row, name if place == WHOLE_FILE else None)
                except Unusable as fault:
                    if opening is None or isinstance(fault, DuplicateId):
                        yield _bad(file, place, fault)
                    elif len(opening) < _MAX_OPENING_BAD_ROWS:
                        opening.append((place, fault))
                    else:
                        break
                    continue
                if opening is not None:
                    yield from (_bad(file, *entry) for entry in opening)
                    opening = None
                yield made
    except Unusable, InputError:
        raise
    except Exception as error:  # The system, the decompressors and each remote store have their own.
        cut = isinstance(error, EOFError | zlib.error)
        raise Unusable(f"{'cut short or damaged' if cut else 'cannot be read'}: {cause(error)}") from error
    if opening:
        place, first = opening[0]
        more = f" (the next {len(opening) - 1} rows are bad too)" if opening[1:] else ""
        first.args, first.line = (f"{first}{more}",), place
        raise first


def _bad(file: File, place: int | str, reason: object) -> BadRow:
    name = file.name.encode(errors="backslashreplace").decode()
    return BadRow(f"{name}:{place}" if place else name, str(reason))
