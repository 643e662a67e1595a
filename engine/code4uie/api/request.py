"""One call to an extractor. The engine does the work, and the caller's own thread runs the callbacks."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from typing import Any, cast

from code4uie.api.engine import SECONDS_TO_SAVE, TASK_NAME, Engine
from code4uie.compute.threads import start_on, users_loop
from code4uie.errors import JobStopped
from code4uie.records import Record

_MOST_UNREAD_CHARS = 2_000
_CHARS_A_RESULT = 100  # So that short texts count too.

Work = Callable[[], Awaitable[object]]
Posted = Record | Callable[[], object]
"""A result for the caller to yield, or a function for it to call."""


class Request:
    def __init__(self, engine: Engine) -> None:
        self.outcome: Future[Any] = Future()
        self._engine = engine
        self._inbox: deque[tuple[Posted, int]] = deque()
        self._chars_posted = self._chars_taken = 0
        self._news: Future[None] = Future()
        self._caught_up: asyncio.Future[None] | None = None
        self._is_in_callback = False

    def wait[T](self, work: Callable[[], Awaitable[T]]) -> T:
        deque(self.results(work), maxlen=0)
        return cast(T, self.outcome.result())

    async def arun[T](self, work: Callable[[], Awaitable[T]], *, awaits_end: bool = True) -> T:
        await anext(self.aresults(work, awaits_end=awaits_end), None)
        return cast(T, self.outcome.result())

    def results(self, work: Work) -> Iterator[Record]:
        def handle(item: Callable[[], object] | Future[None]) -> None:
            if isinstance(item, Future):
                item.result()
            elif isawaitable(value := item()):
                self.await_(lambda: value)

        self._start(work, None)
        try:
            for item in self._items():
                if isinstance(item, Record):
                    yield item
                else:
                    handle(item)
        finally:
            self._cancel()
            wait([self.outcome], SECONDS_TO_SAVE)
            for callback in self._owed_callbacks():
                handle(callback)

    async def aresults(self, work: Work, *, awaits_end: bool = True) -> AsyncGenerator[Record]:
        """With `awaits_end`, a cancelled request is waited for while it saves what it has."""

        async def handle(item: Callable[[], object] | Future[None]) -> None:
            if isawaitable(value := asyncio.wrap_future(item) if isinstance(item, Future) else item()):
                await value

        self._start(work, asyncio.get_running_loop())
        try:
            for item in self._items():
                if isinstance(item, Record):
                    yield item
                else:
                    await handle(item)
        finally:
            self._cancel()
            if awaits_end and not self.outcome.done():
                await asyncio.gather(asyncio.wrap_future(self.outcome), return_exceptions=True)
            for callback in self._owed_callbacks():
                await handle(callback)

    def post(self, item: Posted, about: object = None) -> None:
        result = about or item
        chars = len(result.text) + _CHARS_A_RESULT if isinstance(result, Record) else 0
        self._chars_posted += chars
        self._inbox.append((item, chars))
        self._wake()

    def callback[A](self, function: Callable[[A], object] | None) -> Callable[[A], None] | None:
        return (lambda argument: self.post(partial(function, argument), argument)) if function else None

    def backlog(self) -> asyncio.Future[None] | None:
        """Unread results are paid for, so a slow reader holds the job back."""
        if self._chars_posted - self._chars_taken > _MOST_UNREAD_CHARS and not self._caught_up:
            self._caught_up = self._loop.create_future()
            self._wake()
        return self._caught_up

    def call[T](self, function: Callable[[], T]) -> T:
        """From a third thread, on the caller's."""
        value: Future[T] = Future()
        self.post(lambda: value.set_result(function()))
        either: list[Future[Any]] = [value, self.outcome]
        wait(either, return_when=FIRST_COMPLETED)
        return value.result(timeout=0)

    def await_[T](self, function: Callable[[], Awaitable[T]]) -> T:
        """From a thread with no running loop, on the caller's loop or else on the engine's."""
        return start_on(self._callers_loop or self._loop, function).result()

    def _items(self) -> Iterator[Posted | Future[None]]:
        """What was posted, and between whiles a future to wait for."""
        while True:
            self._news, has_ended = Future(), self.outcome.done()
            while self._inbox:
                item, chars = self._inbox.popleft()
                self._chars_taken += chars
                self._is_in_callback = True
                yield item
                self._is_in_callback = False
            if has_ended:
                self.outcome.result()
                return
            if self._caught_up:
                self._on_engine(self._release_backlog)
            yield self._news

    def _owed_callbacks(self) -> list[Callable[[], object]]:
        """Results that come after an interruption are paid for too. A failed callback gets no more."""
        return [] if self._is_in_callback else [item for item, _ in self._inbox.copy() if callable(item)]

    def _start(self, work: Work, from_loop: asyncio.AbstractEventLoop | None) -> None:
        async def run() -> object:
            users_loop.set(from_loop)
            return await work()

        def begin() -> None:
            self._task = self._loop.create_task(run(), name=TASK_NAME)
            self._task.add_done_callback(self._end)

        self.outcome.set_running_or_notify_cancel()
        self._loop, self._callers_loop = self._engine.enter(), from_loop
        self._on_engine(begin)

    def _end(self, task: asyncio.Task[object]) -> None:
        try:
            self.outcome.set_result(task.result())
        except asyncio.CancelledError:
            self.outcome.set_exception(JobStopped("the extractor was closed"))
        except BaseException as error:
            self.outcome.set_exception(error)
        self._wake()
        self._engine.leave()

    def _cancel(self) -> None:
        if not self.outcome.done():
            self._on_engine(lambda: self._task.cancel())

    def _release_backlog(self) -> None:
        if caught_up := self._caught_up:
            self._caught_up = None
            caught_up.set_result(None)

    def _wake(self) -> None:
        if not (news := self._news).done():
            with suppress(InvalidStateError):
                news.set_result(None)

    def _on_engine(self, function: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The request has ended, and the loop with it.
            self._loop.call_soon_threadsafe(function)
