"""A student at work on the engine's loop. Pieces that wait together are encoded together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from code4uie.compute.threads import Worker
from code4uie.records import Record
from code4uie.student import Student

BATCH = 512
"""The most pieces at a time. More would pad less, and keep a single text waiting longer."""

Annotated = tuple[Record, float]
"""A result, and how many of its items are expected to be wrong or missing."""


class Annotator:
    def __init__(
        self, annotate: Callable[[Sequence[Record]], Awaitable[list[Annotated]]], batches_at_once: int = 1
    ) -> None:
        self.annotate_all, self._batches_at_once = annotate, batches_at_once
        self.width = BATCH * (batches_at_once + 1)
        """The pieces that keep it busy."""
        self._waiting: list[tuple[Record, asyncio.Future[Annotated]]] = []
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    def here(cls, student: Student) -> Annotator:
        worker = Worker()
        return cls(lambda pieces: worker.run(student.annotate_with_risk, pieces))

    def annotate(self, piece: Record, *, urgent: bool = False) -> asyncio.Future[Annotated]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.insert(0 if urgent else len(self._waiting), (piece, future))
        if len(self._tasks) < self._batches_at_once:
            self._tasks.add(asyncio.create_task(self._work()))
        return future

    async def _work(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
                await self._answer([(piece, future) for piece, future in batch if not future.done()])
        finally:
            self._tasks.discard(asyncio.current_task())

    async def _answer(self, batch: list[tuple[Record, asyncio.Future[Annotated]]]) -> None:
        try:
            results = await self.annotate_all([piece for piece, _ in batch])
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
