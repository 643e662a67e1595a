"""What the terminal shows. Results go to stdout, and everything about them to stderr."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

import orjson

from code4uie.call.limits.budget import DEFAULT_BUDGET
from code4uie.call.prices import dollars, price_note
from code4uie.options import Limits
from code4uie.records import Record

if TYPE_CHECKING:
    from code4uie.answer.llm.explain import Exchange
    from code4uie.api.sweep import Step
    from code4uie.job.forecast import Forecast
    from code4uie.job.summary import Summary
    from code4uie.score import Evaluation, Score

_LOG_SECONDS = 30


def say(*lines: str) -> None:
    _write("\n".join(lines), to_stderr=True)


def as_json(value: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def log_to_stderr() -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    log = logging.getLogger("code4uie")
    log.handlers, log.propagate = [Handler()], False
    log.setLevel(logging.INFO)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


@contextmanager
def progress() -> Iterator[Callable[[Summary], None]]:
    """A bar on a terminal, and a line now and then in a log. Either way it ends with the run's summary."""
    last: Summary | None = None
    logged_at = monotonic()
    bar = None

    def show(summary: Summary) -> None:
        nonlocal last, logged_at
        last = summary
        if bar:
            bar.update(
                task,
                completed=summary.done + summary.failed,
                total=summary.total,
                description=_pulse(summary),
            )
        elif monotonic() - logged_at > _LOG_SECONDS:
            logged_at = monotonic()
            say(_pulse(summary))

    with ExitStack() as stack:
        stack.callback(lambda: say(*_report(last)) if last else None)
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(16), TextColumn("{task.description}", markup=False)
            bar = stack.enter_context(
                Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            task = bar.add_task("starting", total=None)
        yield show


def status(summary: Summary) -> None:
    _write(summary.state + (f": {summary.reason}" if summary.reason else ""))
    if summary.state == "running":
        _write(_pulse(summary))
    _write("\n".join(_report(summary)))
    for document_id, reason in summary.failures.items():
        _write(f"failed {document_id}: {reason}")
    for document_id in summary.first_unanswered:
        _write(f"unanswered in part: {document_id}")
    for row in summary.first_bad_rows:
        _write(f"bad row {row}")


def record(result: Record) -> None:
    lines = [f"{result.id}: {result.text}"]
    lines += [f"  {e.type:13} {e.text} [{e.start}:{e.end}]" for e in result.entities or ()]
    lines += [f"  {r.type:13} {r.head.text} -> {r.tail.text}" for r in result.relations or ()]
    for event in result.events or ():
        details = [f"{argument.role}: {argument.mention.text}" for argument in event.arguments]
        details += [name for name, value in (event.attributes or {}).items() if value is True]
        lines.append(f"  {event.type:13} {event.trigger.text} ({', '.join(details)})")
    lines += [f"  {'problem':13} {problem.kind}: {problem.detail}" for problem in result.problems]
    _write("\n".join(lines) + "\n")


def evaluation(scores: Evaluation) -> None:
    def row(name: str, score: Score) -> list[str]:
        return [
            name,
            *(f"{n:.1f}" for n in (score.precision, score.recall, score.f1)),
            f"{score.predicted:,}",
            f"{score.gold:,}",
        ]

    rows = []
    for measure, total in scores.measures.items():
        rows += [
            row(measure, total),
            *(row(f"  {name}", score) for name, score in scores.by_type[measure].items()),
        ]
    _table(["", "precision", "recall", "F1", "predicted", "gold"], [*rows, row("overall", scores.overall)])
    _write(f"\n{scores.documents:,} gold documents; {scores.missing:,} have no result and count as missed")
    if scores.extra:
        _write(f"{scores.extra:,} results have no gold document, and are not scored")


def forecast(expected: Forecast, limits: Limits) -> None:
    if expected.sample:
        _write(f"A sample prompt:\n\n{expected.sample.code.removesuffix(expected.sample.opening)}")
    cost = "free (--price gives a price)"
    if expected.cost is not None:
        cost = dollars(expected.cost) + price_note(expected.price_basis)
    if expected.budget_needed > (budget := DEFAULT_BUDGET if limits.budget is None else limits.budget):
        needed = dollars(expected.budget_needed)
        cost += f", but the job stops at {dollars(budget)}: it needs a --budget of about {needed}"
    figures = {
        "documents": f"{expected.documents:,}"
        + f", and {expected.bad_rows:,} bad rows" * bool(expected.bad_rows),
        "calls": f"{expected.calls:,}",
        "input tokens": f"{expected.input_tokens:,}",
        "output tokens": f"{expected.output_tokens:,}",
        "cost": cost,
        "time": f"{_clock(expected.seconds)} {expected.time_basis}",
        "disk": f"{expected.disk_bytes / 1e6:,.1f} MB",
    }
    _write("\n".join(f"{name + ':':15}{figure}" for name, figure in figures.items()))


def exchanges(found: Iterable[Exchange]) -> None:
    for exchange in found:
        _write(f"--- prompt\n{exchange.prompt.code.removesuffix(exchange.prompt.opening)}")
        _write(f"--- reply{' (cut off)' * exchange.cut_off}\n{exchange.reply}\n")


def sweep(steps: Sequence[Step], best: Step) -> None:
    rows = [
        [
            *(f"{count:,}" for count in (step.concurrency, step.calls, step.failed)),
            f"{step.documents_a_second:,.2f}",
            f"{step.tokens_a_second:,.0f}",
            *(f"{step.latency.get(percentile, 0):.3f}" for percentile in ("p50", "p90", "p99")),
            "-" if step.cost_a_thousand_documents is None else dollars(step.cost_a_thousand_documents),
            step.bottleneck,
        ]
        for step in steps
    ]
    _table(
        [
            "in flight",
            "calls",
            "failed",
            "docs/s",
            "tokens/s",
            "p50 s",
            "p90 s",
            "p99 s",
            "$/1,000 docs",
            "bottleneck",
        ],
        rows,
    )
    stages = {**best.stage_seconds, "model (p50)": best.latency.get("p50", 0) * best.calls}
    _write(
        "\nms a call: "
        + ", ".join(f"{stage} {1000 * s / (best.calls or 1):.2f}" for stage, s in stages.items())
    )
    more = " (the widest that was tried: more --calls would try wider)" * (best is steps[-1])
    _write(f"Use --concurrency {best.concurrency}{more}")


def _pulse(summary: Summary) -> str:
    spent = summary.spent
    parts = [
        f"{summary.done:,}" + (f"/{summary.total:,}" if summary.total else ""),
        summary.reason or f"{summary.documents_a_second:,.2f}/s",
        f"ETA {'?' if summary.eta_seconds is None else _clock(summary.eta_seconds)}",
        f"{spent.input_tokens + spent.output_tokens:,} tokens",
        *[dollars(spent.cost)] * summary.is_priced,
        f"{summary.failed:,} failed",
    ]
    return "  ".join(parts)


def _report(summary: Summary) -> list[str]:
    spent = summary.spent
    money = f", cost {dollars(spent.cost)}{price_note(spent.price_basis)}" * summary.is_priced
    if spent.unconfirmed:
        money += f", and {dollars(spent.unconfirmed)} unconfirmed, for replies that never came"
    lines = [
        f"{summary.done:,} done{f' ({summary.resumed:,} by earlier runs)' * bool(summary.resumed)}, "
        f"{summary.failed:,} failed, {summary.bad_rows:,} bad rows in {_clock(summary.seconds)}; "
        f"{summary.documents_a_second:,.2f} documents a second; bottleneck: {summary.bottleneck}",
        f"{spent.calls:,} call{'s' * (spent.calls != 1)}, {spent.input_tokens:,} tokens in "
        f"({spent.cached_tokens:,} cached), {spent.output_tokens:,} out{money}",
    ]
    if summary.run_calls < spent.calls:
        lines.append(
            f"this run: {summary.run_calls:,} calls"
            + f", cost {dollars(summary.run_cost)}" * summary.is_priced
        )
    results = {
        "with a sentence that was declined or had no readable reply": summary.unanswered,
        "replaced": summary.replaced,
        "no longer in the input (--prune takes them out)": summary.absent,
        "pruned, to displaced.jsonl in the job's folder": summary.pruned,
    }
    counts = {
        "results": {name: count for name, count in results.items() if count},
        "problems": summary.problems,
    }
    return lines + [f"{title}: {counted(found)}" for title, found in counts.items() if found]


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *rest in (header, *rows):
        _write("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=False)]))


def _write(text: str, *, to_stderr: bool = False) -> None:
    # Documents and servers' messages pass through here, and must not be able to drive the terminal.
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda char: repr(char[0])[1:-1], text)
    print(shown, file=sys.stderr if to_stderr else sys.stdout, flush=True)
