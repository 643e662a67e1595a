"""Turns a guess's evidence into the chance that it is right, by logistic regression on held-out examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, prod, sumprod

import numpy as np

_TINY = 1e-6
_USUAL_F1, _USUAL_F1_WEIGHT = 0.7, 40
"""What the F1 is taken to be, as if from that many items, since a few held-out ones say little."""


@dataclass(frozen=True, slots=True)
class Calibration:
    weights: Sequence[float]
    threshold: float
    """Items with less confidence are left out."""

    def confidence(self, evidence: Sequence[float]) -> float:
        return 1 / (1 + exp(-sumprod(self.weights, _features(evidence)[: len(self.weights)])))


def calibrate(
    evidence: Sequence[Sequence[float]], right: Sequence[bool], gold: int, epochs: float
) -> Calibration:
    """`gold` counts the items that there were to find, and `epochs` the times through the examples."""
    # Each time through its examples, a network grows surer of itself than it should. Held-out examples
    # move the weights from this guess only as far as they are many.
    slope = float(np.clip(epochs**-0.5, 0.15, 0.8))
    if not evidence:
        return Calibration((0.0, slope), _USUAL_F1 / 2)
    features, truth = np.array([_features(each) for each in evidence]), np.array(right)
    parts = len(evidence[0])
    # A link has more parts than a span's two, and more ways to be wrong.
    prior = np.array([0 if parts <= 2 else -0.4, slope, *[0] * parts])
    precision = np.diag(np.array([0.4, slope / 4, *[0.15] * parts]) ** -2)
    # Steps by a bound on the curvature cannot overshoot, as Newton's can where the guesses separate.
    inverse = np.linalg.inv(features.T @ features / 4 + precision)
    weights = prior.copy()
    for _ in range(500):
        chances = 1 / (1 + np.exp(-features @ weights))
        weights -= inverse @ (features.T @ (chances - truth) + precision @ (weights - prior))
    # An item raises F1 when its chance is more than half of the best F1.
    found = 2 * truth[np.argsort(-chances)].cumsum() + _USUAL_F1 * _USUAL_F1_WEIGHT
    best_f1 = (found / (gold + np.arange(1, len(found) + 1) + _USUAL_F1_WEIGHT)).max()
    return Calibration(weights.tolist(), float(np.clip(best_f1 / 2, 0.2, 0.5)))


def _features(evidence: Sequence[float]) -> list[float]:
    chance = min(max(prod(evidence), _TINY), 1 - _TINY)
    return [1.0, log(chance / (1 - chance)), *(log(max(part, _TINY)) for part in evidence)]
