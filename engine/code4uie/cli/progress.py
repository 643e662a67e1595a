"""How a job stands, as it runs and when it ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from code4uie.call.prices import dollars, price_note
from code4uie.cli import display
from code4uie.job.summary import Summary

_LOG_SECONDS = 30


@contextmanager
def shown() -> Iterator[Callable[[Summary], None]]:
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
                description=pulse(summary),
            )
        elif monotonic() - logged_at > _LOG_SECONDS:
            logged_at = monotonic()
            display.say(pulse(summary))

    with ExitStack() as stack:
        stack.callback(lambda: display.say(*report(last)) if last else None)
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(16), TextColumn("{task.description}", markup=False)
            bar = stack.enter_context(
                Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            task = bar.add_task("starting", total=None)
        yield show


def pulse(summary: Summary) -> str:
    spent = summary.spent
    parts = [
        f"{summary.done:,}" + (f"/{summary.total:,}" if summary.total else ""),
        summary.reason or f"{summary.documents_a_second:,.2f}/s",
        f"ETA {'?' if summary.eta_seconds is None else display.clock(summary.eta_seconds)}",
        f"{spent.input_tokens + spent.output_tokens:,} tokens",
        *[dollars(spent.cost)] * summary.is_priced,
        f"{summary.failed:,} failed",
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
    return lines + [f"{title}: {display.counted(found)}" for title, found in counts.items() if found]
