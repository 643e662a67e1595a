"""Two runs side by side: where they differ, and whether one is better by more than chance."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from code4uie.errors import InputError
from code4uie.records import Json, Record
from code4uie.score.bootstrap import Difference, difference
from code4uie.score.documents import paired
from code4uie.score.evaluation import Evaluation, Score, overall_score, score, score_of
from code4uie.score.keys import HeadFinder
from code4uie.score.labels import Labels, labels_of
from code4uie.score.measures import measures_in


@dataclass(frozen=True, slots=True)
class Cost:
    """What a job has used over all its runs."""

    dollars: float
    calls: int
    input_tokens: int
    output_tokens: int


class Run(NamedTuple):
    results: Sequence[Record]
    measures: Sequence[str]
    """Those that it was asked for."""
    cost: Cost | None
    gold: Sequence[Record] | None
    """In this run's spelling of the types."""


@dataclass(frozen=True, slots=True)
class Change:
    """A document for which the two runs have different labels."""

    id: str
    only_a: tuple[str, ...]
    only_b: tuple[str, ...]
    gain: int | None = None
    """How many fewer labels are false or missed in B than in A, where the gold has this document."""


@dataclass(frozen=True, slots=True)
class Comparison:
    agreement: Mapping[str, float]
    """The F1 of one run against the other, for each measure and `overall`, on the documents in both."""
    shared: int
    unshared: tuple[int, int]
    """Documents that only A has, and that only B has."""
    changed: Sequence[Change]
    """The largest change first."""
    costs: tuple[Cost | None, Cost | None]
    """None for results with no job beside them."""
    evaluations: tuple[Evaluation, Evaluation] | None = None
    differences: Mapping[str, Difference] | None = None
    """B's F1 less A's, for each measure and `overall`. This and `evaluations` need gold."""

    def to_json(self) -> Json:
        fields: Json = {"agreement": self.agreement, "shared": self.shared}
        for at, name in enumerate("ab"):
            cost, scores = self.costs[at], self.evaluations[at].to_json() if self.evaluations else {}
            fields[name] = scores | {"unshared": self.unshared[at], "cost": cost and asdict(cost)}
        if self.differences:
            fields["difference"] = {name: each._asdict() for name, each in self.differences.items()}
        return fields | {"changed": [asdict(change) for change in self.changed]}


def comparison(a: Run, b: Run, head: HeadFinder | None) -> Comparison:
    """The runs are compared on the measures that both were asked for."""
    asked = [measure for measure in a.measures if measure in b.measures]
    if not (measures := measures_in([*a.results, *b.results], asked)):
        raise InputError("the two runs have no kind of label in common, so there is nothing to compare")
    pairs = [(one, other) for other, one in paired(b.results, a.results, ("run B", "run A")) if other]
    if not pairs:
        raise InputError("the two runs have no document in common, by id or by text")
    evaluations, gains = None, {}
    if a.gold is not None and b.gold is not None:
        evaluations = score(a.results, a.gold, asked, head), score(b.results, b.gold, asked, head)
        gains = {
            r.id: gain
            for (r, _), gain in zip(paired(a.results, a.gold), _gains(*evaluations), strict=True)
            if r
        }
    totals, changed = dict.fromkeys((*measures, "overall"), Score()), []
    for one, other in pairs:
        both = labels_of(other, one, measures, head)
        for measure, sides in both.items():
            totals[measure] += score_of(*sides)
        totals["overall"] += overall_score(both)
        if any(ours.keys() != theirs.keys() for ours, theirs in both.values()):
            changed.append(Change(one.id, _only(both, 1), _only(both, 0), gains.get(one.id)))
    changed.sort(key=lambda change: (-abs(change.gain or 0), -len(change.only_a + change.only_b)))
    # Two runs that both found nothing agree.
    agreement = {name: total.f1 if total.predicted or total.gold else 100.0 for name, total in totals.items()}
    return Comparison(
        agreement,
        len(pairs),
        (len(a.results) - len(pairs), len(b.results) - len(pairs)),
        changed,
        (a.cost, b.cost),
        evaluations,
        evaluations and _differences(*evaluations),
    )


def _only(both: Mapping[str, tuple[Labels, Labels]], side: int) -> tuple[str, ...]:
    labels = (x for sides in both.values() for k, x in sides[side].items() if k not in sides[1 - side])
    return tuple(dict.fromkeys(map(str, labels)))


def _gains(a: Evaluation, b: Evaluation) -> list[int]:
    gains = [0] * a.documents
    for sign, evaluation in ((1, a), (-1, b)):
        for scores in evaluation.measures_by_document.values():
            for at, each in enumerate(scores):
                gains[at] += sign * (each.predicted + each.gold - 2 * each.correct)
    return gains


def _differences(a: Evaluation, b: Evaluation) -> dict[str, Difference]:
    nothing = [Score()] * a.documents
    ours, theirs = a.measures_by_document, b.measures_by_document
    measures = {m: difference(ours.get(m, nothing), theirs.get(m, nothing)) for m in {**ours, **theirs}}
    return measures | {"overall": difference(a.by_document, b.by_document)}
