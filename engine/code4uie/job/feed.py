"""Read, split and retrieve, off the event loop and a bounded way ahead of the calls."""

import asyncio
import os
import zlib
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from queue import Queue
from threading import Event, Lock, Thread
from time import perf_counter

from code4uie.errors import InputError
from code4uie.job.inputs import Inputs
from code4uie.job.plan import Plan
from code4uie.job.results import fingerprints
from code4uie.job.store import Finished, Store, source_name
from code4uie.records import BadRow, Record
from code4uie.retrieve.index import Search

_MAX_ROWS = 512
_MAX_CHARS = 1_000_000
MAX_PIECES = 256
"""The most sentences that examples are retrieved for at a time."""

Rows = Iterator[Record | BadRow]
Sourced = tuple[Record | BadRow, str | None, str | None]
"""A row, the job's name for its file, and that file as it was typed."""


@dataclass(slots=True, eq=False)
class Document:
    """A document under way, gathering the results of its pieces."""

    record: Record
    fingerprint: bytes
    content: bytes
    source: str | None
    is_file: bool
    has_result: bool
    """Whether it has an older result, which this one replaces."""
    failed_before: bool
    parts: list[tuple[int, Record] | None] = field(default_factory=list)
    unfinished: int = 0
    failure: str | None = None
    deferred: bool = False


@dataclass(slots=True)
class Item:
    document: Document
    number: int
    start: int
    piece: Record
    picks: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Load:
    """What the reader hands the loop at one time."""

    documents: list[Document] = field(default_factory=list)
    """Those whose first item is in this load, or that have none."""
    items: list[Item] = field(default_factory=list)
    already_done: list[str] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)
    """Those already done whose result has a sentence with no real answer."""
    moved: list[tuple[str, bool, str]] = field(default_factory=list)
    """The source, `is_file` and id of those already done that now come from another file."""
    new_meta: list[Document] = field(default_factory=list)
    """Those already done whose other columns have changed."""


def loads(
    inputs: Inputs, plan: Plan, store: Store | None, limit: int | None, *, prune: bool = False
) -> Iterator[Load]:
    """The work that is left. `store` is a connection for this reader alone."""
    rows = _with_events(inputs.rows()) if plan.task.events_given else inputs.rows()
    rows = _first(rows, limit) if limit else rows
    output = store and store.output
    source_of = lru_cache(1)(lambda file: source_name(file, output) if file and output else None)
    sourced = ((row, source_of(inputs.file), inputs.file) for row in rows)
    for group in _groups(sourced) if inputs.can_repeat else _arrivals(sourced):
        load = Load(bad_rows=[row for row, *_ in group if isinstance(row, BadRow)])
        ids = [row.id for row, *_ in group if isinstance(row, Record)]
        finished, failed = (store.finished(ids), store.failed(ids)) if store else ({}, set())
        for record, source, file in group:
            if isinstance(record, BadRow):
                continue
            blank, is_file = plan.blank(record), record.id == file
            whole, content = fingerprints(blank)
            old = finished.get(record.id)
            if store and source and (other_id := _other_id(record, whole, source, is_file, old, store)):
                blank, old = replace(blank, id=other_id), store.finished([other_id]).get(other_id)
            if old and _is_another_files(old, whole, source) and not prune:
                reason = (
                    f"duplicate id {old.id!r}: its result came from {old.source}. Ids must differ "
                    "(--id-column names another column). If this file takes that one's place, give --prune"
                )
                load.bad_rows.append(BadRow(str(file), reason))
                continue
            document = Document(blank, whole, content, source, is_file, bool(old), blank.id in failed)
            if old and old.content == content and old.unanswered != "retry":
                load.already_done.append(old.id)
                load.unanswered += [old.id] * bool(old.unanswered)
                if old.fingerprint != whole:
                    load.new_meta.append(document)
                elif source and source != old.source:
                    load.moved.append((source, is_file, old.id))
                continue
            pieces = list(plan.pieces(record, blank))
            document.parts, document.unfinished = [None] * len(pieces), len(pieces)
            load.documents.append(document)
            for number, (start, piece) in enumerate(pieces):
                load.items.append(Item(document, number, start, piece))
                if len(load.items) == MAX_PIECES:
                    yield load
                    load = Load()
        yield load


