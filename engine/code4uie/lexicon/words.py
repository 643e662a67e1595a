"""A text as words, so that phrases can be compared whatever their spacing."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from code4uie.ground.words import UNSPACED
from code4uie.records import Mention

Run = range
"""Consecutive words, by their positions."""

_MARKS = "".join(char for char in map(chr, range(0x300, 0x2000)) if unicodedata.category(char)[0] == "M")
_words = re.compile(rf"\d+(?:[.,]\d+)+|(?:[^\W{UNSPACED}]|[{_MARKS}])+|\S[{_MARKS}]*").finditer


class Words(list[str]):
    def __init__(self, text: str) -> None:
        matches = list(_words(text))
        super().__init__(match[0] for match in matches)
        self._text = text
        self._starts = [match.start() for match in matches]
        self._ends = [match.end() for match in matches]

    def run_of(self, mention: Mention) -> Run:
        return Run(bisect_right(self._ends, mention.start), bisect_left(self._starts, mention.end))

    def phrase(self, run: Run) -> str:
        return " ".join(self[run.start : run.stop])

    def mention(self, run: Run) -> Mention:
        start, end = self._starts[run.start], self._ends[run.stop - 1]
        return Mention(self._text[start:end], start, end)


def shape(word: str) -> str:
    """What stands in for a word that the examples lack."""
    first = word[0]
    if not first.isalpha():
        return "9" if first.isdigit() else "."
    return "AA" if word.isupper() else "Aa" if first.isupper() else "aa"


def longest_apart(runs: Iterable[Run]) -> list[Run]:
    """The runs, less those that share a word with a longer one."""
    kept: list[Run] = []
    taken: set[int] = set()
    for run in sorted(runs, key=lambda run: (-len(run), run.start)):
        if taken.isdisjoint(run):
            kept.append(run)
            taken.update(run)
    return kept


def shared(one: Run, other: Run) -> int:
    """The words that two runs have in common. Below zero, it is the words between them."""
    return min(one.stop, other.stop) - max(one.start, other.start)
