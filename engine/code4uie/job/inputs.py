"""A job's documents, from files or from memory."""

import gc
import hashlib
import heapq
import logging
import os
import sqlite3
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
    Sized,
)
from contextlib import suppress
from itertools import islice
from pathlib import Path
from queue import Queue, ShutDown
from threading import Thread
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Protocol

from code4uie.errors import InputError
from code4uie.read import File, read, read_rows, rows_from
from code4uie.records import BadRow, Record
from code4uie.store.database import state_folder
from code4uie.store.migrations import stored_name

_MAX_ROWS = 512
_MAX_CHARS = 1_000_000

Item = str | Mapping[str, Any] | Record


class Files(Iterable[Record]):
    """The documents in files, folders, globs or URLs, with any labels that they have. `-` is stdin."""

    def __init__(
        self,
        *sources: str | os.PathLike[str],
        text_column: str | None = None,
        id_column: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.sources = sources
        self.columns: dict[str, Any] = {
            "text_column": text_column,
            "id_column": id_column,
            "encoding": encoding,
        }
        self._skipped: list[str] = []

    def __iter__(self) -> Iterator[Record]:
        return read(self.sources, **self.columns)

    def note_skipped(self, outputs: list[str]) -> None:
        """Says it once, though a job may list its files several times."""
        if outputs != self._skipped:
            self._skipped = outputs
            names = ", ".join(outputs[:5]) + (f" and {len(outputs) - 5:,} more" if outputs[5:] else "")
            logging.getLogger("code4uie").warning(
                "Skipped code4uie's own outputs: %s. Name one to read it", names
            )


DocumentSource = str | os.PathLike[str] | Files | Iterable[Item] | Iterable[Path] | AsyncIterable[Item]


class Row(NamedTuple):
    content: Record | BadRow
    typed_name: str | None
    """Of its file, as the user gave it."""
    file: str | None
    """The job's own name for that file."""


class CallersSide(Protocol):
    """How the reading thread reaches a source that belongs to the caller's thread or loop."""

    def call[T](self, function: Callable[[], T]) -> T: ...

    def await_[T](self, function: Callable[[], Awaitable[T]]) -> T: ...


class Inputs:
    def __init__(
        self,
        documents: DocumentSource,
        *,
        events_given: bool,
        output: Path | None = None,
        caller: CallersSide | None = None,
    ) -> None:
        """Made on the caller's thread, where what is wrong with the input as a whole is raised at once."""
        if isinstance(documents, str | os.PathLike):
            documents = Files(documents)
        elif isinstance(documents, list | tuple) and documents and isinstance(documents[0], os.PathLike):
            documents = Files(*documents)
        elif caller and isinstance(documents, AsyncIterable):
            documents = _from_loop(aiter(documents), caller)
        elif caller and not isinstance(documents, Sized | AsyncIterable) and _holds_sqlite(documents):
            documents = _from_thread(iter(documents), caller)
        self._documents: Any = documents
        self._events_given, self._output = events_given, output
        self._names: tuple[str | None, str | None] = None, None
        self.share_read = 0.0
        """From 0 to 1, and 0 where it is unknown."""
        self._opened: Iterator[Record | BadRow] | None = self._open()

    @property
    def can_repeat(self) -> bool:
        if isinstance(self._documents, Files):
            return not any(source == "-" or _is_pipe(Path(source)) for source in self._documents.sources)
        return isinstance(self._documents, Sequence | Set | Mapping) or hasattr(self._documents, "iloc")

    def rows(self, limit: int | None = None) -> Iterator[Row]:
        """From the start, up to the document with this number."""
        opened, self._opened, self.share_read = self._opened, None, 0.0
        documents, lacked_events = 0, False
        for row in opened or self._open():
            if self._events_given and isinstance(row, Record) and row.events is None:
                row, lacked_events = BadRow(f"document {row.id}", "it has no list of events"), True
            yield Row(row, *self._names)
            documents += isinstance(row, Record)
            if documents == limit:
                return
        if lacked_events and not documents:
            raise InputError("task eae needs events in the input, each with its type and trigger")

    def groups(self, limit: int | None = None, sample: int | None = None) -> Iterator[list[Row]]:
        if sample:
            return _in_groups(_sampled(self.rows(), sample))
        return (_in_groups if self.can_repeat else _as_they_arrive)(self.rows(limit))

    def _open(self) -> Iterator[Record | BadRow]:
        documents = self._documents
        if isinstance(documents, Files):
            return read_rows(
                documents.sources,
                labels=self._events_given,
                skip=[self._output, state_folder(self._output)] if self._output else [],
                on_progress=lambda share: setattr(self, "share_read", share),
                on_file=self._note_file,
                on_outputs=documents.note_skipped,
                **documents.columns,
            )
        rows = rows_from(documents, labels=self._events_given)
        return self._counted(rows, len(documents)) if isinstance(documents, Sized) else rows

    def _counted(self, rows: Iterator[Record | BadRow], total: int) -> Iterator[Record | BadRow]:
        for number, row in enumerate(rows, 1):
            self.share_read = number / total
            yield row

    def _note_file(self, file: File) -> None:
        self._names = (
            (file.name, stored_name(file.name, self._output))
            if self._output and not file.piped
            else (None, None)
        )


def _is_pipe(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _sampled(rows: Iterator[Row], size: int) -> Iterator[Row]:
    """Drawn by a hash of the id, so a larger sample holds a smaller one. Every bad row is passed on."""
    drawn: list[tuple[bytes, int, Row]] = []
    for number, row in enumerate(rows):
        if isinstance(row.content, BadRow):
            yield row
            continue
        lot = hashlib.blake2b(row.content.id.encode(errors="replace"), digest_size=8).digest()
        (heapq.heappush if len(drawn) < size else heapq.heappushpop)(drawn, (lot, number, row))
    yield from (row for *_, row in sorted(drawn, key=lambda entry: entry[1]))


def _in_groups(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """Small at first, so that the first call goes out soon."""
    group: list[Row] = []
    size, chars = 8, 0
    for row in rows:
        group.append(row)
        chars += len(row.content.text) if isinstance(row.content, Record) else 0
        if len(group) == size or chars > _MAX_CHARS:
            yield group
            group, size, chars = [], min(size * 4, _MAX_ROWS), 0
    yield group


def _as_they_arrive(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """Whatever a pipe or generator has given so far. No row waits for the next."""
    arrived: Queue[Row | BaseException] = Queue(_MAX_ROWS // 2)

    def pull() -> None:
        with suppress(ShutDown):
            try:
                while True:
                    arrived.put(next(rows))
            except BaseException as ending:
                arrived.put(ending)

    Thread(target=pull, name="code4uie-source", daemon=True).start()
    try:
        while True:
            group = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
            yield [row for row in group if isinstance(row, Row)]
            if isinstance(group[-1], StopIteration):
                return
            if isinstance(group[-1], BaseException):
                raise group[-1]
    finally:
        arrived.shutdown()


def _from_loop(items: AsyncIterator[Item], caller: CallersSide) -> Iterator[Item]:
    with suppress(StopAsyncIteration):
        while True:
            yield caller.await_(lambda: anext(items))


def _from_thread(items: Iterator[Any], caller: CallersSide) -> Iterator[Any]:
    """A cursor's rows get their columns' names. A generator may block, so it is asked for one at a time."""
    names = [column[0] for column in getattr(items, "description", None) or ()]
    while rows := caller.call(lambda: list(islice(items, 64 if names else 1))):
        for row in rows:
            yield (
                dict(zip(names, row, strict=True)) if names and isinstance(row, tuple | sqlite3.Row) else row
            )


def _holds_sqlite(held: object, depth: int = 3) -> bool:
    """SQLite refuses other threads, also from inside a generator. Other sources get their own thread."""
    if isinstance(held, sqlite3.Connection | sqlite3.Cursor | type | ModuleType) or not depth:
        return isinstance(held, sqlite3.Connection | sqlite3.Cursor)
    inner = (
        map(held.__globals__.get, held.__code__.co_names)
        if isinstance(held, FunctionType)
        else gc.get_referents(held)
    )
    return any(_holds_sqlite(part, depth - 1) for part in islice(inner, 50))
