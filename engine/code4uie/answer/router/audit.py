"""How much a student may answer, so that a job's results still agree with what the LLM alone would give.

F1 is 1 - errors / labels, where an error is a label that only one side has, and both sides' labels count.
A piece that the LLM answers adds labels and no errors. One that the student answers is charged the errors
that are expected of it, and a random few of those go to the LLM instead, which corrects the charge
without bias. The student gets the least risky pieces, as many as the upper bound on the errors allows.
"""

import math
from collections import deque
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

_STANDARD_ERRORS = 2.6
"""The margin. It is wider than a normal 95% bound, since a count of rare errors is skewed."""
_LEAST_RISK = 0.02
"""For a sentence: a student can be sure and wrong."""
_TO_SETTLE, _IN_HASTE = 3_000, 300
"""The sentences over which a surplus of agreement is spent or a shortfall made up, and a deep shortfall.

Haste is dear: it sends the LLM sentences that the student would almost surely get right.
"""
_DEEP = 0.35
"""A shortfall is deep once it has taken this share of the margin."""
_MEMORY = 3_000
"""The sentences after which an audit counts for about a third in judging the student."""
_PRIOR_ERRORS = 30
_RECENT_PIECES = 2_000


@dataclass
class Counts:
    """All of an audit that a job keeps between runs."""

    sentences: int = 0
    by_student: int = 0
    """Sentences."""
    trusted: int = 0
    """Pieces that the student was sure enough of, the audited ones included."""
    labels: int = 0
    errors: float = 0
    variance: float = 0
    recent_risk: float = 0
    recent_errors: float = 0


class Guess(NamedTuple):
    """What matters of a student's result for a piece."""

    risk: float
    """The errors that the student itself expects."""
    sentences: int
    labels: int


class Draw(NamedTuple):
    """A piece that was drawn for the audit."""

    chance: float
    risk: float
    charged: float


class Agreement(NamedTuple):
    """In F1 points."""

    estimate: float
    low: float
    high: float


class Audit:
    def __init__(self, promised: float, counts: Counts, seed: int = 0) -> None:
        self.counts, self._allowed_share = counts, 1 - promised / 100
        self._random = Random(f"{seed} {counts.trusted}")
        self._recent: deque[Guess] = deque(maxlen=_RECENT_PIECES)
        self._news = 0
        self._threshold = self._usual_risk = 0.0

    def see(self, guess: Guess) -> None:
        """Every guess comes here first, to show what is usual."""
        self._recent.append(guess)
        self._news += 1

    def forget_guesses(self) -> None:
        """A new student has risks of its own."""
        self._recent.clear()

    def trusts(self, guess: Guess) -> bool:
        if self._news > len(self._recent) // 20:
            self._set_threshold()
        return _risk_a_sentence(guess) <= self._threshold

    def draw(self, guess: Guess) -> Draw | None:
        """Charge a trusted guess. Returns None if it stands, and the LLM need not be asked."""
        counts, risk = self.counts, _risk(guess)
        charged = self._errors_a_risk * risk
        counts.trusted += 1
        counts.errors += charged
        kept = math.exp(-guess.sentences / _MEMORY)
        counts.recent_risk *= kept
        counts.recent_errors *= kept
        # Drawing the riskier ones more often gives the same margin for fewer calls.
        chance = min(1, self._rate * max(0.5, math.sqrt(risk / (self._usual_risk or risk))))
        if self._random.random() < chance:
            return Draw(chance, risk, charged)
        counts.by_student += guess.sentences
        self.count(guess.sentences, guess.labels)
        return None

    def count(self, sentences: int, labels: int) -> None:
        """Add a piece's final result."""
        self.counts.sentences += sentences
        self.counts.labels += 2 * labels

    def correct(self, draw: Draw, errors: int) -> None:
        """The LLM's answer has shown this many errors in a drawn guess, and takes its place."""
        counts, surprise = self.counts, (errors - draw.charged) / draw.chance
        counts.errors += surprise - errors
        counts.variance += (1 - draw.chance) * surprise**2
        counts.recent_risk += draw.risk / draw.chance
        counts.recent_errors += errors / draw.chance
        self._news += len(self._recent) // 100

    def agreement(self) -> Agreement | None:
        if not (self.counts.by_student and (labels := self.counts.labels)):
            return None
        errors = (max(0, self.counts.errors) + sign * self._margin for sign in (0, 1, -1))
        return Agreement(*(max(0, min(100, 100 * (1 - count / labels))) for count in errors))

    @property
    def _rate(self) -> float:
        """The share to audit. It falls as the job grows, while the margin's share of the errors falls too."""
        return max(0.01, min(0.25, 5 / math.sqrt(1 + self.counts.trusted)))

    @property
    def _errors_a_risk(self) -> float:
        return (self.counts.recent_errors + _PRIOR_ERRORS) / (self.counts.recent_risk + _PRIOR_ERRORS)

    @property
    def _margin(self) -> float:
        # One wrong piece more than was seen, or an audit that has found nothing yet would seem certain.
        unseen = (2 + self._errors_a_risk * self._usual_risk) / self._rate
        return _STANDARD_ERRORS * math.sqrt(self.counts.variance + unseen**2)

    def _set_threshold(self) -> None:
        """The highest that would have kept the recent guesses within their share of the errors."""
        recent, share = sorted(self._recent, key=_risk_a_sentence), self._allowed_share
        # The student's own labels were counted for both sides, and its false ones are not on the LLM's.
        surplus = share * self.counts.labels - (1 + share) * (max(0, self.counts.errors) + self._margin)
        allowed = share * 2 * sum(guess.labels for guess in recent)
        a_sentence = surplus / _TO_SETTLE + min(0, surplus + _DEEP * self._margin) / _IN_HASTE
        allowed += a_sentence * sum(guess.sentences for guess in recent)
        self._news, self._threshold, total = 0, 0.0, 0.0
        for number, guess in enumerate(recent, 1):
            if self._errors_a_risk * (total := total + _risk(guess)) > allowed:
                break
            self._threshold, self._usual_risk = _risk_a_sentence(guess), total / number


def _risk(guess: Guess) -> float:
    return guess.risk + _LEAST_RISK * guess.sentences


def _risk_a_sentence(guess: Guess) -> float:
    return _risk(guess) / guess.sentences
