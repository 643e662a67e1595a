"""The event loop that all of an extractor's requests share, and the way from any thread or task to it."""

import asyncio
import sys
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from threading import RLock, Thread, current_thread
from typing import Any, cast

from code4uie.compute.threads import users_loop
from code4uie.errors import JobStopped
from code4uie.records import Record

_IDLE_SECONDS = 5.0
_SECONDS_TO_SAVE = 6
_MOST_UNREAD = 16


class Engine:
    """It has a thread only while there are requests, and for a little while after."""

    def __init__(self, rest: Callable[[], Awaitable[None]]) -> None:
        self._rest = rest
        self._lock = RLock()
        self._thread: Thread | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._requests = 0
        self._idle_timer: asyncio.TimerHandle | None = None

    def enter(self) -> asyncio.AbstractEventLoop:
        """The loop, which runs at least until `leave` is called on it."""
        with self._lock:
            self._requests += 1
            if not (self._loop and self._thread and self._thread.is_alive()):
                self._loop = _new_loop()
                self._thread = Thread(
                    target=self._serve, args=(self._loop, self._thread), name="code4uie-loop", daemon=True
                )
                self._thread.start()
            return self._loop

    def leave(self) -> None:
        with self._lock:
            self._requests -= 1
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._stop_if_idle)

    def stop(self) -> None:
        """Cancel any requests, and wait while they save what they have."""
        with self._lock:
            loop, thread, self._loop = self._loop, self._thread, None
            if loop:
                loop.call_soon_threadsafe(loop.stop)
        if thread and thread is not current_thread():
            thread.join(_SECONDS_TO_SAVE)

    def _stop_if_idle(self) -> None:
        with self._lock:
            if not self._requests and self._loop is asyncio.get_running_loop():
                self.stop()

    def _serve(self, loop: asyncio.AbstractEventLoop, previous: Thread | None) -> None:
        if previous:
            previous.join()
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_forever()
            runner.run(self._wind_down())

    async def _wind_down(self) -> None:
        if requests := [task for task in asyncio.all_tasks() if task.get_name() == Request.__name__]:
            for task in requests:
                task.cancel()
            await asyncio.wait(requests)
        await self._rest()


class Request:
    """One call to an extractor. The engine does the work, and the caller's own thread runs the callbacks."""

    def __init__(self, engine: Engine) -> None:
        self.outcome: Future[Any] = Future()
        self._engine = engine
        self._inbox: deque[Record | Callable[[], object]] = deque()
        self._news: Future[None] = Future()
        self._caught_up: asyncio.Future[None] | None = None

    def post(self, item: Record | Callable[[], object]) -> None:
        """Give the caller a result to yield, or a function to call."""
        self._inbox.append(item)
        self._wake()

    def callback[A](self, function: Callable[[A], object] | None) -> Callable[[A], None] | None:
        return (lambda argument: self.post(partial(function, argument))) if function else None

    def on_callers_thread[R](self, function: Callable[[], R]) -> R:
        """For a third thread, which waits for the value."""
        value: Future[R] = Future()
        self.post(lambda: value.set_result(function()))
        either: list[Future[Any]] = [value, self.outcome]
        wait(either, return_when=FIRST_COMPLETED)
        return value.result(timeout=0)

    def backlog(self) -> asyncio.Future[None] | None:
        """Unread results are paid for, so a slow reader holds the job back."""
        if len(self._inbox) > _MOST_UNREAD and not self._caught_up:
            self._caught_up = self._loop.create_future()
            self._wake()
        return self._caught_up

    def wait[T](self, work: Callable[[], Awaitable[T]]) -> T:
        deque(self.results(work), maxlen=0)
        return cast(T, self.outcome.result())

    async def arun[T](self, work: Callable[[], Awaitable[T]], *, saves: bool = True) -> T:
        await anext(self.aresults(work, saves=saves), None)
        return cast(T, self.outcome.result())

    def results(self, work: Callable[[], Awaitable[object]]) -> Iterator[Record]:
        self._start(work, None)
        try:
            for item in self._items():
                if isinstance(item, Record):
                    yield item
                else:
                    item.result() if isinstance(item, Future) else item()
        finally:
            self._cancel()
            wait([self.outcome], _SECONDS_TO_SAVE)

    async def aresults(
        self, work: Callable[[], Awaitable[object]], *, saves: bool = True
    ) -> AsyncGenerator[Record]:
        """With `saves`, a cancelled request is waited for while it saves what it has."""
        self._start(work, asyncio.get_running_loop())
        try:
            for item in self._items():
                if isinstance(item, Record):
                    yield item
                elif isawaitable(value := asyncio.wrap_future(item) if isinstance(item, Future) else item()):
                    await value
        finally:
            self._cancel()
            if saves and not self.outcome.done():
                await asyncio.gather(asyncio.wrap_future(self.outcome), return_exceptions=True)

    def _items(self) -> Generator[Record | Callable[[], object] | Future[None]]:
        """What was posted, and between whiles a future to wait for."""
        while True:
            self._news, has_ended = Future(), self.outcome.done()
            while self._inbox:
                yield self._inbox.popleft()
            if has_ended or (self.outcome.done() and not self._inbox):
                self.outcome.result()
                return
            if self._caught_up:
                self._on_engine(self._release_backlog)
            yield self._news

    def _start(
        self, work: Callable[[], Awaitable[object]], from_loop: asyncio.AbstractEventLoop | None
    ) -> None:
        async def run() -> object:
            users_loop.set(from_loop)
            return await work()

        def begin() -> None:
            self._task = self._loop.create_task(run(), name=Request.__name__)
            self._task.add_done_callback(self._end)

        self.outcome.set_running_or_notify_cancel()
        self._loop = self._engine.enter()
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


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
