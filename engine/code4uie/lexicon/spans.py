"""Which words fill a slot, going by the examples: known phrases, and the habits at a mention's edges."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from code4uie.lexicon.tally import Observation, Tally
from code4uie.lexicon.words import Run, Words, longest_apart, shape

Slot = Hashable
"""Entities, triggers, or one role's arguments."""
Labels = Mapping[Run, str]
"""Each run's class, by name, or the empty string where it has none."""

LIKELY = 0.45
"""The chance at which a mention or a relation is kept. These numbers were tuned on dev splits."""
_LONGEST_PHRASE = 8
_MODEL_IS_RIGHT = 0.7
"""About a word that the examples lack."""
_MODELS_VOTE = 0.5
"""On a mention's class, beside 1 for each example of the phrase, and up to 1 for each of its words."""
_RARELY_AT_THE_EDGE = 0.35
_OFTEN_NESTED = 0.1


class Belief(NamedTuple):
    label: str
    chance: float


class Phrases:
    """Every phrase that was ever labelled, whatever its case."""

    def __init__(self, labelled: Iterable[tuple[Words, Mapping[Slot, Labels]]]) -> None:
        self._slots: dict[str, set[Slot]] = {}
        seen: Counter[Slot] = Counter()
        nested: Counter[Slot] = Counter()
        for words, slots in labelled:
            for slot, labels in slots.items():
                seen[slot] += len(labels)
                nested[slot] += len(labels) - len(longest_apart(labels))
                for run in (run for run in labels if len(run) <= _LONGEST_PHRASE):
                    for last in run:  # With its beginnings known, a search can stop early.
                        self._slots.setdefault(words.phrase(Run(run.start, last + 1)).lower(), set())
                    self._slots[words.phrase(run).lower()].add(slot)
        self._nesting = {slot for slot in seen if nested[slot] > _OFTEN_NESTED * seen[slot]}

    def find(self, words: Words) -> defaultdict[Slot, list[Run]]:
        found = defaultdict(list)
        for start in range(len(words)):
            for stop in range(start + 1, len(words) + 1):
                if (slots := self._slots.get(words.phrase(Run(start, stop)).lower())) is None:
                    break
                for slot in slots:
                    found[slot].append(Run(start, stop))
        return found

    def compatible(self, slot: Slot, runs: Iterable[Run]) -> list[Run]:
        return list(runs) if slot in self._nesting else longest_apart(runs)


def observe(words: Words, slot: Slot, labels: Labels, known: Iterable[Run]) -> Iterator[Observation]:
    for run in {*known, *labels}:
        yield (slot, "phrase", words.phrase(run)), labels.get(run)
        yield (slot, "lower", words.phrase(run).lower()), labels.get(run)
    inside = {at: label for run, label in labels.items() for at in run}
    for at, word in enumerate(words):
        yield (slot, "word", word), inside.get(at)
    for run in labels:
        # Each word that has a word of the mention on its right, and then on its left.
        for side, step in (("left", -1), ("right", 1)):
            for at in (at + step for at in run if 0 <= at + step < len(words)):
                yield (slot, side, words[at]), at in run or None
                yield (slot, side, "shape", shape(words[at])), at in run or None


class Judge:
    """Weighs the runs of one text against the tally."""

    def __init__(self, words: Words, tally: Tally, phrases: Phrases) -> None:
        self.words, self.tally, self._phrases = words, tally, phrases
        self._known = phrases.find(words)

    def beliefs(self, slot: Slot, named: Labels, least: float = LIKELY) -> dict[Run, Belief]:
        """The likely runs, of those that the model named and those that the examples have."""
        beliefs = {run: self._belief(slot, run, None) for run in self._known[slot]}
        for whole, label in named.items():
            run = whole if whole in beliefs and beliefs[whole].chance else self._trimmed(slot, whole)
            beliefs[run] = self._belief(slot, run, label)
        likely = [run for run, belief in beliefs.items() if belief.chance >= least]
        kept = self._phrases.compatible(slot, likely)
        return {run: beliefs[run] for run in sorted(kept, key=lambda run: (run.start, -run.stop))}

    def _belief(self, slot: Slot, run: Run, named_as: str | None) -> Belief:
        tally, phrase = self.tally, self.words.phrase(run)
        context = (slot, "phrase", phrase)
        if not (tally[context] or phrase.islower()):
            context = (slot, "lower", phrase.lower())
        votes: Counter[Any] = Counter(tally[context])
        prior = 0.0
        if named_as is not None:
            words = [(slot, "word", self.words[at]) for at in run]
            prior = fmean(tally.chance(_MODEL_IS_RIGHT, word) for word in words)
            votes.update({named_as: _MODELS_VOTE})
            for labels in map(tally.__getitem__, words):
                votes.update({label: count / (labels.total() + 1) for label, count in labels.items()})
        del votes[None]
        return Belief(max(votes, key=votes.__getitem__, default=""), tally.chance(prior, context))

    def _trimmed(self, slot: Slot, run: Run) -> Run:
        """Without the words at its edges that labellers leave out, the surest first."""

        def included(side: str, at: int) -> float:
            word = self.words[at]
            return self.tally.chance(0.5, (slot, side, "shape", shape(word)), (slot, side, word), weight=2)

        while len(run) > 1:
            left, right = included("left", run[0]), included("right", run[-1])
            if min(left, right) >= _RARELY_AT_THE_EDGE:
                break
            run = run[1:] if left < right else run[:-1]
        return run
