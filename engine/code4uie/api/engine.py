"""The event loop that all of an extractor's requests share."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from threading import RLock, Thread, current_thread

_IDLE_SECONDS = 5.0
SECONDS_TO_SAVE = 6
TASK_NAME = "code4uie-request"


class Engine:
    """It has a thread only while there are requests, and for a little while after."""

    def __init__(self, go_idle: Callable[[], Awaitable[None]]) -> None:
        self._go_idle = go_idle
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
            thread.join(SECONDS_TO_SAVE)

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
        if requests := [task for task in asyncio.all_tasks() if task.get_name() == TASK_NAME]:
            for task in requests:
                task.cancel()
            await asyncio.wait(requests)
        await self._go_idle()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
