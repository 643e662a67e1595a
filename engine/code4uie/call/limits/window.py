"""How many calls to keep in flight: as many as make the server finish more of them.

The window is tried at a larger size, and keeps it only if throughput (size over latency) rises. So it
stays small before a server with one slot, whose queue would end in time-outs, and grows to fill a wide one.
"""

import asyncio
from collections.abc import Callable
from statistics import fmean
from time import perf_counter

from code4uie.call.limits.semaphore import FairSemaphore
from code4uie.call.requester import Requester

INTERACTIVE_CALLS = 16
"""This many calls for single texts go at once, however full the window is."""
_FEW = 4
_FIRST_CALL_ALONE_SECONDS = 2.0
_WORTHWHILE_GAIN = 1.1
_ROUNDS_BETWEEN_TRIALS = 6
_PACE_HEADROOM = 1.2
_BURST, _QUICK_BURST = 6, 32
"""Calls that may leave together. Before a quick server we are the bottleneck, and groups cost less."""
_NO_QUEUE_SECONDS = 0.05
"""Below this latency no queue does harm, and our own work blurs the measurement."""


class Window(FairSemaphore):
    def __init__(
        self, ceiling: int, timeout: float, *, adaptive: bool, clock: Callable[[], float] = perf_counter
    ) -> None:
        # The first call goes alone: it finds a bad key or the limits, and fills the server's prefix cache.
        super().__init__(1 if adaptive else ceiling)
        self._ceiling, self._longest_latency, self._clock = ceiling, timeout / 3, clock
        self._adaptive = self._is_first_call = adaptive
        self._first_text: Requester | None = None
        self._interactive = 0
        self._gap = self._burst_seconds = self._next_turn = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._growth = 4.0
        self._rounds_to_next_trial = 0
        self._before_trial: tuple[int, float] | None = None
        self._latencies: list[float] = []
        self._start_round(self.size)

    def release(self, requester: Requester) -> None:
        self._interactive -= requester.is_interactive
        super().release(requester)

    def forget_loop(self) -> None:
        self._timer = None

    def observe(self, sent_at: float, latency: float | None, others_in_flight: int) -> None:
        """Note how a call went. A latency of None is a failure that load may have caused."""
        if not self._adaptive or sent_at < self._round_start:
            return
        if self._is_first_call:
            self._end_first_call()
            return
        # Calls that hold a place while they wait for the quota are no reason to grow.
        self._was_full |= bool(self._queues) and others_in_flight >= self.size // 2
        if latency is None:
            self._failures += 1
        else:
            self._latencies.append(latency)
        if len(self._latencies) + self._failures >= max(self.size, _FEW):
            self._start_round(self._next_size())

    def _next_size(self) -> float:
        if self._failures > len(self._latencies):
            self._before_trial, self._rounds_to_next_trial = None, 0
            return self.size / 2
        # Just after a step up, the first calls still meet a short queue. The upper quartile is past them.
        latency = sorted(self._latencies)[len(self._latencies) * 3 // 4]
        throughput = len(self._latencies) / latency
        before, self._before_trial = self._before_trial, None
        if before and latency > _NO_QUEUE_SECONDS and throughput < before[1] * _WORTHWHILE_GAIN:
            self._growth, self._rounds_to_next_trial = 2, _ROUNDS_BETWEEN_TRIALS
            return before[0]
        if latency > self._longest_latency and self.size > _FEW:
            return self.size / 2
        self._rounds_to_next_trial -= 1
        if self._rounds_to_next_trial > 0 or not self._was_full:
            return self.size
        self._before_trial = self.size, throughput
        return self.size * max(1, min(self._growth, self._longest_latency / latency))

    def _end_first_call(self) -> None:
        if self._is_first_call:
            self._is_first_call, self._first_text = False, None
            self._start_round(_FEW)

    def _start_round(self, size: float) -> None:
        self.size = min(max(round(size), 1), self._ceiling)
        if self._latencies:
            latency = fmean(self._latencies)
            self._gap = latency / self.size / _PACE_HEADROOM
            self._burst_seconds = self._gap * (_QUICK_BURST if latency < _NO_QUEUE_SECONDS else _BURST)
        self._round_start, self._latencies, self._failures, self._was_full = self._clock(), [], 0, False
        self._admit()

    def _take(self, requester: Requester) -> bool:
        if self._is_first_call and not self.taken:
            asyncio.get_running_loop().call_later(_FIRST_CALL_ALONE_SECONDS, self._end_first_call)
        if not (requester.is_interactive and self._has_interactive_room(requester)) and not self._is_due():
            return False
        self.taken += 1
        self._interactive += requester.is_interactive
        return True

    def _has_interactive_room(self, requester: Requester) -> bool:
        if self._is_first_call:  # Until the limits are known, that is only for one text.
            self._first_text = self._first_text or requester
        is_allowed = self._first_text in (None, requester) or not self.taken
        return is_allowed and self._interactive < INTERACTIVE_CALLS and self.taken < self._ceiling

    def _is_due(self) -> bool:
        """Calls leave evenly, a little faster than the window can turn over.

        Calls sent in a crowd come back in one, and their places idle while we work through it. And when
        the window grows, a first refusal is back before a flood has left.
        """
        if self.taken >= self.size or self._timer:
            return False
        if self._next_turn > (now := self._clock()):
            self._timer = asyncio.get_running_loop().call_later(
                max(self._next_turn - now, 0.001), self._resume
            )
            return False
        self._next_turn = max(self._next_turn, now - self._burst_seconds) + self._gap
        return True

    def _resume(self) -> None:
        self._timer = None
        self._admit()
