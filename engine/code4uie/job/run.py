"""One run of a job, from opening its state to its summary."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from code4uie.answer.base import Answer, Answerer
from code4uie.call.limits.budget import OverBudget
from code4uie.call.prices import dollars, price_note
from code4uie.compute.garbage import rare_collections
from code4uie.compute.threads import Worker
from code4uie.errors import CallFailed, JobStopped
from code4uie.job.feed import Chunk, Document, Piece, chunks
from code4uie.job.forecast import Forecast, forecast
from code4uie.job.inputs import Inputs
from code4uie.job.progress import Progress
from code4uie.job.scheduler import Listener, Scheduler
from code4uie.job.settings import Job, OpenJob, open_job
from code4uie.job.summary import Summary
from code4uie.job.warm_up import warm_up
from code4uie.records import Record
from code4uie.score import measures_of
from code4uie.split import join
from code4uie.store.documents import Version
from code4uie.store.state import disk_errors

log = logging.getLogger("code4uie")

_REPORT_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """They are called on the engine's loop, so they must not block."""

    on_result: Callable[[Record], object] | None = None
    on_already_done: Callable[[list[str]], object] | None = None
    on_progress: Callable[[Summary], object] | None = None
    backlog: Callable[[], asyncio.Future[None] | None] = lambda: None


async def run(job: Job, hooks: Hooks) -> Summary:
    async with open_job(job) as opened:
        await opened.answerer.load()
        with rare_collections():
            return await _Run(opened, hooks).to_the_end()


async def run_one(answerer: Answerer, text: str | Record, reader: Worker) -> Record:
    """A single text needs no state, no progress and no thread of its own."""
    outcome = _Outcome()
    groups = Inputs([text], events_given=answerer.task.events_given).groups()
    await Scheduler(answerer, answerer.session(None), outcome).run(chunks(groups, answerer.splitter), reader)
    if outcome.document.failure:
        raise CallFailed(outcome.document.failure)
    return _joined(outcome.document, answerer)


class _Outcome(Listener):
    def on_chunk(self, chunk: Chunk, seconds_reading: float, seconds_preparing: float) -> None:
        if chunk.bad_rows:
            raise CallFailed(chunk.bad_rows[0].reason)

    def on_document(self, document: Document) -> None:
        self.document = document


