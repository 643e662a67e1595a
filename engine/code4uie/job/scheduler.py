"""One pass over the input: a pool of workers that grows and shrinks with the calls allowed in flight."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable

from code4uie.errors import CallFailed, JobStopped
from code4uie.job.feed import Document, Item, Load
from code4uie.job.solve import Solver
from code4uie.job.tally import Tally

_LOW_WATER = 64


class Deferred(Exception):
    """The reply is in a batch that has not come back. The document waits for a later pass."""


class Scheduler:
    def __init__(
        self,
        solver: Solver,
        tally: Tally,
        workers_wanted: Callable[[], int],
        on_load: Callable[[Load], None],
        on_document: Callable[[Document], Awaitable[None]],
    ) -> None:
        self._solver = solver
        self._tally = tally
        self._workers_wanted = workers_wanted
        self._on_load = on_load
        self._on_document = on_document
        self._items: deque[Item] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._hungry = asyncio.Event()
        self._idle = asyncio.Event()
        self._ended: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()

    async def run(self, loads: AsyncIterator[Load], wind_down: Callable[[bool], Awaitable[None]]) -> None:
        """`wind_down` lets calls in flight come back after a stop. It is told if that was an interrupt."""
        dispatcher = asyncio.create_task(self._dispatch(loads))
        interrupted = True
        try:
            error = await asyncio.shield(self._ended)
            interrupted = False
            if error:
                raise error
        finally:
            self.stop(None)
            dispatcher.cancel()
            try:
                await wind_down(interrupted)
            finally:
                for worker in self._workers:
                    worker.cancel()
                await asyncio.gather(dispatcher, *self._workers, return_exceptions=True)

    def stop(self, error: BaseException | None) -> None:
        self._items.clear()
        if not self._ended.done():
            self._ended.set_result(error)

    async def _dispatch(self, loads: AsyncIterator[Load]) -> None:
        try:
            async for load in loads:
                self._on_load(load)
                for document in load.documents:
                    if not document.parts:
                        await self._on_document(document)
                self._items.extend(load.items)
                self._hire()
                while len(self._items) > _LOW_WATER:
                    self._hungry.clear()
                    await self._hungry.wait()
            self._tally.all_read = True
            while self._workers:
                self._idle.clear()
                await self._idle.wait()
            self.stop(None)
        except Exception as error:
            self.stop(error)

    def _hire(self) -> None:
        if self._items and len(self._workers) < self._workers_wanted() and not self._ended.done():
            self._workers.add(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        try:
            while self._items and len(self._workers) <= self._workers_wanted():
                item = self._items.popleft()
                if len(self._items) == _LOW_WATER:
                    self._hungry.set()
                self._hire()
                await self._finish(item)
        except Exception as error:
            self.stop(error)
        finally:
            self._workers.discard(asyncio.current_task())
            if not self._workers:
                self._idle.set()

    async def _finish(self, item: Item) -> None:
        document = item.document
        result = failure = None
        try:
            result = await self._solver.solve(item.piece, item.picks)
            document.parts[item.number] = item.start, result
        except CallFailed as error:
            failure = document.failure = str(error)
        except Deferred:
            document.deferred = True
        document.unfinished -= 1
        if not (document.unfinished or document.deferred):
            await self._on_document(document)
        if (result or failure) and (hopeless := self._tally.piece_ended(document, result, failure)):
            # Noted as failed, it cannot stop the next run too.
            if document.unfinished and not self._ended.done():
                document.failure = hopeless
                await self._on_document(document)
            raise JobStopped(hopeless)
