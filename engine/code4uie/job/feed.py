"""Read, split and retrieve, off the event loop and a bounded way ahead of the calls."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Queue
from threading import Event, Lock, Thread
from time import perf_counter

from code4uie.errors import InputError
from code4uie.job.plan import Plan
from code4uie.job.results import fingerprint
from code4uie.job.store import Store
from code4uie.records import BadRow, Record
from code4uie.retrieve.index import Search

_MAX_ROWS = 512
_MAX_CHARS = 1_000_000
MAX_PIECES = 256
"""The most sentences that examples are retrieved for at a time."""

Rows = Iterator[Record | BadRow]


@dataclass(slots=True, eq=False)
class Document:
    """A document under way, gathering the results of its pieces."""

    record: Record
    fingerprint: bytes
    was_edited: bool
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


def loads(
    rows: Rows, plan: Plan, store: Store | None, limit: int | None, *, is_live: bool = False
) -> Iterator[Load]:
    """The work that is left. `store` is a connection for this reader alone."""
    rows = _with_events(rows) if plan.task.events_given else rows
    rows = _first(rows, limit) if limit else rows
    for group in _arrivals(rows) if is_live else _groups(rows):
        load = Load(bad_rows=[row for row in group if isinstance(row, BadRow)])
        records = [row for row in group if isinstance(row, Record)]
        ids = [record.id for record in records]
        done = store.fingerprints(ids) if store else {}
        failed = store.reasons([id_ for id_ in ids if id_ not in done]) if store else {}
        for record in records:
            blank = plan.blank(record)
            current = fingerprint(blank)
            if done.get(record.id) == current:
                load.already_done.append(record.id)
                continue
            pieces = list(plan.pieces(record, blank))
            document = Document(
                blank, current, record.id in done, record.id in failed, [None] * len(pieces), len(pieces)
            )
            load.documents.append(document)
            for number, (start, piece) in enumerate(pieces):
                load.items.append(Item(document, number, start, piece))
                if len(load.items) == MAX_PIECES:
                    yield load
                    load = Load()
        yield load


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


def _groups(rows: Rows) -> Iterator[list[Record | BadRow]]:
    """Small at first, so that the first call goes out soon."""
    group: list[Record | BadRow] = []
    size, chars = 8, 0
    for row in rows:
        group.append(row)
        chars += len(row.text) if isinstance(row, Record) else 0
        if len(group) == size or chars > _MAX_CHARS:
            yield group
            group, size, chars = [], min(size * 4, _MAX_ROWS), 0
    yield group


def _arrivals(rows: Rows) -> Iterator[list[Record | BadRow]]:
    """Whatever a pipe or generator has given so far. No row waits for the next."""
    arrived: Queue[Record | BadRow | BaseException] = Queue(MAX_PIECES)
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
