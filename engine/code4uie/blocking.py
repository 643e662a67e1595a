"""Run async work from plain code. It gets its own thread, so a notebook's running loop is no obstacle."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, suppress
from queue import SimpleQueue
from threading import Thread

_SECONDS_TO_SAVE = 6  # A callback that blocks, such as a write to a stalled pipe, must not hang Ctrl-C.


class _Background[T]:
    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        if sys.platform == "win32":
            self.loop = asyncio.new_event_loop()
        else:
            import uvloop

            self.loop = uvloop.new_event_loop()
        self.outcome: Future[T] = Future()
        self._task = self.loop.create_task(self._guarded(work))
        self._thread = Thread(target=self._run, name="code4uie-loop", daemon=True)
        self._thread.start()

    def end(self) -> None:
        """Cancel the work if it still runs, and wait while it saves what it has."""
        if not self.outcome.done():
            with suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(_SECONDS_TO_SAVE)

    async def _guarded(self, work: Callable[[], Awaitable[T]]) -> None:
        try:
            self.outcome.set_result(await work())
        except BaseException as error:
            self.outcome.set_exception(error)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner, suppress(asyncio.CancelledError):
            runner.get_loop().run_until_complete(self._task)


def wait_for[T](work: Callable[[], Awaitable[T]]) -> T:
    background = _Background(work)
    try:
        return background.outcome.result()
    finally:
        background.end()


def iterate[T](source: AsyncGenerator[T]) -> Iterator[T]:
    """The source runs only a little ahead of the reader, and is closed when the reader stops."""
    items: SimpleQueue[list[T]] = SimpleQueue()
    room = asyncio.Semaphore(256)

    async def pump() -> None:
        try:
            async with aclosing(source):
                async for item in source:
                    await room.acquire()
                    items.put([item])
        finally:
            items.put([])

    background = _Background(pump)
    try:
        while got := items.get():
            with suppress(RuntimeError):  # The source has ended, and its loop with it.
                background.loop.call_soon_threadsafe(room.release)
            yield got[0]
        background.outcome.result()
    finally:
        background.end()


async def in_daemon_thread[T](work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, for long work such as building an index, which Ctrl-C must not wait for."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
