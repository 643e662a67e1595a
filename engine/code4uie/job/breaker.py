"""Notices when next to nothing works, so that a job stops before it has paid for all of it."""

from collections import deque

from code4uie.job.feed import Document
from code4uie.records import Record

_JUDGED = 40
_TOO_MANY = 38
_WASTED = ("unreadable", "cut-off", "declined", "unknown-class")


class CircuitBreaker:
    def __init__(self) -> None:
        self._recent: deque[str | None] = deque(maxlen=_JUDGED)
        """For each of the latest pieces, its document's id if the piece came to nothing."""
        self._pieces = self._wasted = 0

    def trips(self, document: Document, result: Record | None, failure: str | None) -> str | None:
        """Notes how a piece ended, and says why to stop if it is time to."""
        self._pieces += 1
        if document.failed_before:  # That it fails again is no news.
            return None
        if result and result.problems and not any(True for _ in result.mentions()):
            failure = next((f"{p.kind}: {p.detail}" for p in result.problems if p.kind in _WASTED), None)
        self._recent.append(document.record.id if failure else None)
        self._wasted += bool(failure)
        if not failure or len(self._recent) - self._recent.count(None) < _TOO_MANY:
            return None
        # One odd document among good ones is no reason to stop.
        if len(set(self._recent)) < _JUDGED // 4 and self._wasted < self._pieces / 2:
            return None
        return (
            f"{_TOO_MANY} of the last {_JUDGED} calls failed or had unreadable replies, "
            f"so check the model and the schema. The last: {failure}"
        )
