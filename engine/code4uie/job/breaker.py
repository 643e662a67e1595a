"""Notices when next to nothing works, so that a job stops before it has paid for all of it."""

from collections import deque

from code4uie.errors import JobStopped
from code4uie.job.feed import Document
from code4uie.records import Record

_JUDGED = 40
_TOO_MANY = 38
_DOCUMENTS_TO_BLAME_THE_JOB = 10
_MOST_ABANDONED = 3


class CircuitBreaker:
    def __init__(self) -> None:
        self._recent: deque[str | None] = deque(maxlen=_JUDGED)
        """For each of the latest pieces, its document's id if the piece came to nothing."""
        self._answered = self._wasted = self._abandoned_in_a_row = 0

    def note(self, document: Document, result: Record | None) -> None:
        """Abandons one long document that gets no answers, and raises `JobStopped` if it is not just one."""
        if document.failed_before or document.is_abandoned:  # That it fails again is no news.
            return
        why = self._why_wasted(result) if result else document.failure
        self._recent.append(document.record.id if why else None)
        if not why:
            self._answered, self._abandoned_in_a_row = self._answered + 1, 0
            return
        self._wasted += 1
        if len(self._recent) - self._recent.count(None) < _TOO_MANY:
            return
        reason = f"{_TOO_MANY} of the last {_JUDGED} calls failed or had unreadable replies. The last: {why}"
        is_widespread = len(set(self._recent)) >= _DOCUMENTS_TO_BLAME_THE_JOB
        # Refusals are final, so a document that has many still gets its result.
        if not is_widespread and self._wasted > self._answered and not why.startswith("declined"):
            document.failure, document.is_abandoned = reason, True
            self._abandoned_in_a_row += 1
            self._recent.clear()
        if is_widespread or self._abandoned_in_a_row == _MOST_ABANDONED:
            raise JobStopped(f"check the model and the schema, as {reason}")

    def _why_wasted(self, result: Record) -> str | None:
        if not result.problems or any(True for _ in result.mentions()):
            return None
        # Once anything has been answered, a refusal is about its own text.
        kinds = ("unreadable", "cut-off", "unknown-class", *(() if self._answered else ("declined",)))
        return next((f"{p.kind}: {p.detail}" for p in result.problems if p.kind in kinds), None)
