"""One run of a job, from opening its state to its summary."""

import asyncio
import inspect
import logging
import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from code4uie.blocking import in_daemon_thread
from code4uie.call.caller import Caller
from code4uie.call.cost import DEFAULT_BUDGET, Budget, OverBudget
from code4uie.call.prices import dollars, price_note
from code4uie.call.target import Target
from code4uie.errors import JobStopped
from code4uie.job.feed import Document, Load, in_background, loads, retrieve
from code4uie.job.inputs import Inputs
from code4uie.job.plan import Plan
from code4uie.job.replies import Replies, Sender
from code4uie.job.scheduler import Scheduler
from code4uie.job.solve import Solver
from code4uie.job.state import JobState, open_job
from code4uie.job.store import existing_store
from code4uie.job.summary import Summary
from code4uie.job.tally import Tally
from code4uie.options import Limits
from code4uie.records import Json, Record
from code4uie.retrieve.index import Search
from code4uie.score import measures_of
from code4uie.split import join

log = logging.getLogger("code4uie")

_GRACE_WHEN_INTERRUPTED = 2.0
_GRACE_WHEN_STOPPED = 20.0
_REPORT_SECONDS = 0.5
_STALE = " (its earlier result stays until then)"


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
    prune: bool = False
    fixed_width: bool = False
    """Whether to keep exactly `limits.concurrency` calls in flight, as a benchmark does."""

    def settings(self) -> Json:
        return {"model": str(self.target), "extra fields": self.target.fields_digest, **self.plan.settings()}

    @contextmanager
    def opened(self, *, preview: bool = False) -> Iterator[tuple[Job, JobState]]:
        """The job as its state says that it must go on, and that state."""
        with open_job(self.output, self.settings(), self.target.endpoint, preview=preview) as state:
            if learnt := state.store.fact("learnt"):
                self.target.restore(learnt)
            state.ledger.reprice(self.target.prices)
            version = state.store.fact("prompt version")
            yield replace(self, plan=self.plan.at_version(version)) if version else self, state


@dataclass(frozen=True, kw_only=True)
class Hooks:
    on_result: Callable[[Record], object] | None = None
    on_already_done: Callable[[list[str]], None] | None = None
    on_progress: Callable[[Summary], None] | None = None
    expected_cost: Callable[[Job, JobState, float], float | None] = lambda job, state, seconds: None


