"""`code4uie bench`: the user's own job at several widths, within a bounded number of calls."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from code4uie.answer.llm import Llm
from code4uie.answer.splitter import Splitter
from code4uie.compute.threads import Worker
from code4uie.errors import InputError, needs_extra
from code4uie.job.inputs import Inputs
from code4uie.job.run import Hooks, run
from code4uie.job.settings import Job
from code4uie.records import Record

_WIDTHS = (1, 4, 16, 64, 256, 1024)
_ROUNDS = 4
"""A width is measured over at least this many times its own number of calls."""
_GOOD_ENOUGH = 0.9


@dataclass(frozen=True)
class Step:
    concurrency: int
    calls: int
    failed: int
    documents_a_second: float
    tokens_a_second: float
    latency: Mapping[str, float]
    cost_a_thousand_documents: float | None
    stage_seconds: Mapping[str, float]
    bottleneck: str


def best(steps: Sequence[Step]) -> Step:
    """The narrowest that is nearly the fastest, since more width only adds latency and risk."""
    fastest = max(step.documents_a_second for step in steps)
    return next(step for step in steps if step.documents_a_second >= _GOOD_ENOUGH * fastest)


async def sweep(llm: Llm, inputs: Inputs, calls: int) -> list[Step]:
    wanted = calls // llm.plan.stages
    widths = _widths(
        llm.caller.backend.most_in_flight(min(llm.caller.limits.concurrency, _WIDTHS[-1])), wanted
    )
    sentences, a_document = await Worker().run(_sentences, inputs, llm.splitter, wanted)
    supply = cycle(sentences)

    async def trial(width: int, size: int) -> Step:
        batch = [replace(next(supply), id=str(number)) for number in range(min(size, len(sentences)))]
        job = Job(answerer=llm.at_width(width), inputs=Inputs(batch, events_given=llm.task.events_given))
        summary = await run(job, Hooks())
        spent, documents = summary.spent, summary.done / a_document
        return Step(
            concurrency=width,
            calls=spent.calls,
            failed=summary.failed,
            documents_a_second=documents / summary.seconds,
            tokens_a_second=(spent.input_tokens + spent.output_tokens) / summary.seconds,
            latency=summary.latency,
            cost_a_thousand_documents=1000 * spent.cost / documents
            if summary.is_priced and documents
            else None,
            stage_seconds=summary.stage_seconds,
            bottleneck=summary.bottleneck,
        )

    await trial(1, 1)  # Unmeasured: it loads the model and fills its cache.
    widths = [width for width in widths if width <= len(sentences)]
    steps: list[Step] = []
    for width in widths:
        steps.append(await trial(width, (wanted - 1) * width // sum(widths)))
        if len(steps) > 2 and best(steps) not in steps[-2:]:
            break
    return steps


@contextmanager
def simulator(latency: float, rpm: float | None, tpm: float | None) -> Iterator[str]:
    """The simulator's URL. It has its own process, so that its work is not measured as ours."""
    settings = {"--port": 0, "--latency": latency, "--rpm": rpm and int(rpm), "--tpm": tpm and int(tpm)}
    flags = [f"{flag}={value}" for flag, value in settings.items() if value is not None]
    with subprocess.Popen(
        [sys.executable, "-m", "code4uie.testing", *flags], stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().decode().strip()
        finally:
            process.terminate()


def plot(steps: Sequence[Step], path: Path) -> None:
    with needs_extra("plot", "A plot"):
        from matplotlib.figure import Figure
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    rate, latency = figure.subplots(1, 2, sharex=True)
    widths = [step.concurrency for step in steps]
    rate.plot(widths, [step.documents_a_second for step in steps], marker="o")
    rate.axvline(best(steps).concurrency, linestyle=":", color="grey")
    for percentile in ("p50", "p90", "p99"):
        latency.plot(
            widths, [step.latency.get(percentile, 0) for step in steps], marker="o", label=percentile
        )
    latency.legend()
    for axes, label in ((rate, "documents a second"), (latency, "latency, seconds")):
        axes.set(xscale="log", xlabel="calls in flight", ylabel=label, ylim=(0, None))
        axes.set_xticks(widths, map(str, widths))
    figure.savefig(path)


def _widths(ceiling: int, calls: int) -> list[int]:
    widths = sorted({min(width, ceiling) for width in _WIDTHS})
    while widths and _ROUNDS * sum(widths) >= calls:
        widths.pop()
    if not widths:
        raise InputError("a benchmark needs at least 10 calls")
    return widths


def _sentences(inputs: Inputs, splitter: Splitter, wanted: int) -> tuple[list[Record], float]:
    """The first pieces of the input, and how many a document has."""
    sentences: list[Record] = []
    documents = 0
    for row, *_ in islice(inputs.rows(), 100 * wanted):
        if isinstance(row, Record):
            documents += 1
            sentences += [piece for _, piece in splitter.pieces(row, splitter.bare(row))]
        if len(sentences) >= wanted:
            break
    if not sentences:
        raise InputError("the input has no text to measure with")
    return sentences[:wanted], len(sentences) / documents
