"""Limits stated by the minute and enforced by the second, as providers do."""

from math import ceil, floor
from typing import NamedTuple


class Reading(NamedTuple):
    limit: int
    remaining: int
    reset: float
    """Seconds until the whole allowance is back."""


class Quota:
    """A leaky bucket that holds one second's allowance. It drains steadily, or on each whole second."""

    def __init__(self) -> None:
        self._limit = 0
        self._stepwise = False
        self._used = 0.0
        self._now = 0.0

    def advance(self, now: float, limit: int, *, stepwise: bool) -> None:
        elapsed = floor(now) - floor(self._now) if stepwise else now - self._now
        self._used = max(0.0, self._used - elapsed * limit / 60)
        self._now, self._limit, self._stepwise = now, limit, stepwise

    def wait(self, cost: int) -> float:
        """Seconds until `cost` fits. One above a second's allowance needs the bucket empty."""
        return self._time_to_drain(min(self._used, self._used + cost - self._limit / 60))

    def charge(self, cost: int) -> None:
        self._used += cost

    def reading(self) -> Reading:
        remaining = max(0, floor(self._limit - self._used))
        return Reading(self._limit, remaining, self._time_to_drain(self._used))

    def _time_to_drain(self, amount: float) -> float:
        if amount <= 0:
            return 0.0
        seconds = amount * 60 / self._limit
        return ceil(seconds) - self._now % 1 if self._stepwise else seconds