async def run(job: Job, hooks: Hooks, search: Search | None, search_threads: int = 1) -> Summary:
    with job.opened() as (job, state):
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
        self._caller: Caller | None = None
        self._before = replace(state.ledger)

    async def to_the_end(self) -> Summary:
        reporter = asyncio.create_task(self._report_regularly())
        try:
            await self._warn_if_dear()
            await self._work()
        except BaseException as error:
            stop = await self._explained(error)
            with suppress(JobStopped, sqlite3.Error):
                self._close("stopped", "it was interrupted" if not isinstance(stop, Exception) else str(stop))
            raise stop from stop.__cause__
        finally:
            reporter.cancel()
        if self._job.limit is None:  # Whatever failed before and was not met again has left the input.
            self._state.store.db.execute("DELETE FROM failures WHERE run != ?", (self._number,))
            self._state.store.set_fact("prompt version", None)
            self._count_absent()
        return self._close("finished", None)

    async def _expected_cost(self, seconds: float) -> float | None:
        if not self._job.inputs.can_repeat:
            return None
        return await in_daemon_thread(lambda: self._hooks.expected_cost(self._job, self._state, seconds))

    async def _warn_if_dear(self) -> None:
        """Tell a user who is about to go to bed that the job will stop at the default budget."""
        prices = self._job.target.prices
        if self._job.limits.budget is None and not prices.is_free:
            cost = await self._expected_cost(0.3) or 0
            if cost + self._state.ledger.cost > DEFAULT_BUDGET:
                log.warning(
                    "This job should cost about %s%s, but with no --budget it stops at %s",
                    dollars(cost),
                    price_note(prices.basis),
                    dollars(DEFAULT_BUDGET),
                )

    def _count_absent(self) -> None:
        tally, store = self._tally, self._state.store
        tally.absent = max(0, store.count("documents") - tally.done - tally.stale)
        if self._job.prune and tally.absent and tally.bad_rows:
            log.warning("Nothing is pruned, since a bad row may be the document of a result")
        elif self._job.prune:
            store.db.execute("REPLACE INTO replacements (id) SELECT id FROM documents WHERE id NOT IN met")
            tally.pruned, tally.absent = tally.absent, 0

    async def _work(self) -> None:
        job = self._job
        self._state.store.db.execute("CREATE TEMP TABLE met (id TEXT PRIMARY KEY)")
        if job.batch_api or job.cancel_batches or self._state.store.has_open_batches():
            await self._through_batches()
        if not job.batch_api:
            budget = Budget(self._state, job.target, job.limits.budget)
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
        solver = Solver(job.plan, Replies(self._state, job.target.identity, sender), tally.seconds)
        scheduler = Scheduler(solver, tally, workers_wanted, self._on_load, self._on_document)
        self._state.on_failure = scheduler.stop
        feed = in_background(
            self._loads(), lambda load: retrieve(load, job.plan, self._search), self._threads, tally.seconds
        )
        async with aclosing(feed):
            await scheduler.run(feed, self._wind_down)
        if gone := self._state.finish():
            taken = f"{gone:,} results left {job.output} while the job ran, as when an editor saves it"
            if not job.inputs.can_repeat:
                raise JobStopped(f"{taken}. They will be written again for free")
            log.warning("%s. They are written again", taken)
            self._hooks = replace(self._hooks, on_result=None, on_already_done=None)
            await self._pass(sender, workers_wanted)

    def _loads(self) -> Iterator[Load]:
        job = self._job
        store = existing_store(job.output)
        try:
            if store:
                store.endpoints = self._state.store.endpoints
            yield from loads(job.inputs, job.plan, store, job.limit, prune=job.prune)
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
        db = self._state.store.db
        db.executemany("UPDATE documents SET source = ?, is_file = ? WHERE id = ?", load.moved)
        if self._job.prune:
            ids = [*load.already_done, *(document.record.id for document in load.documents)]
            db.executemany("REPLACE INTO met VALUES (?)", zip(ids))
        for document in load.new_meta if self._state.results else ():
            bare = Record(document.record.id, document.record.text, document.record.meta)
            assert self._state.results
            self._state.results.replace(bare, document.fingerprint, document.content, document.source)

    async def _on_document(self, document: Document) -> None:
        state, record = self._state, document.record
        state.commit_soon()
        if document.failure:
            state.store.db.execute(
                "REPLACE INTO failures VALUES (?, ?, ?)",
                (record.id, document.failure + _STALE * document.has_result, self._number),
            )
            self._tally.failed(record.id, document.failure + _STALE * document.has_result)
            self._tally.stale += document.has_result
            return
        if document.failed_before:
            state.store.db.execute("DELETE FROM failures WHERE id = ?", (record.id,))
        result = join(record, [part for part in document.parts if part], self._job.plan.task.kinds)
        if state.results and document.has_result:
            state.results.replace(result, document.fingerprint, document.content, document.source)
            self._tally.replaced += 1
        elif state.results:
            state.results.add(
                result, document.fingerprint, document.content, document.source, document.is_file
            )
        self._tally.finished(result, result.unanswered(self._job.plan.task.events_given))
        if self._hooks.on_result and inspect.isawaitable(accepted := self._hooks.on_result(result)):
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
        ledger = self._state.ledger
        summary = self._tally.summary(
            ledger,
            self._caller,
            state=state,
            reason=reason,
            is_priced=not self._job.target.prices.is_free,
            run_calls=ledger.calls - self._before.calls,
            run_cost=self._run_cost(),
        )
        self._state.store.set_fact("learnt", self._job.target.learnt())
        if self._hooks.on_progress:
            self._hooks.on_progress(summary)
        self._state.store.set_fact("summary", summary)
        return summary

    def _close(self, state: str, reason: str | None) -> Summary:
        summary = self._report(state, reason)
        self._state.finish()
        return summary

    def _run_cost(self) -> float:
        self._before.reprice(self._job.target.prices)
        return self._state.ledger.cost - self._before.cost

    async def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, sqlite3.OperationalError):
            return JobStopped(f"the job cannot be written to disk: {error}")
        if not isinstance(error, OverBudget):
            return error
        ledger = self._state.ledger
        lost = f" (and {dollars(ledger.unconfirmed)} is unconfirmed, for replies that never came)"
        rest = self._run_cost() * (self._tally.share_left() or 0)
        if error.needed or not rest:
            self._state.finish()
            rest = await self._expected_cost(5) or 0
        return JobStopped(
            f"{error}: {dollars(ledger.cost)} is spent{price_note(ledger.price_basis)}"
            + lost * bool(ledger.unconfirmed)
            + f", and the rest would cost about {dollars(rest)}" * bool(rest)
            + (
                f". Give --budget {math.ceil(error.needed * 100) / 100}"
                if error.needed
                else ". Raise --budget"
            )
            + " to go on"
        )
