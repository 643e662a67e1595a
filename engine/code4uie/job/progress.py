"""Counting a run as it goes."""

import logging
from collections import Counter
from collections.abc import Callable
from time import perf_counter, thread_time
from typing import Any

from code4uie.answer.base import Activity
from code4uie.job.feed import Chunk
from code4uie.job.summary import Summary
from code4uie.records import Problem, Record

log = logging.getLogger("code4uie")

_LISTED = 100
_LOGGED = 10


class Progress:
    def __init__(self, share_read: Callable[[], float], limit: int | None) -> None:
        self._share_read, self._limit = share_read, limit
        self._began_at, self._cpu_before = perf_counter(), thread_time()
        self.in_run: Counter[str] = Counter()
        self.seconds = {"read": 0.0, "retrieve": 0.0}
        self._problems: Counter[str] = Counter()
        self._logged: set[str] = set()
        self.start_pass()

    def start_pass(self) -> None:
        """A job on a Batch API reads its input once for each round of batches."""
        self.all_read = False
        self.in_pass: Counter[str] = Counter()
        self._listed: dict[str, dict[str, str]] = {"failed": {}, "unanswered": {}, "bad rows": {}}

    def note_chunk(self, chunk: Chunk) -> None:
        skipped = len(chunk.done)
        self.in_pass.update(
            read=len(chunk.documents) + skipped, skipped=skipped, done=skipped, pieces=len(chunk.pieces)
        )
        self.in_run["replaced"] += len(chunk.new_meta)
        for document_id in chunk.unanswered:
            self._list("unanswered", document_id)
        for row in chunk.bad_rows:
            self._list("bad rows", str(row), message=f"Skipped {row}")

    def note_piece(self) -> None:
        self.in_pass["answered"] += 1
        self.in_run["answered"] += 1

    def note_result(self, result: Record, unanswered: Problem | None, *, replaces: bool) -> None:
        self.in_pass["done"] += 1
        self.in_run["done"] += 1
        self.in_run["replaced"] += replaces
        if result.problems:
            self._problems.update(problem.kind for problem in result.problems)
        if unanswered:
            why = f"{unanswered.kind}: {unanswered.detail}"
            self._list(
                "unanswered", result.id, message=f"Document {result.id} has a sentence with no answer ({why})"
            )

    def note_failure(self, document_id: str, reason: str) -> None:
        self._list("failed", document_id, reason, f"Document {document_id} failed: {reason}")

    def work_left(self) -> float | None:
        """As a multiple of what this pass has done."""
        counts = self.in_pass
        if (total := self._total()) is None or not counts["answered"]:
            return None
        pieces_a_document = counts["pieces"] / max(1, counts["read"] - counts["skipped"])
        unread = (total - counts["read"]) * pieces_a_document
        return (counts["pieces"] + unread - counts["answered"]) / counts["answered"]

    def summary(self, activity: Activity, **fields: Any) -> Summary:
        seconds, left, counts = perf_counter() - self._began_at, self.work_left(), self.in_pass
        stages = self.seconds | activity.stage_seconds
        fields = vars(activity) | {"stage_seconds": stages} | fields
        return Summary(
            **fields,
            done=counts["done"],
            resumed=max(0, counts["done"] - self.in_run["done"]),
            total=self._total(),
            failed=counts["failed"],
            failures=dict(self._listed["failed"]),
            unanswered=counts["unanswered"],
            first_unanswered=tuple(self._listed["unanswered"]),
            bad_rows=counts["bad rows"],
            first_bad_rows=tuple(self._listed["bad rows"]),
            replaced=self.in_run["replaced"],
            absent=self.in_run["absent"],
            pruned=self.in_run["pruned"],
            problems=dict(self._problems),
            seconds=seconds,
            sentences=self.in_run["answered"],
            eta_seconds=seconds * left if left is not None and activity.concurrency else None,
            bottleneck=self._bottleneck(stages, seconds),
        )

    def _list(self, kind: str, name: str, reason: str = "", message: str | None = None) -> None:
        self.in_pass[kind] += 1
        if self.in_pass[kind] <= _LISTED:
            self._listed[kind][name] = reason
        if message and self.in_pass[kind] <= _LOGGED and message not in self._logged:
            self._logged.add(message)
            log.warning("%s", message)

    def _total(self) -> int | None:
        read = self.in_pass["read"]
        if self.all_read:
            return read
        if not (share := self._share_read()):
            return self._limit
        return max(read, min(round(read / share), self._limit or 1 << 62))

    def _bottleneck(self, stages: dict[str, float], seconds: float) -> Any:
        if stages.get("quota", 0) > seconds / 2:
            return "quota"
        if thread_time() - self._cpu_before > seconds / 2:
            return "engine"
        if stages["read"] + stages["retrieve"] > seconds * 2 / 3:
            return "input" if stages["read"] > stages["retrieve"] else "retrieval"
        return "model"
