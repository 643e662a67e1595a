"""A job's routing alone: stored guesses go through the audit, with no student and no calls."""

from collections import deque
from random import Random
from typing import NamedTuple

from bench.learning.corpus import WARM_UP
from code4uie.answer.router.audit import Audit, Counts, Guess


class Judged(NamedTuple):
    """A student's guess for a sentence: its risk, each side's labels, and those that only one side has."""

    risk: float
    guessed: int
    taught: int
    wrong: int


def replay(guesses: list[Judged], promised: float, seed: int = 0) -> tuple[float, float]:
    """The agreement, and the share of calls. An audit comes back as late as a job lets it."""
    audit, late = Audit(promised, Counts(), seed), deque()
    audit.count(WARM_UP, sum(one.taught for one in Random(seed).choices(guesses, k=WARM_UP)))
    labels, errors = audit.counts.labels, 0
    for number, (risk, guessed, taught, wrong) in enumerate(guesses):
        while late and late[0][0] <= number:
            audit.correct(*late.popleft()[1:])
        audit.see(guess := Guess(risk, 1, guessed))
        if audit.trusts(guess):
            if not (draw := audit.draw(guess)):
                labels, errors = labels + taught + guessed, errors + wrong
                continue
            late.append((number + audit.counts.sentences // 10, draw, wrong))
        labels += 2 * taught
        audit.count(1, taught)
    return 100 * (1 - errors / labels), 1 - audit.counts.by_student / audit.counts.sentences
