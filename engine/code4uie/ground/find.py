"""Where a string occurs in a text, forgiving what models change when they copy."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property

Span = tuple[int, int]

MAX_HITS = 10_000
"""How many raw matches of one string are examined, which bounds the time on repetitive text."""

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
"""Scripts in which a word may end at any letter: Thai, Lao, Burmese, Khmer, Chinese, Japanese, Korean."""

_is_unspaced = re.compile(f"[{UNSPACED}]").match
_inside_number = re.compile(r"(?<=\d)\.?\d|(?<=\d\.)\d|(?<=\d),\d{3}(?!\d)|(?<=\d,)\d{3}(?!\d)").match
_INSIDE, _SEAM, _BREAK = range(3)
_QUOTES = "\"'`´‘’‚‛“”„‟«»‹›′″"


class _Folding(dict[int, str]):
    """A `str.translate` table that removes case, accents, spacing and the style of quotes and dashes."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        if char in _QUOTES:
            folded = "'"
        elif category == "Pd" or char == "−":
            folded = "-"
        elif category == "Cf":
            folded = ""
        else:
            folded = re.sub(r"[\s\u0300-\u036f]", "", unicodedata.normalize("NFKD", char).casefold())
        self[code] = folded
        return folded


_FOLDING = _Folding()


class Finder:
    def __init__(self, text: str) -> None:
        self.text = text
        self._exact: dict[str, list[Span]] = {}
        self._loose: dict[str, list[Span]] = {}

    def exact(self, string: str) -> list[Span]:
        if (spans := self._exact.get(string)) is None:
            spans = self._exact[string] = self._whole_words(_hits(self.text, string))
        return spans

    def find(self, string: str, wanted: int = 1) -> list[Span]:
        """Whole-word occurrences, in order. Altered copies count only if exact ones number under `wanted`."""
        string = string.strip()
        if len(spans := self.exact(string)) >= wanted:
            return spans
        if string not in self._loose:
            altered = self._whole_words(self._folded_hits(string))
            if spans and not string.islower():  # A name that is said twice does not make `us` a country.
                altered = [(start, end) for start, end in altered if not self.text[start:end].islower()]
            self._loose[string] = sorted({*spans, *altered})
        return self._loose[string]

    def _whole_words(self, hits: Iterable[Span]) -> list[Span]:
        """Failing those, the hits that end at a seam, as `500` does in `500mg`."""
        found: tuple[list[Span], ...] = ([], [], [])
        for span in hits:
            found[min(self._gap(span[0]), self._gap(span[1]))].append(span)
        return found[_BREAK] or found[_SEAM]

    def _gap(self, at: int) -> int:
        """How well a mention can start or end at this offset."""
        text = self.text
        if at == 0 or at == len(text):
            return _BREAK
        before, after = text[at - 1], text[at]
        if before == " " or after == " ":
            return _BREAK
        if _is_mark(after) or _inside_number(text, at):
            return _INSIDE
        if not (after.isalnum() and (before.isalnum() or _is_mark(before))):
            return _BREAK
        if _is_unspaced(before) or _is_unspaced(after):
            return _BREAK
        is_seam = before.isdigit() != after.isdigit() or (before.islower() and after.isupper())
        return _SEAM if is_seam else _INSIDE

    def _folded_hits(self, string: str) -> Iterator[Span]:
        for start, end in _hits(self._folded, string.translate(_FOLDING)):
            stop = self._origins[end - 1] + 1
            while stop < len(self.text) and "\u0300" <= self.text[stop] <= "\u036f":
                stop += 1
            yield self._origins[start], stop

    @cached_property
    def _folded(self) -> str:
        return self.text.translate(_FOLDING)

    @cached_property
    def _origins(self) -> list[int]:
        """The offset in the text of each character of the folded text."""
        return [at for at, char in enumerate(self.text) for _ in _FOLDING[ord(char)]]


def _hits(text: str, string: str) -> list[Span]:
    hits: list[Span] = []
    at = text.find(string) if string else -1
    while at >= 0 and len(hits) < MAX_HITS:
        hits.append((at, at + len(string)))
        at = text.find(string, at + 1)
    return hits


def _is_mark(char: str) -> bool:
    return unicodedata.category(char)[0] == "M"
