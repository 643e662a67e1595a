"""`code4uie extract`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from code4uie.answer.llm.explain import Exchange
from code4uie.call.limits.budget import DEFAULT_BUDGET
from code4uie.call.prices import dollars, price_note
from code4uie.cli import display, flags, jobs
from code4uie.job.forecast import Forecast
from code4uie.options import Limits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="results as JSONL; without it, stdout and no resume"
    )
    jobs.add_flags(parser)
    group = parser.add_argument_group("this run")
    group.add_argument("--limit", type=int, metavar="N", help="a pilot on the first N documents")
    group.add_argument(
        "--dry-run", action="store_true", help="a sample prompt, and tokens, cost and time to expect"
    )
    group.add_argument(
        "--explain", metavar="ID", help="show the prompts and replies behind a result, and stop"
    )
    group.add_argument(
        "--batch-api", action="store_true", help="OpenAI's or Anthropic's Batch API, at half price"
    )
    group.add_argument(
        "--cancel-batches", action="store_true", help="cancel open batches, keeping their replies"
    )
    group.add_argument(
        "--prune", action="store_true", help="take out the results whose documents the input no longer has"
    )
    cluster = parser.add_argument_group("Ray")
    cluster.add_argument(
        "--ray", metavar="ADDRESS", help="run retrieval and the embedded model there, or `local`"
    )
    cluster.add_argument("--worker-cpus", type=float, default=1, metavar="N", help="cores for each worker")
    cluster.add_argument("--worker-gpus", type=float, default=0, metavar="N", help="GPUs for each worker")


def run(arguments: Namespace) -> int:
    documents, output = flags.files(arguments), arguments.output
    options = {"limit": arguments.limit, "batch_api": arguments.batch_api, "prune": arguments.prune}
    with jobs.extractor(arguments) as extractor:
        if arguments.dry_run:
            _show_forecast(extractor.forecast(documents, output, **options), extractor.limits)
            return 0
        if arguments.explain is not None:
            _show_exchanges(extractor.explain(documents, output, arguments.explain))
            return 0
        return jobs.run(extractor, documents, output, cancel_batches=arguments.cancel_batches, **options)


def _show_forecast(expected: Forecast, limits: Limits) -> None:
    if expected.sample:
        display.write(f"A sample prompt:\n\n{expected.sample.code.removesuffix(expected.sample.opening)}")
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
    display.write("\n".join(f"{name + ':':15}{figure}" for name, figure in figures.items()))


def _show_exchanges(found: Iterable[Exchange]) -> None:
    for exchange in found:
        display.write(f"--- prompt\n{exchange.prompt.code.removesuffix(exchange.prompt.opening)}")
        display.write(f"--- reply{' (cut off)' * exchange.cut_off}\n{exchange.reply}\n")
