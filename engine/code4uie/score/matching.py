"""Pairing the items of two lists, each with the one most like it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from code4uie.records import Mention

_MOST_CANDIDATES = 64
"""For each feature, so that one which a whole book shares does not make the work quadratic."""


def best_pairs[T](
    left: Sequence[T],
    right: Sequence[T],
    features: Callable[[T], Iterable[Hashable]],
    likeness: Callable[[T, T], float] = lambda _, __: 1,
) -> dict[int, int]:
    """From left positions to right ones. A pair shares a feature, and has a likeness above 0."""
    if not (left and right):
        return {}
    having = defaultdict(list)
    for there, item in enumerate(right):
        for feature in features(item):
            having[feature].append(there)
    candidates = sorted(
        (-likeness(item, right[there]), here, there)
        for here, item in enumerate(left)
        for there in {there for each in features(item) for there in having[each][:_MOST_CANDIDATES]}
    )
    pairs: dict[int, int] = {}
    taken = set()
    for unlikeness, here, there in candidates:
        if unlikeness < 0 and here not in pairs and there not in taken:
            pairs[here] = there
            taken.add(there)
    return pairs


def overlap(one: Mention, other: Mention) -> float:
    """The share of their characters that two spans have in common."""
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared / (max(one.end, other.end) - min(one.start, other.start)) if shared > 0 else 0
