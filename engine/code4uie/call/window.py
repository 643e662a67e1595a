"""How many calls to keep in flight: as many as make the server finish more of them.

The window is tried at a larger size, and keeps it only if throughput (size over latency) rises. So it
stays small before a server with one slot, whose queue would end in time-outs, and grows to fill a wide one.
"""

import asyncio
from collections import deque
from statistics import fmean
from time import perf_counter

_FEW = 4
_FIRST_CALL_ALONE_SECONDS = 2.0
_WORTHWHILE_GAIN = 1.1
_ROUNDS_BETWEEN_TRIALS = 6
_PACE_HEADROOM = 1.2
_BURST = 16
_NO_QUEUE_SECONDS = 0.05
"""Below this latency no queue does harm, and our own work blurs the measurement."""


class Window:
    def __init__(self, ceiling: int, timeout: float, *, adaptive: bool = True) -> None:
        self.ceiling = ceiling
        # The first call goes alone: it finds a bad key or the limits, and fills the server's prefix cache.
        self.size = 1 if adaptive else ceiling
        self.in_flight = 0
        self._gap = self._next_turn = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._adaptive = self._alone = adaptive
        self._longest = timeout / 3
        self._loop = asyncio.get_running_loop()
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._opened = not adaptive
        self._step = 4.0
        self._rest = 0
        self._before_trial: tuple[int, float] | None = None
        self._latencies: list[float] = []
        self._start_round(self.size)

    async def acquire(self, *, urgent: bool = False) -> None:
        if not self._opened:
            self._opened = True
            self._loop.call_later(_FIRST_CALL_ALONE_SECONDS, self._open)
        if not self._waiters and self._take_place():
            return
        waiter = self._loop.create_future()
        (self._waiters.appendleft if urgent else self._waiters.append)(waiter)
        await waiter

    def release(self) -> None:
        self.in_flight -= 1
        self._admit()

    def observe(self, sent_at: float, latency: float | None, others_sent: int) -> None:
        """Note how a call went. A latency of None is a failure that load may have caused."""
        if not self._adaptive or sent_at < self._round_start:
            return
        if self._alone:
            self._open()
            return
        # Calls that hold a place while they wait for the quota are no reason to grow.
        self._was_full |= bool(self._waiters) and others_sent >= self.size // 2
        if latency is None:
            self._failures += 1
        else:
            self._latencies.append(latency)
        if len(self._latencies) + self._failures >= max(self.size, _FEW):
            self._start_round(self._next_size())

    def _next_size(self) -> float:
        if self._failures > len(self._latencies):
            self._before_trial, self._rest = None, 0
            return self.size / 2
        # Just after a step up, the first calls still meet a short queue. The upper quartile is past them.
        latency = sorted(self._latencies)[len(self._latencies) * 3 // 4]
        throughput = len(self._latencies) / latency
        before, self._before_trial = self._before_trial, None
        if before and latency > _NO_QUEUE_SECONDS and throughput < before[1] * _WORTHWHILE_GAIN:
            self._step, self._rest = 2, _ROUNDS_BETWEEN_TRIALS
            return before[0]
        if latency > self._longest and self.size > _FEW:
            return self.size / 2
        self._rest -= 1
        if self._rest > 0 or not self._was_full:
            return self.size
        self._before_trial = self.size, throughput
        return self.size * max(1, min(self._step, self._longest / latency))

    def _open(self) -> None:
        if self._alone:
            self._alone = False
            self._start_round(_FEW)

    def _start_round(self, size: float) -> None:
        if size != self.size:
            self.size = min(max(round(size), 1), self.ceiling)
        if self._latencies:
            self._gap = fmean(self._latencies) / self.size / _PACE_HEADROOM
        self._round_start = perf_counter()
        self._latencies = []
        self._failures = 0
        self._was_full = False
        self._admit()

    def _admit(self) -> None:
        while self._waiters and ((gave_up := self._waiters[0].done()) or self._take_place()):
            waiter = self._waiters.popleft()
            if not gave_up:
                waiter.set_result(None)

    def _take_place(self) -> bool:
        """Calls leave evenly, a little faster than the window can turn over.

        Calls sent in a crowd come back in one, and their places idle while we work through it. And when
        the window grows, a first refusal is back before a flood has left.
        """
        if self.in_flight >= self.size or self._timer:
            return False
        if self._next_turn > (now := perf_counter()):
            self._timer = self._loop.call_later(max(self._next_turn - now, 0.001), self._resume)
            return False
        self._next_turn = max(self._next_turn, now - _BURST * self._gap) + self._gap
        self.in_flight += 1
        return True

    def _resume(self) -> None:
        self._timer = None
        self._admit()
