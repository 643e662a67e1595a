"""How a job stands, as it runs and when it ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from code4uie.call.limits.budget import DEFAULT_BUDGET
from code4uie.call.prices import dollars, price_note
from code4uie.cli import display
from code4uie.job.forecast import Forecast
from code4uie.job.summary import Summary
from code4uie.options import Limits


@contextmanager
def bar(log_seconds: float) -> Iterator[Callable[[float, float | None, str], None]]:
    """It is moved with what is done, the total and a line of text. A log gets that line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(16), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
            task = shown.add_task("starting", total=None)
            yield lambda done, total, text: shown.update(task, completed=done, total=total, description=text)
        return
    logged_at = monotonic()

    def log(done: float, total: float | None, text: str) -> None:
        nonlocal logged_at
        if monotonic() - logged_at > log_seconds:
            logged_at = monotonic()
            display.say(text)

    yield log


@contextmanager
def shown() -> Iterator[Callable[[Summary], None]]:
    """A job's bar, which ends with the run's summary."""
    last: Summary | None = None

    def show(summary: Summary) -> None:
        nonlocal last
        last = summary
        move(summary.done + summary.failed, summary.total, pulse(summary))

    try:
        with bar(log_seconds=30) as move:
            yield show
    finally:
        if last:
            display.say(*report(last))


def pulse(summary: Summary) -> str:
    spent = summary.spent
    parts = [
        f"{summary.done:,}" + (f"/{summary.total:,}" if summary.total else ""),
        summary.reason or f"{summary.documents_a_second:,.2f}/s",
        f"ETA {'?' if summary.eta_seconds is None else display.clock(summary.eta_seconds)}",
        f"{spent.input_tokens + spent.output_tokens:,} tokens",
        *[dollars(spent.cost)] * summary.is_priced,
        f"{summary.failed:,} failed",
        *([_learning(summary)] if summary.agreement else []),
    ]
    return "  ".join(parts)


def report(summary: Summary) -> list[str]:
    spent = summary.spent
    money = f", cost {dollars(spent.cost)}{price_note(spent.price_basis)}" * summary.is_priced
    if spent.unconfirmed:
        money += f", and {dollars(spent.unconfirmed)} unconfirmed, for replies that never came"
    lines = [
        f"{summary.done:,} done{f' ({summary.resumed:,} by earlier runs)' * bool(summary.resumed)}, "
        f"{summary.failed:,} failed, {summary.bad_rows:,} bad rows in {display.clock(summary.seconds)}; "
        f"{summary.documents_a_second:,.2f} documents a second; bottleneck: {summary.bottleneck}",
        f"{display.amount(spent.calls, 'call')}, {spent.input_tokens:,} tokens in "
        f"({spent.cached_tokens:,} cached), {spent.output_tokens:,} out{money}",
    ]
    if summary.run_calls < spent.calls:
        lines.append(
            f"this run: {display.amount(summary.run_calls, 'call')}"
            + f", cost {dollars(summary.run_cost)}" * summary.is_priced
        )
    if summary.student_share is not None:
        lines.append(
            _learning(summary) + (f"; the student is in {summary.student}" if summary.student else "")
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
    return lines + [f"{title}: {display.counted(found)}" for title, found in counts.items() if found]


def _learning(summary: Summary) -> str:
    parts = [f"student: {summary.student_share:.0%} of the sentences"]
    if summary.agreement:
        parts.append("agreement {:.1f} ({:.1f} to {:.1f})".format(*summary.agreement))
    if summary.saved:
        parts.append(f"saved about {dollars(summary.saved)}")
    return ", ".join(parts)


def forecast(expected: Forecast, limits: Limits) -> str:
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
        "time": f"{display.clock(expected.seconds)} {expected.time_basis}",
        "disk": f"{expected.disk_bytes / 1e6:,.1f} MB",
    }
    return "\n".join(f"{name + ':':15}{figure}" for name, figure in figures.items())
