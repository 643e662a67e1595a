"""Pace calls evenly under the user's ceilings, the limits that headers state, and those that 429s reveal."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterable
from time import perf_counter

from asyncio_throttle.throttler import Throttler

from code4uie.call.model import Usage
from code4uie.call.providers.base import Allowance

_HEADROOM = 0.99  # For jitter between our clock and the server's.

# What a call takes from each kind of limit, given its usage and its cap on output.
_CHARGES: dict[str, Callable[[Usage, int], int]] = {
    "tpm": lambda usage, cap: usage.input + usage.output,
    "tokens": lambda usage, cap: max(usage.input + usage.output, cap),
    "project-tokens": lambda usage, cap: max(usage.input + usage.output, cap),
    "input-tokens": lambda usage, cap: usage.input - usage.cache_read,
    "output-tokens": lambda usage, cap: usage.output,
}


class Quota:
    def __init__(self, rpm: float | None, tpm: float | None) -> None:
        self.seconds_waited = 0.0
        self._gate = asyncio.Lock()
        self._rpm_ceiling = self._rpm = rpm or math.inf
        self._requests = _Pace(math.inf, catch_up=0.05)
        self._throttler = Throttler(rate_limit=1, retry_interval=0.002)
        self._tokens = {"tpm": _Pace(tpm / 60)} if tpm else {}
        self._refusals = _Refusals()
        self._tokens_a_char = 0.3
        self._typical = Usage(output=50)

    async def admit(self, chars: int, cap: int) -> dict[str, int]:
        """Wait for a call's turn. Returns the tokens reserved from each limit, for `settle`."""
        reserved: dict[str, int] = {}
        if self._rpm < math.inf or self._tokens or self._refusals.seen:
            async with self._gate:
                started = perf_counter()
                await self._turn()
                now = perf_counter()
                self.seconds_waited += now - started
                self._requests.take(1, now)
                expected = self._typical._replace(input=int(chars * self._tokens_a_char))
                for unit, pace in self._tokens.items():
                    reserved[unit] = max(0, _CHARGES[unit](expected, cap))
                    pace.take(reserved[unit], now)
        self._refusals.note_sent()
        return reserved

    def settle(self, reserved: dict[str, int], usage: Usage, chars: int, cap: int) -> None:
        if self._tokens:
            self._typical, self._tokens_a_char = usage, usage.input / chars
        for unit, pace in self._tokens.items():
            pace.free_at += (_CHARGES[unit](usage, cap) - reserved.get(unit, 0)) / pace.rate

    def learn(self, allowances: Iterable[Allowance]) -> None:
        for unit, per_minute, remaining in allowances:
            if unit == "requests":
                self._rpm = min(per_minute, self._rpm_ceiling)
                continue
            rate = per_minute / 60 * _HEADROOM
            if unit == "tokens" and remaining is not None and not self._refusals.seen:
                # Servers charge by their own estimate. While their bucket stays full, ours is too high.
                rate *= 1 + max(0, 0.5 - max(0, per_minute - remaining) / rate)
            if unit not in self._tokens:
                self._tokens[unit] = _Pace(rate)
            self._tokens[unit].rate = rate

    def refused(self, sent_at: float, retry_after: float | None) -> None:
        self._refusals.note_refused(
            sent_at, retry_after, knows_limits=self._rpm < math.inf or bool(self._tokens)
        )

    async def _turn(self) -> None:
        paces = (self._requests, *self._tokens.values())
        while (wait := max(self._refusals.paused_until, *(p.free_at for p in paces)) - perf_counter()) > 0:
            await asyncio.sleep(min(max(wait, 0.001), 1))  # A refund may bring the turn forward.
        rate = self._requests.rate = min(self._rpm / 60 * _HEADROOM, self._refusals.rate())
        if rate < math.inf:
            # The pace makes up for a late start. This keeps that from crowding any one second.
            self._throttler.rate_limit = max(1, int(rate))
            self._throttler.period = self._throttler.rate_limit / rate
            await self._throttler.acquire()


class _Pace:
    """Spends an allowance evenly: each take moves the next turn on by the time it is worth."""

    def __init__(self, rate: float, catch_up: float = 0.02) -> None:
        self.rate = rate
        self.free_at = perf_counter()
        self._catch_up = catch_up

    def take(self, amount: float, now: float) -> None:
        self.free_at = max(self.free_at, now - self._catch_up) + amount / self.rate


class _Refusals:
    """Infers a request rate from 429s: a little under what was getting through, creeping up again."""

    def __init__(self) -> None:
        self.seen = False
        self.paused_until = 0.0
        self._sent: deque[float] = deque(maxlen=20_000)
        self._refused: deque[float] = deque(maxlen=20_000)
        self._rate = math.inf
        self._cut_at = -math.inf
        self._creep_seconds = 4.0
        self._sent_since_cut = 0
        self._futile_cuts = 0
        self._ignored_until = 0.0

    def rate(self) -> float:
        if self._rate == math.inf:
            return self._rate
        return self._rate * (1 + 0.01 * (max(0, perf_counter() - self._cut_at) / self._creep_seconds) ** 3)

    def note_sent(self) -> None:
        self._sent.append(perf_counter())
        self._sent_since_cut += 1

    def note_refused(self, sent_at: float, retry_after: float | None, knows_limits: bool) -> None:
        now, is_first, self.seen = perf_counter(), not self.seen, True
        self._refused.append(sent_at)
        if now < self._ignored_until:
            return
        self.paused_until = max(self.paused_until, now + (retry_after or 0))
        if sent_at < self._cut_at + 1 or (is_first and knows_limits):
            return
        horizon = max(1.0, retry_after or 0)
        sent, refused = (
            sum(sent_at - horizon <= at <= sent_at for at in log) for log in (self._sent, self._refused)
        )
        if sent - refused < (1 if (retry_after or 0) >= 1 else 10) and self._rate == math.inf:
            return
        soon = self._rate < math.inf and self._sent_since_cut < 30 + 2 * self._rate
        self._futile_cuts = self._futile_cuts + 1 if soon else 0
        self._creep_seconds = 4.0 if self._rate == math.inf else 40.0
        measured = max((sent - refused) / horizon, 0 if self._rate == math.inf else self._rate / 2)
        self._rate = min(measured * _HEADROOM, self.rate() * (0.92 if soon else 0.98))
        self._cut_at, self._sent_since_cut = now, 0
        if self._futile_cuts == 5:
            # Slowing down has not helped, so these refusals are not about our pace.
            self._rate, self._futile_cuts, self._ignored_until = math.inf, 0, now + 60
