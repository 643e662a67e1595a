"""`code4uie extract`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from code4uie.answer.llm.explain import Exchange
from code4uie.cli import display, flags, jobs, progress

_CALLS_WORTH_A_STUDENT = 5_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="results as JSONL; without it, stdout and no resume"
    )
    jobs.add_flags(parser)
    group = parser.add_argument_group("this run")
    group.add_argument("--limit", type=int, metavar="N", help="a pilot on the first N documents")
    group.add_argument(
        "--sample", type=int, metavar="N", help="a pilot on N random documents, and a forecast from it"
    )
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
    learning = parser.add_argument_group("a job that learns")
    learning.add_argument(
        "--student",
        action="store_true",
        help="train a student on the LLM's answers, to answer what it is sure of",
    )
    learning.add_argument(
        "--from-student", dest="first_student", metavar="FOLDER", help="the same, starting from this student"
    )
    learning.add_argument(
        "--agreement", type=float, metavar="F1", help="the least agreement with the LLM alone (default: 95)"
    )
    cluster = parser.add_argument_group("Ray")
    cluster.add_argument(
        "--ray", metavar="ADDRESS", help="run retrieval and the embedded model there, or `local`"
    )
    cluster.add_argument("--worker-cpus", type=float, default=1, metavar="N", help="cores for each worker")
    cluster.add_argument("--worker-gpus", type=float, default=0, metavar="N", help="GPUs for each worker")


def run(arguments: Namespace) -> int:
    arguments.student = arguments.first_student or arguments.student
    documents, output = flags.files(arguments), arguments.output
    options = {name: getattr(arguments, name) for name in ("limit", "sample", "batch_api", "prune")}
    with jobs.extractor(arguments) as extractor:
        if arguments.dry_run:
            expected = extractor.forecast(documents, output, **options)
            if prompt := expected.sample:
                display.write(f"A sample prompt:\n\n{prompt.code.removesuffix(prompt.opening)}")
            display.write(progress.forecast(expected, extractor.limits))
            if arguments.student:
                display.write("That is for the LLM alone. What the student saves shows as the job runs.")
            elif expected.calls > _CALLS_WORTH_A_STUDENT:
                display.write("With --student, a job of this size can save most of its calls.")
            return 0
        if arguments.explain is not None:
            _show_exchanges(extractor.explain(documents, output, arguments.explain))
            return 0
        return jobs.run(extractor, documents, output, cancel_batches=arguments.cancel_batches, **options)


def _show_exchanges(found: Iterable[Exchange]) -> None:
    for exchange in found:
        display.write(f"--- prompt\n{exchange.prompt.code.removesuffix(exchange.prompt.opening)}")
        display.write(f"--- reply{' (cut off)' * exchange.cut_off}\n{exchange.reply}\n")
