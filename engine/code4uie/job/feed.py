"""Read, split and retrieve, off the event loop and a bounded way ahead of the calls."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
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
_MAX_PIECES = 128
_SLOW_SOURCE_SECONDS = 0.05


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
    rows: Iterator[Record | BadRow], plan: Plan, store: Store | None, limit: int | None
) -> Iterator[Load]:
    """The work that is left. `store` is a connection for this reader alone."""
    for group in _groups(_with_events(rows) if plan.task.events_given else rows, limit):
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
            pieces = list(plan.pieces(record))
            document = Document(
                blank, current, record.id in done, record.id in failed, [None] * len(pieces), len(pieces)
            )
            load.documents.append(document)
            for number, (start, piece) in enumerate(pieces):
                load.items.append(Item(document, number, start, piece))
                if len(load.items) == _MAX_PIECES:
                    yield load
                    load = Load()
        yield load


def retrieve(load: Load, plan: Plan, search: Search | None) -> None:
    for item, picks in zip(load.items, plan.picks([item.piece for item in load.items], search), strict=True):
        item.picks = picks


async def in_background(
    source: Iterator[Load], finish: Callable[[Load], None], threads: int, seconds: dict[str, float]
) -> AsyncGenerator[Load, None]:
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


def _with_events(rows: Iterator[Record | BadRow]) -> Iterator[Record | BadRow]:
    found = set()
    for row in rows:
        if isinstance(row, Record):
            found.add(row.events is not None)
            row = row if row.events is not None else BadRow(f"document {row.id}", "it has no list of events")
        yield row
    if found == {False}:
        raise InputError("task eae needs events in the input, each with its type and trigger")


def _groups(rows: Iterator[Record | BadRow], limit: int | None) -> Iterator[list[Record | BadRow]]:
    """Large groups from a quick source, and single rows from a slow one, which are then not held back."""
    group: list[Record | BadRow] = []
    size, chars, documents = 1, 0, 0
    deadline = perf_counter() + _SLOW_SOURCE_SECONDS
    for row in rows:
        group.append(row)
        if isinstance(row, Record):
            chars, documents = chars + len(row.text), documents + 1
        if documents == limit:
            break
        if (is_slow := perf_counter() > deadline) or len(group) == size or chars > _MAX_CHARS:
            yield group
            size = max(1, len(group) // 2) if is_slow else min(size * 4, _MAX_ROWS)
            group, chars, deadline = [], 0, perf_counter() + _SLOW_SOURCE_SECONDS
    yield group
