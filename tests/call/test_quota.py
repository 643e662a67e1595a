"""Pacing, on a clock that the test moves."""

import math

import pytest

from code4uie.call.limits.inferred_rate import InferredRate


def test_a_429_sets_a_rate_just_under_what_got_through_which_then_creeps_up():
    now = 0.0
    rate = InferredRate(lambda: now)
    for call in range(51):
        now = 100 + call / 100
        rate.note_sent()
    assert rate.per_second() == math.inf
    rate.note_refused(now, retry_after=1, knows_limits=False)
    assert (rate.per_second(), rate.paused_until) == (pytest.approx(49.5), now + 1)
    now += 8
    assert 50 < rate.per_second() < 55
