"""The LLM as an answerer: retrieve, prompt, call, parse, ground."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Self

from code4uie.answer.base import Activity, Answer, Answerer, Estimate, Session, WarmUp
from code4uie.answer.llm.estimate import estimate
from code4uie.answer.llm.pipeline import Pipeline
from code4uie.answer.llm.plan import Plan
from code4uie.answer.llm.replies import ReplyCache
from code4uie.call.caller import Caller
from code4uie.call.limits.window import INTERACTIVE_CALLS
from code4uie.call.requester import Journal, Requester
from code4uie.compute.threads import Worker
from code4uie.errors import CallFailed
from code4uie.records import Json, Record
from code4uie.retrieve.index import Search
from code4uie.retrieve.process import MovingSearch
from code4uie.store.replies import Replies
from code4uie.store.state import JobState

if TYPE_CHECKING:
    from code4uie.answer.llm.batches import BatchRounds


class Llm(Answerer):
    def __init__(
        self, plan: Plan, caller: Caller, open_search: Callable[[Plan], Search], searches_at_once: int = 1
    ) -> None:
        self.caller, self.budget, self.endpoint = caller, caller.budget, caller.backend.endpoint
        self.is_free = caller.backend.prices.is_free
        self.chunks_at_once = searches_at_once + 1
        self._open_search = open_search
        self._workers = cycle([Worker() for _ in range(searches_at_once)])
        self._opener = Worker()
        self._searches: dict[Plan, Search | None] = {}
        self._use(plan)

    def settings(self) -> Json:
        return self.caller.backend.settings | self.plan.settings()

    def at_width(self, width: int) -> Self:
        """The same with exactly this many calls in flight, for a benchmark."""
        other = copy(self)
        other.caller = Caller(self.caller.backend, self.caller.limits, self.budget, width)
        return other

    def resuming(self, settings: Json) -> Self:
        other = copy(self)
        if "k" in settings:  # Or else a student began the job.
            other._use(self.plan.resuming(settings))
        return other

    def check(self, *, batch_api: bool) -> None:
        self.caller.backend.check(self.caller.limits.budget, batch_api=batch_api)

    async def load(self) -> None:
        if self.plan not in self._searches:
            await self._opener.run(self._load)

    async def prepare(self, pieces: Sequence[Record]) -> list[list[int]]:
        """The examples for each piece."""
        await self.load()
        if not (pieces and (search := self._searches[self.plan])):
            return [[] for _ in pieces]
        return await next(self._workers).run(self.plan.picks, pieces, search)

    def session(
        self, state: JobState | None, *, batch_api: bool = False, cancel_batches: bool = False
    ) -> LlmSession:
        return LlmSession(self.plan, self.caller, state, batch_api, cancel_batches)

    async def go_idle(self) -> None:
        self.caller.window.forget_loop()
        await self.caller.backend.disconnect()
        for search in self._searches.values():
            if isinstance(search, MovingSearch):
                search.go_idle()

    def close(self) -> None:
        self.caller.backend.close()

    def _use(self, plan: Plan) -> None:
        self.plan, self.schema, self.task, self.splitter = plan, plan.schema, plan.task, plan.splitter

    def _load(self) -> None:
        if self.plan not in self._searches:
            self._searches[self.plan] = self._open_search(self.plan) if self.plan.k else None


class LlmSession(Session):
    def __init__(
        self, plan: Plan, caller: Caller, state: JobState | None, batch_api: bool, cancel_batches: bool
    ) -> None:
        self._plan, self._caller, self._state = plan, caller, state
        self._batch_api, self._cancel_batches = batch_api, cancel_batches
        self._requester = Requester(state or Journal(), is_interactive=not state)
        backend = caller.backend
        if state and (learnt := state.db.fact("learnt")):
            backend.restore(learnt)
        self._requester.journal.ledger.reprice(backend.prices)
        send = partial(caller.complete, requester=self._requester)
        replies = state.replies if state else Replies()
        self._replies = ReplyCache(replies, backend.identity, send)
        self._pipeline = Pipeline(plan, self._replies)
        self._second_pipeline = Pipeline(plan, ReplyCache(replies, f"{backend.identity} again", send))
        self._batches: BatchRounds | None = None

    @property
    def width(self) -> int:
        # The spare pieces keep the window full while others wait to retry.
        return 1 if self._batches else self._caller.window.size * 3 // 2 + INTERACTIVE_CALLS

    async def answer(self, piece: Record, prepared: list[int]) -> Answer:
        return Answer(await self._pipeline.run(piece, prepared), "llm")

    async def second_opinion(self, piece: Record, prepared: list[int]) -> Record | None:
        """The same prompt, paid for again. None if that got no whole answer."""
        with suppress(CallFailed):
            result = await self._second_pipeline.run(piece, prepared)
            return None if result.unanswered(self._plan.task.events_given) else result
        return None

    def estimate(self, pieces: Sequence[Record], prepared: Sequence[list[int]], scale: float) -> Estimate:
        sample = [
            pair for pair in zip(pieces, prepared, strict=True) if not self._plan.unknown_event(pair[0])
        ]
        ledger = self._requester.journal.ledger
        return estimate(
            self._plan, self._caller, self._replies, ledger, sample, scale, batch_api=self._batch_api
        )

    def checkpoint(self) -> Activity:
        if self._state:
            self._state.db.set_fact("learnt", self._caller.backend.learnt())
        latencies = sorted(self._requester.latencies)
        return Activity(
            is_priced=not self._caller.backend.prices.is_free,
            retries=self._requester.retries,
            concurrency=0 if self._batches else self._caller.window.size,
            latency={f"p{at}": latencies[len(latencies) * at // 100] for at in (50, 90, 99) if latencies},
            stage_seconds=self._pipeline.seconds | {"quota": self._requester.seconds_for_quota},
            reason=self._batches.waiting_for if self._batches else None,
        )

    async def begin(self, warm_up: WarmUp) -> None:
        """Even an online run first collects the batches left open, or it would pay for them again."""
        uses_batches = self._batch_api or self._cancel_batches
        if self._state and (uses_batches or self._state.batches.open()):
            from code4uie.answer.llm.batches import BatchRounds

            self._batches = BatchRounds(self._caller, self._state, cancel=self._cancel_batches)
            await self._batches.collect()
            if uses_batches:
                self._replies.send = self._batches.queue
            else:
                self._batches = None

    async def needs_another_pass(self) -> bool:
        return bool(self._batches and await self._batches.finish_round())

    async def stop(self, grace: float) -> None:
        """The calls in flight will be billed, so their replies are worth waiting for."""
        self._requester.is_stopping = True
        if self._batches:
            self._batches.drop_unsent()
        is_worthless = not self._state and self._caller.backend.prices.is_free
        if self._requester.in_flight and not is_worthless:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._requester.all_back.wait(), grace)
            await asyncio.sleep(0.01)  # The last replies have yet to be parsed.
