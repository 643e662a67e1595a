"""Limits stated by the minute and enforced by the second, as providers do."""

from math import ceil, floor


class Quota:
    """A leaky bucket that holds one second's allowance. It drains steadily, or on each whole second."""

    limit = 0
    used = _now = 0.0
    _stepwise = False

    def advance(self, now: float, limit: int, *, stepwise: bool) -> None:
        elapsed = floor(now) - floor(self._now) if stepwise else now - self._now
        self.used = max(0.0, self.used - elapsed * limit / 60)
        self._now, self.limit, self._stepwise = now, limit, stepwise

    def wait(self, cost: int) -> float:
        """Seconds until `cost` fits. One above a second's allowance needs the bucket empty."""
        return self._time_to_drain(min(self.used, self.used + cost - self.limit / 60))

    def reading(self) -> tuple[int, int, float]:
        """The limit, what remains of it, and the seconds until it is all back."""
        return self.limit, max(0, floor(self.limit - self.used)), self._time_to_drain(self.used)

    def _time_to_drain(self, amount: float) -> float:
        if amount <= 0:
            return 0.0
        seconds = amount * 60 / self.limit
        return ceil(seconds) - self._now % 1 if self._stepwise else seconds
