"""A request rate inferred from 429s: a little under what was getting through, and creeping up again."""

import math
from collections import deque
from collections.abc import Callable

_LOGGED = 20_000
_ENOUGH_TO_JUDGE = 30
_PAUSES_BEFORE_A_CUT = 4
_FUTILE_CUTS = 5
_IGNORE_SECONDS = 60
# How long the rate takes to creep up by 1%. A first or ill-founded estimate is soon tested.
_QUICK_CREEP_SECONDS, _CREEP_SECONDS = 4.0, 40.0


class InferredRate:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.was_refused = False
        self.paused_until = 0.0
        self._sent: deque[float] = deque(maxlen=_LOGGED)
        self._refused: deque[float] = deque(maxlen=_LOGGED)
        self._rate: float | None = None
        self._cut_at = -math.inf
        self._creep_seconds = _QUICK_CREEP_SECONDS
        self._sent_since_cut = 0
        self._futile_cuts = self._pauses = 0
        self._ignored_until = 0.0

    def per_second(self) -> float:
        if self._rate is None:
            return math.inf
        return self._rate * (1 + 0.01 * ((self._clock() - self._cut_at) / self._creep_seconds) ** 3)

    def note_sent(self) -> None:
        self._sent.append(self._clock())
        self._sent_since_cut += 1

    def note_refused(self, sent_at: float, retry_after: float | None, *, knows_limits: bool) -> None:
        now, is_first, self.was_refused = self._clock(), not self.was_refused, True
        self._refused.append(sent_at)
        if now < self._ignored_until:
            return
        wait = retry_after or 0
        self.paused_until = max(self.paused_until, now + wait)
        # One cut answers a whole burst of refusals, and one refusal within stated limits is only jitter.
        if sent_at > self._cut_at + 1 and not (is_first and knows_limits):
            self._cut(sent_at, wait, now)

    def _cut(self, sent_at: float, wait: float, now: float) -> None:
        horizon = max(1.0, wait)
        sent, refused = (
            sum(sent_at - horizon <= at <= sent_at for at in log) for log in (self._sent, self._refused)
        )
        accepted = (sent - refused) / horizon * 0.99
        is_founded = sent - refused >= _ENOUGH_TO_JUDGE
        if self._rate is None:
            self._pauses += wait >= 1 and sent > refused
            if is_founded or self._pauses > _PAUSES_BEFORE_A_CUT:
                self._set(accepted, _QUICK_CREEP_SECONDS, now)
            return
        came_soon = self._sent_since_cut < 30 + 2 * self._rate
        self._futile_cuts = self._futile_cuts + 1 if came_soon else 0
        if self._futile_cuts < _FUTILE_CUTS:
            lowered = self.per_second() * (0.92 if came_soon else 0.98)
            self._set(
                min(max(accepted, self._rate / 2), lowered),
                _CREEP_SECONDS if is_founded else _QUICK_CREEP_SECONDS,
                now,
            )
        else:  # Slowing down has not helped, so these refusals are not about our pace.
            self._rate, self._futile_cuts, self._ignored_until = None, 0, now + _IGNORE_SECONDS

    def _set(self, rate: float, creep_seconds: float, now: float) -> None:
        self._rate, self._creep_seconds, self._cut_at, self._sent_since_cut = rate, creep_seconds, now, 0
