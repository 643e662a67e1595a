"""One run of a job, from opening its state to its summary."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from code4uie.call.caller import Caller
from code4uie.call.cost import Budget, OverBudget, dollars
from code4uie.call.target import Target
from code4uie.errors import JobStopped
from code4uie.job.feed import Document, Load, in_background, loads, retrieve
from code4uie.job.inputs import Inputs
from code4uie.job.plan import Plan
from code4uie.job.replies import Replies, Sender
from code4uie.job.scheduler import Scheduler
from code4uie.job.solve import Solver
from code4uie.job.state import JobState, open_job
from code4uie.job.store import Store
from code4uie.job.summary import Summary
from code4uie.job.tally import Tally
from code4uie.options import Limits
from code4uie.records import Json, Record
from code4uie.retrieve.index import Search
from code4uie.score import measures_of
from code4uie.split import join

_GRACE_WHEN_INTERRUPTED = 2.0
_GRACE_WHEN_STOPPED = 20.0
_REPORT_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class Job:
    plan: Plan
    target: Target
    limits: Limits
    inputs: Inputs
    output: Path | None
    limit: int | None = None
    batch_api: bool = False
    cancel_batches: bool = False
    fixed_width: bool = False
    """Whether to keep exactly `limits.concurrency` calls in flight, as a benchmark does."""

    def settings(self) -> Json:
        return {"model": str(self.target), "extra fields": self.target.fields_digest, **self.plan.settings()}


@dataclass(frozen=True, kw_only=True)
class Hooks:
    on_result: Callable[[Record], Awaitable[None] | None] | None = None
    on_already_done: Callable[[list[str]], None] | None = None
    on_progress: Callable[[Summary], None] | None = None


async def run(job: Job, hooks: Hooks, search: Search | None, search_threads: int = 1) -> Summary:
    with open_job(job.output, job.settings()) as state:
        state.store.set_fact(
            "scoring",
            {"measures": measures_of(job.plan.task), "labels": job.plan.schema.labels_by_spelling()},
        )
        return await _Run(job, hooks, state, search, search_threads).to_the_end()


class _Run:
    def __init__(self, job: Job, hooks: Hooks, state: JobState, search: Search | None, threads: int) -> None:
        self._job, self._hooks, self._state, self._search, self._threads = job, hooks, state, search, threads
        self._number = time.time_ns()
        self._tally = Tally(job.inputs.share_read, job.limit)
        self._prices = job.target.prices(job.limits, batch_api=job.batch_api)
        self._caller: Caller | None = None
        self._spent_before = state.ledger.cost

    async def to_the_end(self) -> Summary:
        reporter = asyncio.create_task(self._report_regularly())
        try:
            await self._work()
        except BaseException as error:
            stop = self._explained(error)
            with suppress(JobStopped, sqlite3.Error):
                self._close("stopped", "it was interrupted" if not isinstance(stop, Exception) else str(stop))
            raise stop from stop.__cause__
        finally:
            reporter.cancel()
        if self._job.limit is None:  # Whatever failed before and was not met again has left the input.
            self._state.store.db.execute("DELETE FROM failures WHERE run != ?", (self._number,))
        return self._close("finished", None)

    async def _work(self) -> None:
        job = self._job
        if job.batch_api or job.cancel_batches or self._state.store.has_open_batches():
            await self._through_batches()
        if not job.batch_api:
            budget = Budget(self._state, self._prices, job.limits.budget)
            async with job.target.caller(job.limits, budget, fixed_width=job.fixed_width) as caller:
                self._caller = caller
                # The spare workers keep the window full while others wait to retry.
                await self._pass(caller, lambda: caller.window.size * 3 // 2 + 8)

    async def _through_batches(self) -> None:
        """Even an online run first collects the batches left open, or it would pay for them again."""
        from code4uie.job.batches import open_batches

        def on_wait(count: int, items: int) -> None:
            self._tally.waiting_for = f"waiting for {items:,} requests in {count} batch{'es' * (count > 1)}"

        job = self._job
        async with open_batches(job.target, job.limits, self._state) as batches:
            while True:
                await batches.collect(cancel=job.cancel_batches, on_wait=on_wait)
                self._tally.waiting_for = None
                if not (job.batch_api or job.cancel_batches):
                    return
                await self._pass(batches, lambda: 1)
                if job.cancel_batches:
                    raise JobStopped("the batches are cancelled, and the replies that they had are kept")
                if not await batches.end_round():
                    return

    async def _pass(self, sender: Sender, workers_wanted: Callable[[], int]) -> None:
        job, tally = self._job, self._tally
        tally.start_pass()
        solver = Solver(job.plan, Replies(self._state, job.target.identity, sender).ask, tally.seconds)
        scheduler = Scheduler(solver, tally, workers_wanted, self._on_load, self._on_document)
        self._state.on_failure = scheduler.stop
        feed = in_background(
            self._loads(), lambda load: retrieve(load, job.plan, self._search), self._threads, tally.seconds
        )
        async with aclosing(feed):
            await scheduler.run(feed, self._wind_down)
        self._state.finish()

    def _loads(self) -> Iterator[Load]:
        job, path = self._job, self._state.store.path
        store = Store(path.parent) if path else None
        try:
            yield from loads(job.inputs.rows(), job.plan, store, job.limit, is_live=not job.inputs.can_repeat)
        finally:
            if store:
                store.close()

    async def _wind_down(self, interrupted: bool) -> None:
        if self._caller:
            await self._caller.halt(_GRACE_WHEN_INTERRUPTED if interrupted else _GRACE_WHEN_STOPPED)

    def _on_load(self, load: Load) -> None:
        self._tally.loaded(load)
        if self._hooks.on_already_done:
            self._hooks.on_already_done(load.already_done)
        for document in load.documents:
            if document.was_edited and self._state.results:
                self._state.results.outdate(document.record.id)

    async def _on_document(self, document: Document) -> None:
        state, record = self._state, document.record
        state.commit_soon()
        if document.failure:
            state.store.db.execute(
                "REPLACE INTO failures VALUES (?, ?, ?)", (record.id, document.failure, self._number)
            )
            self._tally.failed(record.id, document.failure)
            return
        if document.failed_before:
            state.store.db.execute("DELETE FROM failures WHERE id = ?", (record.id,))
        result = join(record, [part for part in document.parts if part], self._job.plan.task.kinds)
        if state.results:
            state.results.add(result, document.fingerprint, replaces=document.was_edited)
        self._tally.finished(result)
        if self._hooks.on_result and (accepted := self._hooks.on_result(result)):
            await accepted

    async def _report_regularly(self) -> None:
        try:
            while True:
                self._report("running", self._tally.waiting_for)
                self._state.commit_soon()
                await asyncio.sleep(_REPORT_SECONDS)
                await asyncio.to_thread(self._state.sync)
        except Exception as error:
            self._state.on_failure(error)

    def _report(self, state: str, reason: str | None) -> Summary:
        self._tally.seconds["write"] = self._state.seconds_writing
        priced = self._prices is not None
        summary = self._tally.summary(
            self._state.ledger, self._caller, state=state, reason=reason, is_priced=priced
        )
        if self._hooks.on_progress:
            self._hooks.on_progress(summary)
        self._state.store.set_fact("summary", summary)
        return summary

    def _close(self, state: str, reason: str | None) -> Summary:
        summary = self._report(state, reason)
        self._state.finish()
        return summary

    def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, sqlite3.OperationalError):
            return JobStopped(f"the job cannot be written to disk: {error}")
        if not isinstance(error, OverBudget):
            return error
        spent, left = self._state.ledger.cost, self._tally.share_left()
        unconfirmed = self._state.ledger.unconfirmed
        lost = f" (and up to {dollars(unconfirmed)} on replies that never came)" if unconfirmed else ""
        paid_now = spent - self._spent_before
        rest = f", and the rest would cost about {dollars(paid_now * left)}" if left and paid_now else ""
        return JobStopped(f"{error}: {dollars(spent)} is spent{lost}{rest}. Raise --budget to go on")
