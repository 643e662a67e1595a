"""Pace calls evenly under the user's ceilings, the limits that headers state, and those that 429s reveal."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import NamedTuple

from asyncio_throttle.throttler import Throttler

from code4uie.call.limits.inferred_rate import InferredRate
from code4uie.call.model import Usage
from code4uie.call.responses import RateLimit

_HEADROOM = 0.985  # For jitter between our clock and the server's.


class CallSize(NamedTuple):
    usage: Usage
    chars: int
    cap: int


Charge = Callable[[CallSize], float]

_CHARGE_BY_UNIT: dict[str, Charge] = {
    "tpm": lambda call: call.usage.input + call.usage.output,
    "input-tokens": lambda call: call.usage.input - call.usage.cache_read,
    "output-tokens": lambda call: call.usage.output,
}
# Servers differ in what a call takes from a plain token limit. The first of these is OpenAI's stated rule.
_TOKEN_RULES: tuple[Charge, ...] = (
    lambda call: max(call.chars / 4, call.cap),
    lambda call: max(call.usage.input, call.cap),
    lambda call: call.usage.input + call.cap,
    _CHARGE_BY_UNIT["tpm"],
)


class Quota:
    def __init__(
        self, rpm: float | None, tpm: float | None, clock: Callable[[], float] = perf_counter
    ) -> None:
        self._clock = clock
        self._rpm_ceiling = self._rpm = rpm or math.inf
        self._requests = _Pace(math.inf, clock(), catch_up=0.05)
        self._throttler = Throttler(rate_limit=1, retry_interval=0.002)
        self._tokens = {"tpm": _Pace(tpm / 60, clock())} if tpm else {}
        self._charges = defaultdict(lambda: _TOKEN_RULES[0], _CHARGE_BY_UNIT)
        self._first_taken: dict[str, float] = {}
        self._inferred = InferredRate(clock)
        self._latest = CallSize(Usage(300, 50), chars=1_000, cap=0)

    async def admit(self, chars: int, cap: int) -> dict[str, float]:
        """Wait for a call's turn, one call at a time. Returns the tokens reserved, for `settle`."""
        reserved: dict[str, float] = {}
        if self._rpm < math.inf or self._tokens or self._inferred.was_refused:
            await self._turn()
            now, like = self._clock(), self._latest
            self._requests.take(1, now)
            expected = CallSize(like.usage._replace(input=like.usage.input * chars // like.chars), chars, cap)
            for unit, pace in self._tokens.items():
                reserved[unit] = max(0, self._charges[unit](expected))
                pace.take(reserved[unit], now)
        self._inferred.note_sent()
        return reserved

    def settle(self, reserved: dict[str, float], usage: Usage, chars: int, cap: int) -> None:
        if not self._tokens:
            return
        call = self._latest = CallSize(usage, chars, cap)
        while self._first_taken:
            # The first call goes alone, so what the limit then lacks shows how this server charges.
            unit, taken = self._first_taken.popitem()
            nearest = min(_TOKEN_RULES, key=lambda charge: abs(charge(call) - taken))
            if abs(nearest(call) - taken) < 0.1 * taken:
                self._charges[unit] = nearest
        for unit, pace in self._tokens.items():
            pace.free_at += (self._charges[unit](call) - reserved.get(unit, 0)) / pace.rate

    def learn(self, rate_limits: Iterable[RateLimit]) -> None:
        for unit, per_minute, taken in rate_limits:
            if unit == "requests":
                self._rpm = min(per_minute, self._rpm_ceiling)
            elif unit in self._tokens:
                self._tokens[unit].rate = per_minute / 60 * _HEADROOM
            else:
                self._tokens[unit] = _Pace(per_minute / 60 * _HEADROOM, self._clock())
                if unit not in _CHARGE_BY_UNIT and taken is not None:
                    self._first_taken[unit] = taken

    def refused(self, sent_at: float, retry_after: float | None) -> None:
        knows_limits = self._rpm < math.inf or bool(self._tokens)
        self._inferred.note_refused(sent_at, retry_after, knows_limits=knows_limits)

    async def _turn(self) -> None:
        paces = (self._requests, *self._tokens.values())
        while (wait := max(self._inferred.paused_until, *(p.free_at for p in paces)) - self._clock()) > 0:
            await asyncio.sleep(min(max(wait, 0.001), 1))  # A refund may bring the turn forward.
        rate = self._requests.rate = min(self._rpm / 60 * _HEADROOM, self._inferred.per_second())
        if rate < math.inf:
            # The pace makes up for a late start. This keeps that from crowding any one second.
            self._throttler.rate_limit = max(1, int(rate))
            self._throttler.period = self._throttler.rate_limit / rate
            await self._throttler.acquire()


class _Pace:
    """Spends an allowance evenly: each take moves the next turn on by the time it is worth."""

    def __init__(self, rate: float, now: float, catch_up: float = 0.02) -> None:
        self.rate = rate
        self.free_at = now
        self._catch_up = catch_up

    def take(self, amount: float, now: float) -> None:
        self.free_at = max(self.free_at, now - self._catch_up) + amount / self.rate
