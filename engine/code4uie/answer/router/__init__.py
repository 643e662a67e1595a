"""A job that learns: a student trains on the LLM's answers, and answers what it is sure of."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from code4uie.answer.base import Answerer, Session
from code4uie.answer.llm import Llm
from code4uie.answer.router.session import RouterSession
from code4uie.answer.router.tutor import Course
from code4uie.errors import needs_extra
from code4uie.records import Json, Record
from code4uie.store.state import JobState


class Router(Answerer):
    """Its settings are the LLM's, so a job may take a student on, or let it go, between runs."""

    def __init__(self, llm: Llm, course: Course, agreement: float) -> None:
        self.llm, self._course, self._agreement = llm, course, agreement
        self.schema, self.task, self.splitter = llm.schema, llm.task, llm.splitter
        self.budget, self.endpoint, self.is_free, self.chunks_at_once = (
            llm.budget,
            llm.endpoint,
            llm.is_free,
            llm.chunks_at_once,
        )

    def settings(self) -> Json:
        return self.llm.settings()

    def resuming(self, settings: Json) -> Answerer:
        llm = self.llm.resuming(settings)
        return Router(llm, replace(self._course, schema=llm.schema), self._agreement)

    def check(self, *, batch_api: bool) -> None:
        self.llm.check(batch_api=batch_api)
        with needs_extra("local", "a student"):
            import torch  # noqa: F401

    async def load(self) -> None:
        await self.llm.load()

    async def prepare(self, pieces: Sequence[Record]) -> Sequence[Any]:
        return await self.llm.prepare(pieces)

    def session(
        self, state: JobState | None, *, batch_api: bool = False, cancel_batches: bool = False
    ) -> Session:
        llm = self.llm.session(state, batch_api=batch_api, cancel_batches=cancel_batches)
        if not state or cancel_batches:  # A single text has nothing to learn from.
            return llm
        return RouterSession(llm, self._course, self._agreement, state, batch_api=batch_api)

    async def go_idle(self) -> None:
        await self.llm.go_idle()

    def close(self) -> None:
        self.llm.close()
