"""Work that belongs on another thread than the engine's."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from threading import Lock, Thread
from typing import Any

users_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("users_loop", default=None)
"""The event loop that the current request came from, if it came from one."""


class Worker:
    """Runs functions in turn, on a thread that exists only while there are some.

    Unlike an executor's, the thread is a daemon: a read may never return, and Ctrl-C must not wait for it.
    """

    def __init__(self) -> None:
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = Lock()

    def run[T](self, work: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        outcome: Future[T] = Future()
        with self._lock:
            self._queue.append((outcome, partial(work, *arguments)))
            if len(self._queue) == 1:
                Thread(target=self._drain, name="code4uie-worker", daemon=True).start()
        return asyncio.wrap_future(outcome)

    def _drain(self) -> None:
        while True:
            outcome, work = self._queue[0]
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work())
                except BaseException as error:
                    outcome.set_exception(error)
            with self._lock:
                self._queue.popleft()
                if not self._queue:
                    return


async def uninterrupted[T](work: Callable[[], T]) -> T:
    """For work on files that must not be left running: a cancellation takes effect once it has ended."""
    running = Worker().run(work)
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.wait([running])


async def on_users_loop[T](work: Callable[[], Awaitable[T]]) -> T:
    """A user's coroutine may hold clients and locks that are bound to the user's loop."""
    if not (loop := users_loop.get()):
        return await work()
    return await asyncio.wrap_future(start_on(loop, work))


def start_on[T](loop: asyncio.AbstractEventLoop, work: Callable[[], Awaitable[T]]) -> Future[T]:
    async def run() -> T:
        return await work()

    return asyncio.run_coroutine_threadsafe(run(), loop)
