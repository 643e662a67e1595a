"""`code4uie evaluate`."""

from argparse import ArgumentParser, Namespace
from typing import get_args

import code4uie
from code4uie.cli import display, flags
from code4uie.options import TaskName
from code4uie.score import Evaluation, Score


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results")
    parser.add_argument("--gold", required=True, nargs="+", metavar="FILE")
    parser.add_argument("--task", choices=get_args(TaskName), help="default: all that both files hold")
    parser.add_argument("--heads", metavar="MODEL", help="Argument Head F1, by a spaCy model or by `rule`")
    flags.add_encoding(parser)
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> int:
    gold = code4uie.Files(*arguments.gold, encoding=arguments.encoding)
    evaluation = code4uie.evaluate(flags.results(arguments), gold, task=arguments.task, heads=arguments.heads)
    if arguments.json:
        display.as_json(evaluation.to_json())
    else:
        _show_evaluation(evaluation)
    return 0


def _show_evaluation(scores: Evaluation) -> None:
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
    display.table(
        ["", "precision", "recall", "F1", "predicted", "gold"], [*rows, row("overall", scores.overall)]
    )
    display.write(
        f"\n{scores.documents:,} gold documents; {scores.missing:,} have no result and count as missed"
    )
    if scores.extra:
        display.write(f"{scores.extra:,} results have no gold document, and are not scored")
