"""One extractor, used for a sentence or for a corpus, from any thread or task."""

import os
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from code4uie.answer.base import Answerer
from code4uie.answer.llm import Llm
from code4uie.answer.llm.explain import Exchange, exchanges_for
from code4uie.answer.router import Router
from code4uie.api.answerers import Wanted
from code4uie.api.engine import Engine
from code4uie.api.request import Request
from code4uie.api.sweep import Step, sweep
from code4uie.call.endpoint import KeySource
from code4uie.call.ledger import Ledger
from code4uie.call.model import Model
from code4uie.compute.threads import Worker
from code4uie.errors import CallFailed, InputError
from code4uie.job.forecast import Forecast, forecast
from code4uie.job.inputs import DocumentSource, Inputs
from code4uie.job.run import Hooks, run, run_one
from code4uie.job.settings import Job, open_job
from code4uie.job.summary import Summary
from code4uie.options import Limits, Method, TaskName, check_choice
from code4uie.read import rows_from
from code4uie.records import Record
from code4uie.retrieve.index import Examples
from code4uie.schema import SchemaSource
from code4uie.store.database import has_state
from code4uie.store.results import results_in
from code4uie.store.state import check_output

Output = str | os.PathLike[str] | None


class Extractor:
    """Extracts what a schema describes. All its calls share the connections, the quota and the budget.

    With no `model`, a student is trained if there are enough examples. With fewer, the embedded LLM answers.
    With `student`, True or the folder of one to start from, a job trains a student on the LLM's answers.

    `documents` is a path, `Files(...)`, a DataFrame or its column, a SQLite cursor, or any iterable or async
    iterable of texts, mappings or records. With an `output` file, the same call made again resumes.
    """

    def __init__(
        self,
        schema: SchemaSource | None = None,
        *,
        examples: Examples | None = None,
        task: TaskName | None = None,
        model: str | Model | None = None,
        base_url: str | None = None,
        api_key_env: str | None = None,
        api_key: KeySource = None,
        request_fields: Mapping[str, Any] | None = None,
        method: Method | None = None,
        limits: Limits | None = None,
        ray: str | None = None,
        student: bool | str | os.PathLike[str] = False,
        agreement: float | None = None,
    ) -> None:
        check_choice("task", task or "ner", TaskName)
        self.limits = limits or Limits()
        self._answerer = Wanted(
            schema=schema,
            examples=examples,
            task=task,
            base_url=base_url,
            api_key_env=api_key_env,
            api_key=api_key,
            request_fields=request_fields or {},
            method=method or Method(),
            limits=self.limits,
            ray=ray,
            student=student,
            agreement=agreement,
        ).answerer(model)
        self._engine, self._reader = Engine(self._answerer.go_idle), Worker()
        weakref.finalize(self, self._engine.stop)

    @property
    def spent(self) -> Ledger:
        """What all its calls have used."""
        return replace(self._answerer.budget.ledger)

    def extract(self, text: str | Record) -> Record:
        """The result for one text. Raises `CallFailed` if it has none."""
        return self._request().wait(partial(run_one, self._answerer, text, self._reader))

    async def aextract(self, text: str | Record) -> Record:
        # A cancelled call that is paid for comes back in the background, so that its cost is known.
        work = partial(run_one, self._answerer, text, self._reader)
        return await self._request().arun(work, awaits_end=self._answerer.is_free)

    def stream(self, documents: DocumentSource, output: Output = None) -> Iterator[Record]:
        """Each result as it finishes, then those that `output` already held for these documents.

        If any document failed or any row was bad, `CallFailed` is raised after the last result.
        """
        request, earlier = self._request(), set[str]()
        job = self._job(request, documents, output)
        yield from request.results(partial(run, job, _streaming(request, earlier)))
        yield from _after_stream(job, earlier, request.outcome.result())

    async def astream(self, documents: DocumentSource, output: Output = None) -> AsyncGenerator[Record]:
        request, earlier = self._request(), set[str]()
        job = self._job(request, documents, output)
        async with aclosing(request.aresults(partial(run, job, _streaming(request, earlier)))) as results:
            async for result in results:
                yield result
        for result in _after_stream(job, earlier, request.outcome.result()):
            yield result

    def run(self, documents: DocumentSource, output: Output = None, **options: Any) -> Summary:
        """Write the results to `output`. Raises `JobStopped` if the job must be resumed later.

        Options: `limit`, `sample`, `batch_api`, `cancel_batches`, `prune`, `on_result` and `on_progress`.
        """
        request = self._request(options)
        return request.wait(self._running(request, documents, output, **options))

    async def arun(self, documents: DocumentSource, output: Output = None, **options: Any) -> Summary:
        request = self._request(options)
        return await request.arun(self._running(request, documents, output, **options))

    def forecast(self, documents: DocumentSource, output: Output = None, **options: Any) -> Forecast:
        """The tokens, cost, time and disk that `run` would take. It calls no model and needs no key."""

        async def work() -> Forecast:
            async with open_job(job, preview=True) as opened:
                return await forecast(opened)

        request = Request(self._engine)
        job = self._job(request, documents, output, **options)
        return request.wait(work)

    def explain(self, documents: DocumentSource, output: Output, document_id: str) -> list[Exchange]:
        """The prompts and replies behind one of a job's results."""

        def find() -> Record | None:
            rows = (row.content for row in job.inputs.rows())
            return next((row for row in rows if isinstance(row, Record) and row.id == document_id), None)

        async def work() -> list[Exchange]:
            if not (document := await Worker().run(find)):
                raise InputError(f"the input has no document with the id {document_id!r}")
            async with open_job(job, preview=True, retry=False) as opened:
                llm = _llm_in(opened.answerer, "explain")
                pieces = [piece for _, piece in llm.splitter.pieces(document, llm.splitter.bare(document))]
                return await exchanges_for(llm, opened.state.replies, pieces)

        request = Request(self._engine)
        job = self._job(request, documents, output)
        if not (job.output and has_state(job.output)):
            raise InputError("explaining a result needs the output file of a job that has run")
        if not (exchanges := request.wait(work)):
            raise InputError(f"the job holds no reply for document {document_id!r} with these settings")
        return exchanges

    def sweep(self, documents: DocumentSource, *, calls: int = 400) -> list[Step]:
        """Measure the job at several widths, with this many calls in all."""
        request, llm = self._request(), _llm_in(self._answerer, "measure")
        return request.wait(partial(sweep, llm, self._job(request, documents, None).inputs, calls))

    def close(self) -> None:
        """End any calls that are under way, and give back connections and the embedded model's memory."""
        self._engine.stop()
        self._answerer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, options: Mapping[str, Any] | None = None) -> Request:
        """For work that calls the model."""
        batch_api = bool(options and (options.get("batch_api") or options.get("cancel_batches")))
        self._answerer.check(batch_api=batch_api)
        return Request(self._engine)

    def _job(self, request: Request, documents: DocumentSource, output: Output, **options: Any) -> Job:
        path = Path(output).resolve() if output else None
        if path:
            check_output(path)
        inputs = Inputs(documents, events_given=self._answerer.task.events_given, output=path, caller=request)
        return Job(answerer=self._answerer, inputs=inputs, output=path, **options)

    def _running(
        self,
        request: Request,
        documents: DocumentSource,
        output: Output,
        *,
        on_result: Callable[[Record], object] | None = None,
        on_progress: Callable[[Summary], object] | None = None,
        **options: Any,
    ) -> Callable[[], Awaitable[Summary]]:
        job = self._job(request, documents, output, **options)
        if (job.batch_api or job.cancel_batches) and not (output and job.inputs.can_repeat):
            raise InputError("the Batch API needs an output file, and input that can be read more than once")
        hooks = Hooks(
            on_result=request.callback(on_result),
            on_progress=request.callback(on_progress),
            backlog=request.backlog,
        )
        return partial(run, job, hooks)


def _llm_in(answerer: Answerer, action: str) -> Llm:
    if isinstance(answerer, Router):
        return answerer.llm
    if not isinstance(answerer, Llm):
        raise InputError(f"a student makes no calls, so there are none to {action}. Give --model an LLM")
    return answerer


def _streaming(request: Request, earlier: set[str]) -> Hooks:
    return Hooks(on_result=request.post, on_already_done=earlier.update, backlog=request.backlog)


def _after_stream(job: Job, earlier: set[str], summary: Summary) -> Iterator[Record]:
    if job.output and earlier:
        rows = rows_from(fields for fields in results_in(job.output) if fields["id"] in earlier)
        yield from (row for row in rows if isinstance(row, Record))
    if faults := [
        *(f"document {id_}: {why}" for id_, why in summary.failures.items()),
        *summary.first_bad_rows,
    ]:
        raise CallFailed(f"{summary.failed + summary.bad_rows:,} with no result. The first is {faults[0]}")
