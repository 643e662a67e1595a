"""How many calls to keep in flight: as many as make the server finish more of them.

The window is tried at a larger size, and keeps it only if throughput (size over latency) rises. So it
stays small before a server with one slot, whose queue would end in time-outs, and grows to fill a wide one.
"""

import asyncio
from collections import deque
from time import perf_counter

_FEW = 4
_FIRST_CALL_ALONE_SECONDS = 2.0
_WORTHWHILE_GAIN = 1.1
_ROUNDS_BETWEEN_TRIALS = 6
_RAMP_STEPS = 32
_NO_QUEUE_SECONDS = 0.05
"""Below this latency no queue does harm, and our own work blurs the measurement."""


class Window:
    def __init__(self, ceiling: int, timeout: float, *, adaptive: bool = True) -> None:
        self.ceiling = ceiling
        # The first call goes alone: it finds a bad key or the limits, and fills the server's prefix cache.
        self.size = 1 if adaptive else ceiling
        self.in_flight = 0
        self._open_places, self._ramp_seconds = self.size, 0.0
        self._adaptive = self._alone = adaptive
        self._longest = timeout / 3
        self._loop = asyncio.get_running_loop()
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._opened = not adaptive
        self._step = 4.0
        self._rest = 0
        self._before_trial: tuple[int, float] | None = None
        self._start_round(self.size)

    async def acquire(self, *, urgent: bool = False) -> None:
        if not self._opened:
            self._opened = True
            self._loop.call_later(_FIRST_CALL_ALONE_SECONDS, self._open)
        if self.in_flight < self._open_places and not self._waiters:
            self.in_flight += 1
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
        self._ramp_seconds = latency / 2
        return self.size * max(1, min(self._step, self._longest / latency))

    def _open(self) -> None:
        if self._alone:
            self._alone = False
            self._start_round(_FEW)

    def _start_round(self, size: float) -> None:
        if size != self.size:
            self.size = min(max(round(size), 1), self.ceiling)
        self._round_start = perf_counter()
        self._latencies: list[float] = []
        self._failures = 0
        self._was_full = False
        self._ramp()

    def _ramp(self) -> None:
        """New places open a few at a time, so that a first refusal is back before a flood has left."""
        self._open_places = min(self.size, self._open_places + max(_FEW, self.size // _RAMP_STEPS))
        self._admit()
        if self._open_places < self.size:
            self._loop.call_later(self._ramp_seconds / _RAMP_STEPS, self._ramp)

    def _admit(self) -> None:
        while self._waiters and self.in_flight < self._open_places:
            if not (waiter := self._waiters.popleft()).done():
                self.in_flight += 1
                waiter.set_result(None)
