"""Which occurrence is meant, when a string occurs more than once."""

from bisect import bisect_left
from collections.abc import Container, Iterable, Mapping, Sequence
from heapq import nsmallest
from itertools import accumulate, repeat

from code4uie.split import Span

Pair = tuple[Span, Span]

_BEAM = 8  # How many partial placements are kept after each mention.
_REACH = 4  # How many occurrences are tried on each side of a neighbouring mention.

# What makes a placement unlikely, in rising order.
_INSIDE_ANOTHER = 1
_OUT_OF_ORDER = 3
_SAME_SPAN_AGAIN = 4
_NO_DOUBT: Mapping[Span, float] = {}


def gap(one: Span, other: Span) -> int:
    """The characters between two spans. Overlap is a last resort: `Ada` is rarely her own employer."""
    distance = max(one[0] - other[1], other[0] - one[1])
    return distance if distance >= 0 else 1 << 40


def around(spans: Sequence[Span], anchor: Span) -> Sequence[Span]:
    """The few spans on each side of the anchor, so that no choice scans a long list."""
    at = bisect_left(spans, anchor)
    return spans[max(0, at - _REACH) : at + _REACH]


def in_reading_order(
    options: Sequence[Sequence[Span]], doubts: Sequence[Mapping[Span, float]] = ()
) -> list[Span]:
    """One span from each list: as far as possible in order, distinct, and outside longer mentions.

    `doubts` has, for each list, what else speaks against each of its spans.
    """
    if sum(map(len, options)) == len(options):
        return [spans[0] for spans in options]
    inside = nested({id(spans): spans for spans in options}.values())
    costs: dict[Span, float] = {(-1, -1): 0}
    trail: list[dict[Span, Span]] = []
    for spans, doubt in zip(options, doubts or repeat(_NO_DOUBT), strict=False):
        steps = []
        likeliest = nsmallest(_REACH, spans, key=doubt.__getitem__) if doubt else spans[:_REACH]
        for span in {*likeliest, *(span for last in costs for span in around(spans, last))}:
            cost, last = min((cost + _step(last, span), last) for last, cost in costs.items())
            steps.append((cost + _INSIDE_ANOTHER * (span in inside) + doubt.get(span, 0), span, last))
        steps = sorted(steps)[:_BEAM]
        costs = {span: cost for cost, span, _ in steps}
        trail.append({span: last for _, span, last in steps})
    path = accumulate(reversed(trail[1:]), lambda span, came_from: came_from[span], initial=next(iter(costs)))
    return list(path)[::-1]


def closest_pairs(heads: Sequence[Span], tails: Sequence[Span]) -> list[Pair]:
    """Closest first. A span is paired with itself only if there is no other pair."""
    if len(heads) == len(tails) == 1:
        return [(heads[0], tails[0])]
    pairs = [(head, tail) for head in heads[:100] for tail in around(tails, head)]
    return sorted([pair for pair in pairs if pair[0] != pair[1]] or pairs, key=lambda pair: gap(*pair))


def closest(spans: Sequence[Span], anchor: Span, used: Container[Span] = ()) -> Span:
    if len(spans) == 1:
        return spans[0]
    return min(around(spans, anchor), key=lambda span: (span in used, gap(span, anchor)))


def _step(last: Span, span: Span) -> int:
    if span == last:
        return _SAME_SPAN_AGAIN
    return _OUT_OF_ORDER if span[1] <= last[0] else 0


def nested(options: Iterable[Sequence[Span]]) -> set[Span]:
    """The spans that lie inside a longer one."""
    inside, reach = set(), -1
    for span in sorted({span for spans in options for span in spans}, key=lambda span: (span[0], -span[1])):
        if span[1] <= reach:
            inside.add(span)
        reach = max(reach, span[1])
    return inside
