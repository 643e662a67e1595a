"""Counts of what the labellers did in each context, and the chances that follow from them."""

from collections import Counter
from collections.abc import Hashable, Iterable

Observation = tuple[Hashable, Hashable]
"""A context, and what happened in it. The outcome None is no label."""


class Tally:
    def __init__(self, observations: Iterable[Observation] = ()) -> None:
        self._outcomes: dict[Hashable, Counter[Hashable]] = {}
        self._left_out: Tally | None = None
        for (context, outcome), count in Counter(observations).items():
            self._outcomes.setdefault(context, Counter())[outcome] = count

    def without(self, observations: Iterable[Observation]) -> Tally:
        view = Tally()
        view._outcomes, view._left_out = self._outcomes, Tally(observations)
        return view

    def __getitem__(self, context: Hashable) -> Counter[Hashable]:
        outcomes = self._outcomes.get(context) or Counter()
        return outcomes - self._left_out[context] if self._left_out else outcomes

    def chance(self, prior: float, *contexts: Hashable, weight: float = 1) -> float:
        """Of a label, given contexts from general to particular. Each is the next one's prior."""
        for context in contexts:
            outcomes = self[context]
            prior = (outcomes.total() - outcomes[None] + weight * prior) / (outcomes.total() + weight)
        return prior
