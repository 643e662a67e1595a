"""The paper's F1 measures: a prediction counts when its type and offsets are right."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from code4uie.errors import InputError
from code4uie.records import Argument, EventMention, Json, Mention, Record, RelationMention, loose
from code4uie.task import Task

Key = tuple[Any, ...]
HeadFinder = Callable[[str, Mention], int]
"""Gives the offset of a mention's head word in a text."""

_KIND_OF = {"entities": "entities", "relations": "relations", "triggers": "events", "arguments": "events"}
"""The kind of label that each measure scores."""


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


@dataclass(frozen=True, slots=True)
class Evaluation:
    by_type: Mapping[str, Mapping[str, Score]]
    """For each measure (entities, relations, triggers, arguments), the score of each type or role."""
    by_document: Sequence[Score]
    """The overall score of each gold document, in order."""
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
        """The measures pooled. As in the paper, events count by their arguments where those are scored."""
        return sum(self.by_document, Score())

    def to_json(self) -> Json:
        measures = {
            measure: score.to_json() | {"types": {k: v.to_json() for k, v in self.by_type[measure].items()}}
            for measure, score in self.measures.items()
        }
        counts = {"documents": self.documents, "missing": self.missing, "extra": self.extra}
        return self.overall.to_json() | counts | measures


def key(item: Mention | RelationMention | EventMention) -> Key:
    """What must be equal for an entity, a relation or a trigger to count as correct."""
    return loose(item.type or ""), *(
        (mention.start, mention.end, loose(mention.type or "") if isinstance(item, RelationMention) else "")
        for mention in ((item.trigger,) if isinstance(item, EventMention) else item.mentions())
    )


def argument_key(event: EventMention, argument: Argument) -> Key:
    return loose(argument.role), loose(event.type), argument.mention.start, argument.mention.end


def measures_of(task: Task) -> tuple[str, ...]:
    skipped = {"triggers"} if task.events_given else set() if task.with_roles else {"arguments"}
    return tuple(m for m, kind in _KIND_OF.items() if kind in task.kinds and m not in skipped)


def respelled(record: Record, labels: Mapping[str, Mapping[str, str]]) -> Record:
    """The record with each type spelled as a schema's label, given each kind's labels by loose spelling."""

    def respell(item: Any, kind: str = "entities") -> Any:
        item = item if kind == "entities" else item.map(respell)
        return replace(item, type=labels[kind].get(loose(item.type), item.type)) if item.type else item

    lists: Json = {kind: tuple(respell(x, kind) for x in getattr(record, kind)) for kind in record.labelled}
    return replace(record, **lists)


def comparable(result: Record, gold: Record) -> Record:
    """The result without the types of those relation ends for which the gold has none."""
    untyped = {(end.start, end.end) for r in gold.relations or () for end in r.mentions() if not end.type}
    if not (untyped and result.relations):
        return result

    def as_gold(end: Mention) -> Mention:
        return replace(end, type=None) if (end.start, end.end) in untyped else end

    return replace(result, relations=tuple(relation.map(as_gold) for relation in result.relations))


def score(
    results: Iterable[Record],
    gold: Iterable[Record],
    measures: Sequence[str] | None = None,
    head: HeadFinder | None = None,
) -> Evaluation:
    """With `head`, an argument needs only the right head word: the paper's Argument Head F1."""
    found, truth = list(results), list(gold)
    # Results with no list of some kind were not asked for it. Within a kind, the gold decides what counts.
    asked = {kind for record in found or truth for kind in record.labelled}
    measures = [m for m in measures_in(truth) if (m in measures if measures else _KIND_OF[m] in asked)]
    if not measures:
        raise InputError("the gold has no labels of the kind that the results hold")
    counts = {measure: defaultdict[str, Counter[str]](Counter) for measure in measures}
    spellings: dict[str, str] = {}
    pairs = list(paired(found, truth))
    by_document = []
    for result, expected in pairs:
        overall = Score()
        for measure in measures:
            if getattr(expected, _KIND_OF[measure]) is None:
                continue
            right = _labels(expected, measure, head)
            given = _labels(comparable(result, expected), measure, head) if result else {}
            if measure != "triggers" or "arguments" not in measures:
                overall += Score(len(given.keys() & right.keys()), len(given), len(right))
            for match, label in (given | right).items():
                spellings[match[0]] = label if match in right else spellings.get(match[0], label)
                tally = counts[measure][match[0]]
                tally["predicted"] += match in given
                tally["gold"] += match in right
                tally["correct"] += match in given and match in right
        by_document.append(overall)
    by_type = {
        measure: {spellings[label]: Score(**tally) for label, tally in sorted(tallies.items())}
        for measure, tallies in counts.items()
    }
    matched = sum(result is not None for result, _ in pairs)
    return Evaluation(by_type, by_document, missing=len(truth) - matched, extra=len(found) - matched)


def measures_in(records: list[Record]) -> tuple[str, ...]:
    kinds = {kind for record in records for kind in record.labelled}
    has_arguments = any(event.arguments for record in records for event in record.events or ())
    return tuple(m for m, kind in _KIND_OF.items() if kind in kinds and (m != "arguments" or has_arguments))


def paired(results: list[Record], gold: list[Record]) -> Iterator[tuple[Record | None, Record]]:
    """Match by id, and by text where the two files name their documents differently."""
    by_id = {result.id: result for result in results}
    texts = {expected.id: expected.text.rstrip() for expected in gold}
    by_text = defaultdict(list)
    for result in reversed(results):
        if texts.get(result.id) != result.text.rstrip():
            by_text[result.text.rstrip()].append(result)
    gold_texts = set(texts.values())
    for expected in gold:
        text, match = texts[expected.id], by_id.get(expected.id)
        if match and match.text.rstrip() == text:
            yield match, expected
        elif by_text.get(text):
            yield by_text[text].pop(), expected
        elif match and match.text.rstrip() not in gold_texts:
            raise InputError(f"document {expected.id!r} has one text in the results and another in the gold")
        else:
            yield None, expected


def _labels(record: Record, measure: str, head: HeadFinder | None) -> dict[Key, str]:
    if measure != "arguments":
        return {key(item): item.type for item in getattr(record, _KIND_OF[measure]) or ()}
    labels = {}
    for event in record.events or ():
        for argument in event.arguments:
            match = argument_key(event, argument)
            labels[(*match[:2], head(record.text, argument.mention)) if head else match] = argument.role
    return labels