class _Run(Listener):
    def __init__(self, opened: OpenJob, hooks: Hooks) -> None:
        self._opened, self._hooks = opened, hooks
        self._job, self._answerer, self._state = opened.job, opened.answerer, opened.state
        self._progress = Progress(lambda: self._job.inputs.share_read, self._job.pilot_size)
        self._before = replace(self._state.ledger)
        self._using_state = asyncio.Lock()

    async def to_the_end(self) -> Summary:
        scoring = {
            "measures": measures_of(self._answerer.task),
            "labels": self._answerer.schema.labels_by_spelling(),
        }
        self._state.db.set_fact("scoring", scoring)
        self._state.db.set_fact("schema", self._answerer.schema.classes)
        reporter = asyncio.create_task(self._report_regularly())
        try:
            with disk_errors(only_sqlite=True):
                await self._work()
        except BaseException as error:
            await self._opened.session.stop(0)
            stop = await self._with_figures(error) if isinstance(error, OverBudget) else error
            with suppress(JobStopped):
                await self._close(
                    "stopped", str(stop) if isinstance(stop, Exception) else "it was interrupted"
                )
            raise stop from stop.__cause__
        else:
            summary = await self._close("finished", None)
            return replace(summary, rest=await self._forecast_of_rest()) if self._job.sample else summary
        finally:
            reporter.cancel()
            with suppress(JobStopped):
                await self._state.committed()  # Nothing may still be due when the state is closed.

    async def _work(self) -> None:
        await self._warn_of_default_budget()
        await self._opened.session.begin(partial(warm_up, self._opened))
        await self._pass()
        while await self._opened.session.needs_another_pass():
            await self._pass()
        if not self._job.pilot_size:
            self._state.documents.clear_earlier_failures()  # Those documents have left the input.
            self._state.db.set_fact("keeps prompt version", False)
            self._count_absent()

    async def _pass(self) -> None:
        self._progress.start_pass()
        scheduler = Scheduler(self._answerer, self._opened.session, self)
        self._state.on_failure = scheduler.stop
        await scheduler.run(self._opened.chunks(), Worker())
        if gone := await self._settle():
            taken = f"{gone:,} results left {self._job.output} while the job ran, as when an editor saves it"
            if not self._job.inputs.can_repeat:
                raise JobStopped(f"{taken}. They will be written again for free")
            log.warning("%s. They are written again", taken)
            self._hooks = replace(self._hooks, on_result=None, on_already_done=None)
            await self._pass()

    def backlog(self) -> asyncio.Future[None] | None:
        return self._hooks.backlog()

    def on_chunk(self, chunk: Chunk, seconds_reading: float, seconds_preparing: float) -> None:
        self._progress.note_chunk(chunk)
        self._progress.seconds["read"] += seconds_reading
        self._progress.seconds["retrieve"] += seconds_preparing
        if self._hooks.on_already_done:
            self._hooks.on_already_done(chunk.done)
        if self._state.results:
            self._state.documents.note_moved(chunk.moved)
            for document, version in chunk.new_meta:
                self._state.results.replace(document, version)
        if self._job.prune:
            self._state.documents.note_in_input([*chunk.done, *(d.record.id for d in chunk.documents)])

    def on_end_of_input(self) -> None:
        self._progress.all_read = True

    def on_piece(self, piece: Piece, answer: Answer | None) -> None:
        self._progress.note_piece()
        if not (answer and self._state.results) or answer.result.unanswered(self._answerer.task.events_given):
            return
        document, documents = piece.document, self._state.documents
        if len(document.parts) == 1:  # Its result is the document's, which is written now.
            documents.add_piece(document.record.id, document.version.content, answer.source, None)
        else:
            documents.add_piece(
                document.record.id, Version.of(piece.record).content, answer.source, answer.result
            )

    def on_document(self, document: Document) -> None:
        state, document_id = self._state, document.record.id
        state.commit_soon()
        result = None if document.failure else _joined(document, self._answerer)
        unanswered = result.unanswered(self._answerer.task.events_given) if result else None
        older = document.older
        if unanswered and unanswered.kind != "declined" and older and not older.unanswered:
            result, document.failure = None, f"{unanswered.kind}: {unanswered.detail}"
        if not result:
            reason = f"{document.failure}{' (its earlier result stays for now)' if older else ''}"
            state.documents.note_failure(document_id, reason)
            self._progress.note_failure(document_id, reason)
            self._progress.in_pass["stale"] += bool(older)
            return
        if document.failed_before:
            state.documents.clear_failure(document_id)
        if state.results:
            (state.results.replace if older else state.results.add)(result, document.version)
        self._progress.note_result(result, unanswered, replaces=bool(older))
        if self._hooks.on_result:
            self._hooks.on_result(result)

    def _count_absent(self) -> None:
        counts = self._progress.in_pass
        absent = max(0, len(self._state.documents) - counts["done"] - counts["stale"])
        prunes = self._job.prune and not counts["bad rows"]
        self._progress.in_run["pruned" if prunes else "absent"] = absent
        if prunes:
            self._state.documents.prune()
        elif self._job.prune and absent:
            log.warning("Nothing is pruned, since a bad row may be the document of a result")

    async def _report_regularly(self) -> None:
        try:
            while True:
                async with self._using_state:
                    self._report("running")
                    await self._state.sync()
                await asyncio.sleep(_REPORT_SECONDS)
        except Exception as error:
            self._state.on_failure(error)

    def _report(self, state: str, **reason: str | None) -> Summary:
        ledger = self._state.ledger
        self._progress.seconds["write"] = self._state.seconds_writing
        with disk_errors():
            summary = self._progress.summary(
                self._opened.session.checkpoint(),
                state=state,
                spent=replace(ledger),
                run_calls=ledger.calls - self._before.calls,
                run_cost=self._run_cost(),
                **reason,
            )
            self._state.db.set_fact("summary", summary)
        if self._hooks.on_progress:
            self._hooks.on_progress(summary)
        return summary

    async def _settle(self) -> int:
        async with self._using_state:
            return await self._state.settle()

    async def _close(self, state: str, reason: str | None) -> Summary:
        await self._using_state.acquire()  # For good, so that no later report says `running`.
        summary = self._report(state, reason=reason)
        await self._state.settle()
        return summary

    async def _forecast_of_rest(self) -> Forecast:
        return await forecast(replace(self._opened, job=replace(self._job, sample=None)))

    def _run_cost(self) -> float:
        ledger = self._state.ledger
        if ledger.price_basis == self._before.price_basis:
            return ledger.cost - self._before.cost
        # The earlier runs were priced again during this one.
        return ledger.cost * (1 - self._before.calls / ledger.calls)

    async def _warn_of_default_budget(self) -> None:
        """Tell a user who is about to go to bed that the job will stop short."""
        budget = self._answerer.budget
        if budget.is_default and self._job.inputs.can_repeat and self._opened.session.checkpoint().is_priced:
            expected = await forecast(self._opened, sample_size=50, seconds=0.3)
            if (cost := expected.cost or 0) + budget.spent(self._state.ledger) > budget.limit:
                about = dollars(cost) + price_note(expected.price_basis)
                log.warning(
                    "The work left should cost about %s, but with no --budget the job stops at %s",
                    about,
                    dollars(budget.limit),
                )

    async def _with_figures(self, error: OverBudget) -> JobStopped:
        rest = self._run_cost() * (self._progress.work_left() or 0)
        if (error.needed or not rest) and self._job.inputs.can_repeat:
            await self._settle()
            rest = (await forecast(self._opened, seconds=5)).cost or 0
        return error.with_figures(self._answerer.budget.tighter(self._state.ledger), rest)


def _joined(document: Document, answerer: Answerer) -> Record:
    return join(document.record, [part for part in document.parts if part], answerer.task.kinds)