def _is_another_files(old: Finished, fingerprint: bytes, source: str | None) -> bool:
    return bool(source and old.source and source != old.source and fingerprint != old.fingerprint)


def _other_id(
    record: Record, fingerprint: bytes, source: str, is_file: bool, old: Finished | None, store: Store
) -> str | None:
    """The id that a document must take, where the one that it was given was not the user's choice."""
    if is_file and not old:
        return store.id_of_file(source)  # The same file, with its path typed another way.
    if old and old.content and _is_another_files(old, fingerprint, source):
        is_made_from_text = record.id.startswith(old.content[:8].hex())
        return f"{record.id}-{zlib.crc32(os.fsencode(source)):08x}" if is_made_from_text else None
    return None


def retrieve(load: Load, plan: Plan, search: Search | None) -> None:
    for item, picks in zip(load.items, plan.picks([item.piece for item in load.items], search), strict=True):
        item.picks = picks


async def in_background(
    source: Iterator[Load], finish: Callable[[Load], None], threads: int, seconds: dict[str, float]
) -> AsyncGenerator[Load]:
    """Draw loads and finish them on threads. They are daemons, since a read may never return."""
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[Load | BaseException | None] = asyncio.Queue(2)
    reading, closed = Lock(), Event()

    def hand_over(value: Load | BaseException | None) -> None:
        with suppress(RuntimeError, CancelledError):  # The loop has ended.
            if not closed.is_set():
                asyncio.run_coroutine_threadsafe(queue.put(value), loop).result()

    def work() -> None:
        try:
            while not closed.is_set():
                with reading:
                    started = perf_counter()
                    load = next(source, None)
                    seconds["read"] += (read := perf_counter()) - started
                if load is None:
                    break
                finish(load)
                seconds["retrieve"] += (perf_counter() - read) / threads
                hand_over(load)
            hand_over(None)
        except BaseException as error:
            hand_over(error)

    for _ in range(threads):
        Thread(target=work, name="code4uie-feed", daemon=True).start()
    try:
        for _ in range(threads):
            while (value := await queue.get()) is not None:
                if isinstance(value, BaseException):
                    raise value
                yield value
    finally:
        closed.set()
        while not queue.empty():
            queue.get_nowait()


def _with_events(rows: Rows) -> Rows:
    found = set()
    for row in rows:
        if isinstance(row, Record):
            found.add(row.events is not None)
            row = row if row.events is not None else BadRow(f"document {row.id}", "it has no list of events")
        yield row
    if found == {False}:
        raise InputError("task eae needs events in the input, each with its type and trigger")


def _first(rows: Rows, limit: int) -> Rows:
    for row in rows:
        yield row
        if isinstance(row, Record) and not (limit := limit - 1):
            return


def _groups(rows: Iterator[Sourced]) -> Iterator[list[Sourced]]:
    """Small at first, so that the first call goes out soon."""
    group: list[Sourced] = []
    size, chars = 8, 0
    for row in rows:
        group.append(row)
        chars += len(row[0].text) if isinstance(row[0], Record) else 0
        if len(group) == size or chars > _MAX_CHARS:
            yield group
            group, size, chars = [], min(size * 4, _MAX_ROWS), 0
    yield group


def _arrivals(rows: Iterator[Sourced]) -> Iterator[list[Sourced]]:
    """Whatever a pipe or generator has given so far. No row waits for the next."""
    arrived: Queue[Sourced | BaseException] = Queue(MAX_PIECES)
    closed = Event()

    def pull() -> None:
        try:
            while not closed.is_set():
                arrived.put(next(rows))
        except BaseException as ending:
            arrived.put(ending)

    Thread(target=pull, name="code4uie-source", daemon=True).start()
    try:
        while True:
            group = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
            yield [row for row in group if not isinstance(row, BaseException)]
            if isinstance(group[-1], StopIteration):
                return
            if isinstance(group[-1], BaseException):
                raise group[-1]
    finally:
        closed.set()
        while not arrived.empty():
            arrived.get()
