"""The Python API's centre: one extractor, used for a sentence or for a corpus."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from code4uie.blocking import in_daemon_thread, iterate, wait_for
from code4uie.call.model import Model
from code4uie.call.target import Target
from code4uie.cluster import Cluster, RemoteModel, RemoteSearch
from code4uie.errors import CallFailed, InputError
from code4uie.job.inputs import Documents, Inputs
from code4uie.job.plan import Plan
from code4uie.job.preview import Exchange, Forecast, expected_cost, explain, forecast
from code4uie.job.results import results_in
from code4uie.job.run import Hooks, Job, run
from code4uie.job.state import check_output
from code4uie.job.summary import Summary
from code4uie.options import Limits, Method, TaskName, check_choice
from code4uie.read import rows_from
from code4uie.records import Record
from code4uie.retrieve.index import Examples, Search, search_folder
from code4uie.schema import SchemaSource
from code4uie.sweep import Step, sweep

Output = str | os.PathLike[str] | None


class Extractor:
    """Extracts what a schema describes. `extract`, `stream` and `run` have async twins.

    `documents` is a path, `Files(...)`, a DataFrame or its column, or any iterable or async iterable of
    texts, mappings or records. With an `output` file, the same call made again resumes.
    """

    def __init__(
        self,
        schema: SchemaSource | None = None,
        *,
        examples: Examples | None = None,
        task: TaskName | None = None,
        model: str | Model = "local",
        base_url: str | None = None,
        api_key_env: str | None = None,
        request_fields: Mapping[str, Any] | None = None,
        method: Method | None = None,
        limits: Limits | None = None,
        ray: str | None = None,
    ) -> None:
        check_choice("task", task or "ner", TaskName)
        self.limits = limits or Limits()
        self._target = Target(model, base_url, api_key_env, dict(request_fields or {}), self.limits)
        self._plan = Plan(
            schema,
            examples,
            task,
            method or Method(),
            header_is_free=self._target.service == "local",
            model_is_weak=self._target.is_weak,
        )
        self._cluster = Cluster(ray, self.limits) if ray else None
        if self._cluster and self._target.service == "local":
            self._target.in_process = RemoteModel(self._cluster, self._target.name)

    def extract(self, text: str | Record) -> Record:
        """The result for one text. Raises `CallFailed` if it has none."""
        return wait_for(lambda: self.aextract(text))

    def stream(self, documents: Documents, output: Output = None) -> Iterator[Record]:
        """Each result as it finishes, then those that `output` already held for these documents.

        If any document failed or any row was bad, `CallFailed` is raised after the last result.
        """
        return iterate(self.astream(documents, output))

    def run(self, documents: Documents, output: Output = None, **options: Any) -> Summary:
        """Write the results to `output`. The options are those of `arun`."""
        return wait_for(lambda: self.arun(documents, output, **options))

    async def aextract(self, text: str | Record) -> Record:
        return [result async for result in self.astream([text])][0]  # noqa: RUF015

    async def astream(self, documents: Documents, output: Output = None) -> AsyncGenerator[Record]:
        results: asyncio.Queue[Record | None] = asyncio.Queue()
        room = asyncio.Semaphore(256)
        earlier: set[str] = set()

        async def offer(result: Record) -> None:
            await room.acquire()
            results.put_nowait(result)

        job = self._job(documents, output)
        running = asyncio.create_task(self._run(job, Hooks(on_result=offer, on_already_done=earlier.update)))
        running.add_done_callback(lambda _: results.put_nowait(None))
        try:
            while result := await results.get():
                room.release()
                yield result
        finally:
            running.cancel()
            await asyncio.wait([running])
        summary = running.result()
        if job.output and earlier:
            for row in rows_from(fields for fields in results_in(job.output) if fields["id"] in earlier):
                if isinstance(row, Record):
                    yield row
        if faults := [
            *(f"document {id_}: {why}" for id_, why in summary.failures.items()),
            *summary.first_bad_rows,
        ]:
            raise CallFailed(
                f"{summary.failed + summary.bad_rows:,} with no result. The first is {faults[0]}"
            )

    async def arun(
        self,
        documents: Documents,
        output: Output = None,
        *,
        limit: int | None = None,
        batch_api: bool = False,
        cancel_batches: bool = False,
        prune: bool = False,
        on_result: Callable[[Record], object] | None = None,
        on_progress: Callable[[Summary], None] | None = None,
    ) -> Summary:
        """`limit` takes only the first documents. Raises `JobStopped` if the job must be resumed later."""
        job = replace(
            self._job(documents, output, limit, batch_api), cancel_batches=cancel_batches, prune=prune
        )
        if (batch_api or cancel_batches) and not (output and job.inputs.can_repeat):
            raise InputError("the Batch API needs an output file, and input that can be read more than once")
        return await self._run(job, Hooks(on_result=on_result, on_progress=on_progress))

    def forecast(
        self,
        documents: Documents,
        output: Output = None,
        *,
        limit: int | None = None,
        batch_api: bool = False,
    ) -> Forecast:
        """The tokens, cost, time and disk to expect. It calls no model and needs no key."""
        return forecast(self._job(documents, output, limit, batch_api), self._plan.search)

    def explain(self, documents: Documents, output: Output, document_id: str) -> list[Exchange]:
        """The prompts and replies behind one of a job's results."""
        return wait_for(lambda: explain(self._job(documents, output), self._plan.search, document_id))

    def sweep(self, documents: Documents, *, calls: int = 400) -> list[Step]:
        """Measure the job at several widths, with this many calls in all."""
        self._target.check(self.limits, batch_api=False)
        return wait_for(lambda: sweep(self._job(documents, None), calls))

    def close(self) -> None:
        """Free the embedded model's memory."""
        wait_for(self._target.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _job(
        self, documents: Documents, output: Output, limit: int | None = None, batch_api: bool = False
    ) -> Job:
        if limit is not None and limit < 1:
            raise InputError(f"limit must be 1 or more, not {limit}")
        path = Path(output).resolve() if output else None
        if path:
            check_output(path)
        inputs = Inputs(documents, labels=self._plan.task.events_given, output=path)
        return Job(
            plan=self._plan,
            target=self._target,
            limits=self.limits,
            inputs=inputs,
            output=path,
            limit=limit,
            batch_api=batch_api,
        )

    async def _run(self, job: Job, hooks: Hooks) -> Summary:
        self._target.check(self.limits, batch_api=job.batch_api or job.cancel_batches)
        hooks = replace(
            hooks, expected_cost=partial(expected_cost, await in_daemon_thread(lambda: self._search))
        )
        await in_daemon_thread(lambda: self._plan.ground)  # Counting a lexicon would stall the loop.
        # Two searches a worker, so that each has its next one waiting.
        lanes = 2 * self._cluster.workers if self._cluster else 1
        return await run(job, hooks, self._search, lanes)

    @cached_property
    def _search(self) -> Search | None:
        plan = self._plan
        if self._cluster and plan.pool and plan.k and plan.retriever.has_index:
            return RemoteSearch(self._cluster, search_folder(plan.pool, plan.retriever), plan.retriever)
        return plan.search
