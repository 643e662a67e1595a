"""One pass over the input, with as many pieces under way as the answerer can use."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Iterator
from time import perf_counter
from typing import Any

from code4uie.answer.base import Answer, Answerer, Deferred, Session
from code4uie.compute.threads import Worker
from code4uie.errors import CallFailed, JobStopped
from code4uie.job.breaker import CircuitBreaker
from code4uie.job.feed import Chunk, Document, Piece

_LOW_WATER = 128
"""More input is taken in when this few pieces are waiting."""
_GRACE_WHEN_CANCELLED = 2.0
_GRACE_WHEN_STOPPED = 20.0


class Listener:
    """Hears how a pass goes."""

    def on_chunk(self, chunk: Chunk, seconds_reading: float, seconds_preparing: float) -> None: ...

    def on_end_of_input(self) -> None: ...

    def on_piece(self, piece: Piece, answer: Answer | None) -> None: ...

    def on_document(self, document: Document) -> None: ...

    def backlog(self) -> asyncio.Future[None] | None:
        """What to wait for before starting on another piece, if the reader of the results is behind."""


class Scheduler:
    def __init__(self, answerer: Answerer, session: Session, listener: Listener) -> None:
        self._answerer, self._session, self._listener = answerer, session, listener
        self._breaker = CircuitBreaker()
        self._waiting: deque[Piece] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._workers = 0
        self._needs_input = asyncio.Event()
        self._ended: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()

    async def run(self, chunks: Iterator[Chunk], reader: Worker) -> None:
        for _ in range(self._answerer.chunks_at_once):
            self._spawn(self._take_in(chunks, reader))
        grace = _GRACE_WHEN_CANCELLED
        try:
            if error := await asyncio.shield(self._ended):
                grace = _GRACE_WHEN_STOPPED
                raise error
        except BaseException:
            self.stop(None)
            try:
                await self._session.stop(grace)
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
            raise

    def stop(self, error: BaseException | None) -> None:
        self._waiting.clear()
        if not self._ended.done():
            self._ended.set_result(error)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_task_end)

    def _on_task_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task.cancelled():  # If we did that, the pass has ended already.
            self.stop(JobStopped("the model's own code cancelled a call"))
        elif task.exception() or not self._tasks:
            self.stop(task.exception())

    async def _take_in(self, chunks: Iterator[Chunk], reader: Worker) -> None:
        while True:
            chunk, seconds_reading = await reader.run(_timed_next, chunks)
            if not chunk:
                self._listener.on_end_of_input()
                return
            began_at = perf_counter()
            prepared = await self._answerer.prepare([piece.record for piece in chunk.pieces])
            for piece, its_own in zip(chunk.pieces, prepared, strict=True):
                piece.prepared = its_own
            if self._ended.done():
                return
            self._listener.on_chunk(
                chunk, seconds_reading, (perf_counter() - began_at) / self._answerer.chunks_at_once
            )
            for document in chunk.needing_no_answer:
                self._listener.on_document(document)
            self._waiting.extend(chunk.pieces)
            self._add_worker()
            while len(self._waiting) > _LOW_WATER:
                self._needs_input.clear()
                await self._needs_input.wait()
            while backlog := self._listener.backlog():
                await asyncio.shield(backlog)

    def _add_worker(self) -> None:
        if self._waiting and self._workers < self._session.width:
            self._workers += 1
            self._spawn(self._work())

    async def _work(self) -> None:
        try:
            while self._waiting and self._workers <= self._session.width:
                if backlog := self._listener.backlog():
                    await asyncio.shield(backlog)
                    continue
                piece = self._waiting.popleft()
                if len(self._waiting) == _LOW_WATER:
                    self._needs_input.set()
                self._add_worker()
                await self._answer(piece)
        except Exception as error:
            self.stop(error)  # At once, before another worker starts on a piece.
        finally:
            self._workers -= 1

    async def _answer(self, piece: Piece) -> None:
        document, answer = piece.document, None
        try:
            if not document.is_abandoned:
                answer = await self._session.answer(piece.record, piece.prepared)
                document.parts[piece.number] = piece.start, answer.result
        except CallFailed as error:
            document.failure = str(error)
        except Deferred:
            await asyncio.sleep(0)  # The document stays unfinished. Other requests share this loop.
            return
        document.unfinished -= 1
        self._listener.on_piece(piece, answer)
        try:
            self._breaker.note(document, answer.result if answer else None)
        finally:
            if not document.unfinished:
                self._listener.on_document(document)


def _timed_next(chunks: Iterator[Chunk]) -> tuple[Chunk | None, float]:
    began_at = perf_counter()
    return next(chunks, None), perf_counter() - began_at
