"""Which results are most worth a person's time."""

from collections.abc import Iterable
from dataclasses import dataclass
from heapq import nlargest

from code4uie.records import Record


@dataclass(frozen=True, slots=True)
class Ranked:
    record: Record
    priority: float
    """About the number of errors that a person would find."""
    reasons: tuple[str, ...]
    """A few words each, the weightiest first. They quote the document, so a page must escape them."""


def ranked(records: Iterable[Record], top: int) -> list[Ranked]:
    """The `top` documents with the most likely errors, the most first. `records` is read once."""
    return nlargest(top, map(_judge, records), key=lambda each: each.priority)


def _judge(record: Record) -> Ranked:
    items = [item for kind in record.labelled for item in getattr(record, kind) if item.source != "person"]
    doubts = [1 - item.confidence for item in items if item.confidence is not None]
    reasons = [problem.kind for problem in record.problems]
    if max(doubts, default=0) > 0.3:
        reasons.append("low confidence")
    priority = sum(doubts) + 0.2 * (len(items) - len(doubts)) + len(record.problems)
    return Ranked(record, priority, tuple(dict.fromkeys(reasons)))
