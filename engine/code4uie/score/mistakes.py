"""A document's errors, sorted by kind."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from code4uie.records import EventMention, Mention, Record, loose
from code4uie.score.keys import HeadFinder, key
from code4uie.score.labels import Label, Labels, labels_of
from code4uie.score.matching import best_pairs, overlap

MistakeKind = Literal["missed", "false", "wrong type", "wrong boundary", "wrong arguments", "wrong value"]
_BLOCK = 64
"""Spans that overlap share a block of this many characters."""


@dataclass(frozen=True, slots=True)
class Mistake:
    """A false label, a missed one, or one of each where they are two readings of the same thing."""

    measure: str
    kind: MistakeKind
    predicted: Label | None
    gold: Label | None

    @property
    def confusion(self) -> tuple[str, str] | None:
        """What the gold has and what the result took it for, for a wrong type or value."""
        if not (self.predicted and self.gold and self.kind in ("wrong type", "wrong value")):
            return None
        ours, theirs = self.predicted, self.gold
        if self.measure == "relations" and _spans(ours) != _spans(theirs):
            return theirs.name, f"{ours.name}, reversed"
        if loose(ours.name) != loose(theirs.name):
            return theirs.name, ours.name
        return theirs.full_name, ours.full_name


def mistakes(
    result: Record | None, gold: Record, measures: Collection[str], head: HeadFinder | None = None
) -> list[Mistake]:
    """Each label that `score` counts as false or missed is in exactly one of them."""
    both = labels_of(result, gold, measures, head)
    return [mistake for measure, sides in both.items() for mistake in sorted_out(measure, *sides)]


def kinds_of_mistake(measure: str) -> tuple[MistakeKind, ...]:
    return "missed", "false", *(kind for kind, _, _ in _rules(measure))


def sorted_out(measure: str, given: Labels, right: Labels) -> Iterator[Mistake]:
    false = [label for label in given.values() if label.key not in right]
    missed = [label for label in right.values() if label.key not in given]
    for kind, features, likeness in _rules(measure) if false and missed else ():
        pairs = best_pairs(false, missed, features, likeness)
        yield from (Mistake(measure, kind, false[here], missed[there]) for here, there in pairs.items())
        taken = set(pairs.values())
        false = [label for here, label in enumerate(false) if here not in pairs]
        missed = [label for there, label in enumerate(missed) if there not in taken]
    yield from (Mistake(measure, "false", label, None) for label in false)
    yield from (Mistake(measure, "missed", None, label) for label in missed)


Rule = tuple[MistakeKind, Callable[[Label], Iterable[Hashable]], Callable[[Label, Label], float]]
"""A kind of error, what its two labels must share, and how well they fit it."""


def _rules(measure: str) -> list[Rule]:
    if measure == "attributes":
        return [("wrong value", lambda label: [label.key[:2]], lambda _, __: 1)]
    rules: list[Rule] = [("wrong type", _place, _retyped), ("wrong boundary", _blocks, _resized)]
    return [("wrong arguments", _same_event, _shared_spans), *rules] if measure == "events" else rules


def _anchors(label: Label) -> tuple[Mention, ...]:
    """An event is where its trigger is."""
    trigger = label.item.trigger if isinstance(label.item, EventMention) else None
    return (trigger,) if trigger else label.mentions


def _spans(label: Label) -> list[tuple[int, int]]:
    return [(mention.start, mention.end) for mention in _anchors(label)]


def _place(label: Label) -> list[Hashable]:
    return [frozenset(_spans(label))] if label.mentions else []


def _retyped(one: Label, other: Label) -> float:
    return 1 + (_spans(one) == _spans(other)) + (loose(one.name) == loose(other.name))


def _blocks(label: Label) -> Iterator[Hashable]:
    for start, end in _spans(label)[:1]:
        yield from ((loose(label.full_name), block) for block in range(start // _BLOCK, end // _BLOCK + 1))


def _resized(one: Label, other: Label) -> float:
    ours, theirs = _anchors(one), _anchors(other)
    return min(map(overlap, ours, theirs, strict=True)) if len(ours) == len(theirs) else 0


def _same_event(label: Label) -> list[Hashable]:
    assert isinstance(label.item, EventMention)
    return [(key(label.item), span) for span in _spans(label)]


def _shared_spans(one: Label, other: Label) -> float:
    return len({(m.start, m.end) for m in one.mentions} & {(m.start, m.end) for m in other.mentions})
