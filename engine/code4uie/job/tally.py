"""Counting a run as it goes, and noticing when it is not worth going on."""

import logging
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter, thread_time
from typing import Any

from code4uie.call.caller import Caller
from code4uie.call.cost import Ledger
from code4uie.job.feed import Document, Load
from code4uie.job.summary import Summary
from code4uie.records import Problem, Record

log = logging.getLogger("code4uie")

_LISTED = 100
_LOGGED = 10
_JUDGED = 40
_HOPELESS = 38


class Tally:
    def __init__(self, share_read: Callable[[], float], limit: int | None) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.waiting_for: str | None = None
        self._share_read = share_read
        self._limit = limit
        self._started, self._cpu_started = perf_counter(), thread_time()
        self._problems: Counter[str] = Counter()
        self._done = self._sentences = self._lost = self.replaced = self.absent = self.pruned = 0
        self._passes = -1  # The counts are set up before the first.
        self._recent: deque[str | None] = deque(maxlen=_JUDGED)
        self.start_pass()

    def start_pass(self) -> None:
        """A job on a Batch API reads its input once for each round of batches."""
        self.all_read = False
        self._passes += 1
        self._read = self._skipped = self._failed = self._bad = self._items = self._items_ended = 0
        self._done_before_pass = self._done
        self._failures: dict[str, str] = {}
        self._bad_rows: list[str] = []
        self._unanswered = self.stale = 0
        self._unanswered_ids: list[str] = []

    def loaded(self, load: Load) -> None:
        self._read += len(load.documents) + len(load.already_done)
        self._skipped += len(load.already_done)
        self._items += len(load.items)
        self.replaced += len(load.new_meta)
        for document_id in load.unanswered:
            self._note_unanswered(document_id)
        for row in load.bad_rows:
            self._bad += 1
            if self._bad <= _LISTED:
                self._bad_rows.append(str(row))
            if self._bad <= _LOGGED and self._passes == 1:
                log.warning("Skipped %s", row)

    def piece_ended(self, document: Document, result: Record | None, failure: str | None) -> str | None:
        """Says why to stop, if next to nothing works. A document that failed before is no news."""
        self._sentences += 1
        self._items_ended += 1
        if document.failed_before:
            return None
        if result and result.problems and not any(True for _ in result.mentions()):
            lost = [
                p for p in result.problems if p.kind in ("unreadable", "cut-off", "declined", "unknown-class")
            ]
            failure = f"{lost[0].kind}: {lost[0].detail}" if lost else None
        self._recent.append(document.record.id if failure else None)
        self._lost += bool(failure)
        if not failure or len(self._recent) - self._recent.count(None) < _HOPELESS:
            return None
        # One odd document among good ones is no reason to stop.
        if len(set(self._recent)) < _JUDGED // 4 and self._lost < self._sentences / 2:
            return None
        return (
            f"{_HOPELESS} of the last {_JUDGED} calls failed or had unreadable replies, "
            f"so check the model and the schema. The last: {failure}"
        )

    def finished(self, result: Record, unanswered: Problem | None) -> None:
        self._done += 1
        if result.problems:
            self._problems.update(problem.kind for problem in result.problems)
        if unanswered:
            self._note_unanswered(result.id)
            if self._unanswered <= _LOGGED:
                log.warning(
                    "Document %s has a sentence with no answer: %s: %s",
                    result.id,
                    unanswered.kind,
                    unanswered.detail,
                )

    def _note_unanswered(self, document_id: str) -> None:
        self._unanswered += 1
        if self._unanswered <= _LISTED:
            self._unanswered_ids.append(document_id)

    @property
    def done(self) -> int:
        return self._skipped + self._done - self._done_before_pass

    @property
    def bad_rows(self) -> int:
        return self._bad

    def failed(self, document_id: str, reason: str) -> None:
        self._failed += 1
        if self._failed <= _LISTED:
            self._failures[document_id] = reason
        if self._failed <= _LOGGED:
            log.warning("Document %s failed: %s", document_id, reason)

    def share_left(self) -> float | None:
        """The work that is left, as a multiple of what this run has done."""
        if (total := self._total()) is None or not self._items_ended:
            return None
        items_a_document = self._items / (self._read - self._skipped)
        return (self._items - self._items_ended + (total - self._read) * items_a_document) / self._items_ended

    def summary(self, ledger: Ledger, caller: Caller | None, **fields: Any) -> Summary:
        seconds = perf_counter() - self._started
        done = self.done
        left = self.share_left()
        latencies = sorted(caller.latencies) if caller else []
        stages = {**self.seconds, "quota": caller.quota.seconds_waited if caller else 0}
        return Summary(
            done=done,
            resumed=max(0, done - self._done),
            total=self._total(),
            failed=self._failed,
            failures=dict(self._failures),
            unanswered=self._unanswered,
            first_unanswered=tuple(self._unanswered_ids),
            replaced=self.replaced,
            absent=self.absent,
            pruned=self.pruned,
            bad_rows=self._bad,
            first_bad_rows=tuple(self._bad_rows),
            problems=dict(self._problems),
            spent=replace(ledger),
            seconds=seconds,
            sentences=self._sentences,
            eta_seconds=seconds * left if left is not None and caller else None,
            retries=caller.retries if caller else 0,
            concurrency=caller.window.size if caller else 0,
            latency={f"p{at}": latencies[len(latencies) * at // 100] for at in (50, 90, 99) if latencies},
            stage_seconds=stages,
            bottleneck=self._bottleneck(stages, seconds),
            **fields,
        )

    def _total(self) -> int | None:
        if self.all_read:
            return self._read
        if not (share := self._share_read()):
            return self._limit
        return max(self._read, min(round(self._read / share), self._limit or 1 << 62))

    def _bottleneck(self, stages: dict[str, float], seconds: float) -> Any:
        read, retrieve = stages.get("read", 0), stages.get("retrieve", 0)
        if stages["quota"] > seconds / 2:
            return "quota"
        if thread_time() - self._cpu_started > seconds / 2:
            return "engine"
        if read + retrieve > seconds * 2 / 3:
            return "input" if read > retrieve else "retrieval"
        return "model"
