"""The paired bootstrap: how far a difference in F1 would move on other documents of the same kind."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from code4uie.score.evaluation import Score

RESAMPLES = 2_000


class Difference(NamedTuple):
    """In points of F1, with its 95% interval."""

    f1: float
    low: float
    high: float


def difference(a: Sequence[Score], b: Sequence[Score]) -> Difference:
    """B less A, from their scores on the same documents. The order of the documents does not matter."""
    # Documents with equal counts are drawn as one, so a million short ones take no longer than a thousand.
    alike = Counter(
        (x.correct, x.predicted + x.gold, y.correct, y.predicted + y.gold) for x, y in zip(a, b, strict=True)
    )
    rows = sorted(alike)
    counts, documents = np.array(rows, float), np.array([alike[row] for row in rows])
    generator, shares = np.random.default_rng(0), documents / len(a)
    draws = np.array([generator.multinomial(len(a), shares) @ counts for _ in range(RESAMPLES)])
    low, high = np.percentile(_gain(draws), [2.5, 97.5])
    return Difference(float(_gain(documents @ counts)), float(low), float(high))


def _gain(totals: np.ndarray) -> np.ndarray:
    f1 = 200 * totals[..., ::2] / np.maximum(totals[..., 1::2], 1)
    return np.diff(f1)[..., 0]
