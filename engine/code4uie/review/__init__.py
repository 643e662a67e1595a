"""Which results are most worth a person's time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest

from code4uie.errors import InputError
from code4uie.records import Record
from code4uie.review.doubts import Doubt, doubts_in

__all__ = ["Ranked", "ranked"]

BLOCK_CHARACTERS = 1_000_000
"""A result is judged against about this much of the text around it, which bounds the memory."""
_OVERHEAD = 20
"""What a document counts for besides its text, so that empty ones fill a block too."""
_MOST_REASONS = 4


@dataclass(frozen=True, slots=True)
class Ranked:
    record: Record
    priority: float
    """It grows with the errors that a person is likely to find, and is 0 once a person has settled it."""
    reasons: tuple[str, ...]
    """A few words each, the weightiest first. They quote the document, so a page must escape them."""


def ranked(records: Iterable[Record], top: int) -> list[Ranked]:
    """The `top` documents with the most likely errors, the most first. `records` is read once."""
    if top < 1:
        raise InputError(f"top must be 1 or more, not {top}")
    judged = (pair for block in _blocks(records) for pair in zip(block, doubts_in(block), strict=True))
    worst = nlargest(top, judged, key=lambda pair: _priority(pair[1]))
    return [Ranked(record, _priority(doubts), _reasons(doubts)) for record, doubts in worst]


def _blocks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """The last one takes in what is left over, which would be too little to judge by."""
    full: list[Record] = []
    filling: list[Record] = []
    size = 0
    for record in records:
        filling.append(record)
        size += len(record.text) + _OVERHEAD
        if size >= BLOCK_CHARACTERS:
            if full:
                yield full
            full, filling, size = filling, [], 0
    if full or filling:
        yield full + filling


def _priority(doubts: list[Doubt]) -> float:
    return sum(doubt.weight for doubt in doubts)


def _reasons(doubts: list[Doubt]) -> tuple[str, ...]:
    weightiest = sorted(doubts, key=lambda doubt: -doubt.weight)
    return tuple(dict.fromkeys(doubt.reason for doubt in weightiest if doubt.reason))[:_MOST_REASONS]
