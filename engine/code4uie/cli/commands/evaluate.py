"""`code4uie evaluate`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING, get_args

import code4uie
from code4uie.api.evaluate import compare
from code4uie.call.prices import dollars
from code4uie.cli import display, flags
from code4uie.errors import InputError
from code4uie.options import TaskName
from code4uie.score import Evaluation, Score

if TYPE_CHECKING:
    from code4uie.score.comparison import Change, Comparison, Cost

_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results")
    parser.add_argument("other", nargs="?", help="a second run's results, to compare with the first")
    parser.add_argument("--gold", nargs="+", metavar="FILE", help="two runs need none")
    parser.add_argument("--task", choices=get_args(TaskName), help="default: all that both files hold")
    parser.add_argument("--heads", metavar="MODEL", help="Argument Head F1, by a spaCy model or by `rule`")
    flags.add_encoding(parser)
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> int:
    gold = code4uie.Files(*arguments.gold, encoding=arguments.encoding) if arguments.gold else None
    results, options = flags.results(arguments), {"task": arguments.task, "heads": arguments.heads}
    outcome: Evaluation | Comparison
    if arguments.other:
        other = flags.encoded_unless_json([arguments.other], arguments.encoding) or arguments.other
        outcome = compare(results, other, gold, **options)
    elif gold:
        outcome = code4uie.evaluate(results, gold, **options)
    else:
        raise InputError("give --gold FILE to score the results, or a second results file to compare with")
    if arguments.json:
        display.as_json(outcome.to_json())
    elif isinstance(outcome, Evaluation):
        _show_scores(outcome)
        _show_errors(outcome)
    else:
        _show_comparison(outcome, (arguments.results, arguments.other))
    return 0


def _show_scores(scores: Evaluation) -> None:
    def row(name: str, score: Score) -> list[str]:
        shares = (f"{n:.1f}" for n in (score.precision, score.recall, score.f1))
        return [name, *shares, f"{score.predicted:,}", f"{score.gold:,}"]

    rows = []
    for measure, total in scores.measures.items():
        rows += [row(measure, total), *(row(f"  {name}", s) for name, s in scores.by_type[measure].items())]
    header = ["", "precision", "recall", "F1", "predicted", "gold"]
    display.table(header, [*rows, row("overall", scores.overall)])
    documents = display.amount(scores.documents, "gold document")
    display.write(f"\n{documents}; {scores.missing:,} with no result, counted as missed")
    if scores.extra:
        display.write(f"Not scored: {display.amount(scores.extra, 'result')} with no gold document")


def _show_errors(scores: Evaluation) -> None:
    if not any(any(counts.values()) for counts in scores.errors.values()):
        return
    kinds = list(dict.fromkeys(kind for counts in scores.errors.values() for kind in counts))
    rows = [
        [measure, *(f"{counts[kind]:,}" if kind in counts else "" for kind in kinds)]
        for measure, counts in scores.errors.items()
    ]
    display.write("")
    display.table(["errors", *kinds], rows)
    # A trigger's wrong type is also its event's.
    measures = [m for m in scores.confusions if m != "events" or "triggers" not in scores.confusions]
    confusions = sorted(((c, m) for m in measures for c in scores.confusions[m]), key=lambda x: -x[0].times)
    if confusions:
        display.write("\ncommonest confusions, gold -> predicted")
    for (gold, predicted, times), measure in confusions[:_SHOWN]:
        display.write(f"{times:>7,}  {gold:.60} -> {predicted:.60} ({measure})")


def _show_comparison(runs: Comparison, paths: tuple[str, str]) -> None:
    for name, path, cost in zip("AB", paths, runs.costs, strict=True):
        display.write(f"{name}: {path}, {_cost(cost)}")
    display.write("")
    if runs.evaluations and runs.differences:
        scores = [each.measures | {"overall": each.overall} for each in runs.evaluations]
        rows = [
            [
                name,
                *(f"{each.get(name, Score()).f1:.1f}" for each in scores),
                *(f"{gain:+.1f}", f"{low:+.1f} to {high:+.1f}"),
            ]
            for name, (gain, low, high) in runs.differences.items()
        ]
        display.table(["F1", "A", "B", "B - A", "95% interval"], rows)
        _, low, high = runs.differences["overall"]
        verdict = "B is better" if low > 0 else "A is better" if high < 0 else "neither is clearly better"
        display.write(f"\nOverall, {verdict}, on {runs.evaluations[0].documents:,} gold documents")
        for name, each in zip("AB", runs.evaluations, strict=True):
            if each.missing:
                display.write(f"{each.missing:,} of them have no result in {name}, and count as missed")
    else:
        display.table(["", "agreement (F1)"], [[name, f"{f1:.1f}"] for name, f1 in runs.agreement.items()])
    display.write(f"\n{len(runs.changed):,} of the {runs.shared:,} documents in both runs changed")
    for name, count in zip("AB", runs.unshared, strict=True):
        if count:
            display.write(f"{count:,} are only in {name}")
    _show_changes(runs.changed)


def _cost(cost: Cost | None) -> str:
    if not cost:
        return "cost unknown, as no job lies beside it"
    tokens = f"{cost.input_tokens:,} tokens in and {cost.output_tokens:,} out"
    return f"{dollars(cost.dollars)} for {display.amount(cost.calls, 'call')}, {tokens}"


def _show_changes(changes: Sequence[Change]) -> None:
    for change in changes[:_SHOWN]:
        gain = change.gain
        note = f": {abs(gain):,} {'fewer' if gain > 0 else 'more'} false or missed in B" if gain else ""
        display.write(f"  {change.id}{note}")
        for name, labels in (("A", change.only_a), ("B", change.only_b)):
            if labels:
                display.write(f"    only {name}: {shorten('; '.join(labels), 100, placeholder=' ...')}")
    if changes[_SHOWN:]:
        display.write(f"  and {len(changes) - _SHOWN:,} more, which --json lists")
