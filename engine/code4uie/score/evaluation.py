"""Precision, recall and F1 over many documents."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from code4uie.errors import InputError
from code4uie.records import EventMention, Json, Record, loose
from code4uie.score.documents import paired
from code4uie.score.keys import HeadFinder
from code4uie.score.labels import Labels, labels_of
from code4uie.score.measures import KIND_OF, measures_asked, measures_in
from code4uie.score.mistakes import kinds_of_mistake, sorted_out
from code4uie.score.values import clearer_spelling

_CONFUSIONS_KEPT = 20


@dataclass(frozen=True, slots=True)
class Score:
    """Precision, recall and F1 run from 0 to 100."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(self.correct + other.correct, self.predicted + other.predicted, self.gold + other.gold)

    @property
    def precision(self) -> float:
        return 100 * self.correct / (self.predicted or 1)

    @property
    def recall(self) -> float:
        return 100 * self.correct / (self.gold or 1)

    @property
    def f1(self) -> float:
        return 200 * self.correct / (self.predicted + self.gold or 1)

    def to_json(self) -> Json:
        names = ("precision", "recall", "f1", "correct", "predicted", "gold")
        return {name: getattr(self, name) for name in names}


class Confusion(NamedTuple):
    gold: str
    predicted: str
    times: int


@dataclass(frozen=True, slots=True)
class Evaluation:
    by_type: Mapping[str, Mapping[str, Score]]
    """For each measure, the score of each type, role or attribute."""
    by_document: Sequence[Score]
    """The overall score of each gold document, in order."""
    measures_by_document: Mapping[str, Sequence[Score]]
    errors: Mapping[str, Mapping[str, int]]
    """For each measure, how many errors there are of each kind."""
    confusions: Mapping[str, Sequence[Confusion]]
    """For each measure, its commonest wrong types or values."""
    missing: int
    """Gold documents with no result. All their labels count as missed."""
    extra: int
    """Results with no gold document. They are not scored."""

    @property
    def documents(self) -> int:
        return len(self.by_document)

    @property
    def measures(self) -> dict[str, Score]:
        return {measure: sum(scores.values(), Score()) for measure, scores in self.by_type.items()}

    @property
    def overall(self) -> Score:
        """The paper's measures pooled. Events count by their arguments where those are scored."""
        return sum(self.by_document, Score())

    def to_json(self) -> Json:
        fields = self.overall.to_json()
        fields |= {"documents": self.documents, "missing": self.missing, "extra": self.extra}
        for measure, score in self.measures.items():
            fields[measure] = score.to_json() | {
                "types": {name: each.to_json() for name, each in self.by_type[measure].items()},
                "errors": {kind.replace(" ", "_"): count for kind, count in self.errors[measure].items()},
                "confusions": [confusion._asdict() for confusion in self.confusions[measure]],
            }
        return fields


def score(
    results: Iterable[Record],
    gold: Iterable[Record],
    measures: Sequence[str] | None = None,
    head: HeadFinder | None = None,
) -> Evaluation:
    """With `head`, an argument needs only the right head word: the paper's Argument Head F1."""
    found, truth = list(results), list(gold)
    # Within a kind that the results were asked for, the gold decides what counts.
    measures = measures_in(truth, measures or measures_asked(found or truth))
    if not measures:
        raise InputError("the gold has no labels of the kind that the results hold")
    tallies = {measure: Tally(measure) for measure in measures}
    by_document, matched = [], 0
    for result, expected in paired(found, truth):
        both = labels_of(result, expected, measures, head)
        if "attributes" in both:
            _refuse_unclear(*both["attributes"], expected.id)
        for measure, tally in tallies.items():
            tally.add(*both.get(measure, ({}, {})))
        by_document.append(overall_score(both))
        matched += result is not None
    if "attributes" in tallies and not tallies["attributes"].by_type():  # All were null.
        del tallies["attributes"]
    return Evaluation(
        {measure: tally.by_type() for measure, tally in tallies.items()},
        by_document,
        {measure: tally.by_document for measure, tally in tallies.items()},
        {measure: tally.errors for measure, tally in tallies.items()},
        {measure: tally.confusions() for measure, tally in tallies.items()},
        missing=len(truth) - matched,
        extra=len(found) - matched,
    )


def _refuse_unclear(given: Labels, right: Labels, document: str) -> None:
    """A gold value that could be read in two ways would count as a miss, whichever the result holds."""
    values = {(name, owner): value for name, owner, value in given}
    for (name, owner, value), label in right.items():
        if advice := clearer_spelling(value, values.get((name, owner))):
            raise InputError(
                f"{label.full_name} in the gold document {document!r} is unclear. Write it {advice}"
            )


def score_of(given: Labels, right: Labels) -> Score:
    return Score(len(given.keys() & right.keys()), len(given), len(right))


def overall_score(both: Mapping[str, tuple[Labels, Labels]]) -> Score:
    """Where arguments are not scored, an event counts by its trigger, or whole if it has none."""
    pooled = [both[m] for m in both if m in KIND_OF and (m != "triggers" or "arguments" not in both)]
    if "events" in both and "arguments" not in both:
        given, right = both["events"]
        pooled.append(
            (_without_trigger(given), _without_trigger(right)) if "triggers" in both else (given, right)
        )
    return sum((score_of(*sides) for sides in pooled), Score())


def _without_trigger(events: Labels) -> Labels:
    return {k: x for k, x in events.items() if isinstance(x.item, EventMention) and not x.item.trigger}


class Tally:
    """One measure's counts. Names that differ only in case or punctuation are one, spelled as in the gold."""

    def __init__(self, measure: str) -> None:
        self._measure = measure
        self._correct, self._predicted, self._gold = Counter[str](), Counter[str](), Counter[str]()
        self._confusions = Counter[tuple[str, str]]()
        self.errors: dict[str, int] = dict.fromkeys(kinds_of_mistake(measure), 0)
        self.by_document: list[Score] = []

    def add(self, given: Labels, right: Labels) -> None:
        for match, label in given.items():
            self._predicted[right.get(match, label).name] += 1
        for match, label in right.items():
            self._gold[label.name] += 1
            self._correct[label.name] += match in given
        self.by_document.append(score := score_of(given, right))
        if score.correct < max(score.predicted, score.gold):
            for mistake in sorted_out(self._measure, given, right):
                self.errors[mistake.kind] += 1
                if confusion := mistake.confusion:
                    self._confusions[confusion] += 1

    def by_type(self) -> dict[str, Score]:
        spellings = {loose(name): name for name in (*self._predicted, *self._gold)}
        scores = defaultdict[str, Score](Score)
        for name in sorted(self._predicted | self._gold, key=loose):
            counts = self._correct[name], self._predicted[name], self._gold[name]
            scores[spellings[loose(name)]] += Score(*counts)
        return dict(scores)

    def confusions(self) -> list[Confusion]:
        return [Confusion(*names, times) for names, times in self._confusions.most_common(_CONFUSIONS_KEPT)]
