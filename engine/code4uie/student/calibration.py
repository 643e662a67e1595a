"""Turns a guess's evidence into the chance that it is right, by logistic regression on held-out examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, prod, sumprod

import numpy as np

# A fine-tuned network is too sure of itself. This is assumed until held-out examples show by how much.
_PRIOR_SLOPE = 0.6
_PRIOR_STRENGTH = 4.0
_TINY = 1e-6


@dataclass(frozen=True, slots=True)
class Calibration:
    weights: Sequence[float] = (0.0, _PRIOR_SLOPE)
    threshold: float = 0.4
    """Items with less confidence are left out."""

    def confidence(self, evidence: Sequence[float]) -> float:
        return 1 / (1 + exp(-sumprod(self.weights, _features(evidence)[: len(self.weights)])))


def calibrate(evidence: Sequence[Sequence[float]], right: Sequence[bool], gold: int) -> Calibration:
    """`gold` counts the items that there were to find."""
    if not evidence:
        return Calibration()
    features, truth = np.array([_features(each) for each in evidence]), np.array(right)
    prior = np.zeros(features.shape[1])
    prior[1] = _PRIOR_SLOPE
    # Steps by a bound on the curvature cannot overshoot, as Newton's can where the guesses separate.
    inverse = np.linalg.inv(features.T @ features / 4 + _PRIOR_STRENGTH * np.eye(len(prior)))
    weights = prior.copy()
    for _ in range(500):
        chances = 1 / (1 + np.exp(-features @ weights))
        weights -= inverse @ (features.T @ (chances - truth) + _PRIOR_STRENGTH * (weights - prior))
    # An item raises F1 when its chance is more than half of the best F1.
    found = truth[np.argsort(-chances)].cumsum()
    best_f1 = (2 * found / (gold + np.arange(1, len(found) + 1))).max()
    return Calibration(weights.tolist(), float(np.clip(best_f1 / 2, 0.2, 0.5)))


def _features(evidence: Sequence[float]) -> list[float]:
    chance = min(max(prod(evidence), _TINY), 1 - _TINY)
    return [1.0, log(chance / (1 - chance)), *(log(max(part, _TINY)) for part in evidence)]
