"""`code4uie train`."""

from argparse import ArgumentParser, Namespace

import code4uie
from code4uie.cli import display, flags, progress
from code4uie.student import DEFAULT_MINUTES, Progress, Report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("examples", nargs="+", metavar="EXAMPLES", help="labelled files, or a job's results")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER")
    flags.add_schema(parser)
    parser.add_argument("--base", metavar="ENCODER", help="default: a small one that can read the examples")
    parser.add_argument(
        "--minutes", type=float, metavar="N", help=f"default: {DEFAULT_MINUTES}; a small pool ends sooner"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    flags.add_encoding(parser)


def run(arguments: Namespace) -> int:
    examples = flags.encoded_unless_json(arguments.examples, arguments.encoding) or arguments.examples
    options = {name: getattr(arguments, name) for name in ("schema", "task", "base", "minutes", "seed")}

    def show(now: Progress) -> None:
        read = f"{now.passes:,} sentences read"
        move(now.done, 1, f"{now.done:.0%}  {display.clock(now.seconds)}  {read}  loss {now.loss:.2f}")

    with progress.bar(log_seconds=10) as move:
        report = code4uie.train(examples, arguments.output, on_progress=show, **options)
    _show_scores(report)
    display.say(
        f"Trained {report.settings.base} on {report.examples - report.held_out:,} sentences "
        f"in {display.clock(report.seconds)}. Use it with --model student:{arguments.output}"
    )
    return 0


def _show_scores(report: Report) -> None:
    if not report.by_type:
        display.say("There are too few examples to hold any out, so the student has no scores.")
        return
    rows = []
    for measure, total in report.measures.items():
        scores = {measure: total} | {f"  {name}": score for name, score in report.by_type[measure].items()}
        rows += [
            [name, *(f"{n:.1f}" for n in (score.precision, score.recall, score.f1)), f"{score.gold:,}"]
            for name, score in scores.items()
        ]
    display.table([f"{report.held_out:,} held-out sentences", "precision", "recall", "F1", "gold"], rows)
