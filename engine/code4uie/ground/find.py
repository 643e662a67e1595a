"""Where a string occurs in a text, forgiving what models change when they copy."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from code4uie.ground.fold import Folded, blank_layout, fold, has_layout
from code4uie.ground.words import BREAK, INSIDE_WORD, SEAM, edge, has_only_affixes
from code4uie.split import Span

MAX_HITS = 10_000
"""How many raw matches of one string are examined, which bounds the time on repetitive text."""


class Finder:
    def __init__(self, text: str) -> None:
        self.text = text
        self._found: dict[tuple[str, int], list[Span]] = {}

    def has_verbatim(self, string: str) -> bool:
        """Stored indexes depend on this rule, so it must never change."""
        hits = _hits(self.text, string)
        return any(all(edge(self.text, at) > INSIDE_WORD for at in span) for span in hits)

    def find(self, string: str, wanted: int = 1) -> list[Span]:
        """Its occurrences, in order. Looser matches count only while closer ones number under `wanted`."""
        if (spans := self._found.get((string, wanted))) is None:
            name = string.strip()
            spans = self._whole_words(_hits(self.text, name))
            if len(spans) < wanted:
                spans = self._with_looser(spans, name, wanted)
            self._found[string, wanted] = spans
        return spans

    def _with_looser(self, spans: list[Span], name: str, wanted: int) -> list[Span]:
        for looser in self._looser(name):
            if spans and not name.islower():  # A name that is said twice does not make `us` a country.
                looser = [(start, end) for start, end in looser if not self.text[start:end].islower()]
            if len(spans := sorted({*spans, *looser})) >= wanted:
                break
        return spans

    def _looser(self, name: str) -> Iterator[list[Span]]:
        """Altered copies, then those that markup or a line's end interrupts, then those with an affix."""
        text = self.text
        altered = _folded_hits(self._folded, fold(name))
        yield self._whole_words(altered)
        interrupted = _folded_hits(self._without_layout, fold(blank_layout(name)))
        interrupted = [span for span in interrupted if has_layout(text, *span) or has_layout(name)]
        yield self._whole_words(interrupted)
        yield [span for span in altered + interrupted if has_only_affixes(text, *span)]

    def _whole_words(self, hits: Iterable[Span]) -> list[Span]:
        """Failing those, the hits that end at a seam, as `500` does in `500mg`."""
        text, whole, at_seams = self.text, [], []
        for span in hits:
            left, right = edge(text, span[0]), edge(text, span[1])
            if left == right == BREAK:
                whole.append(span)
            elif min(left, right) == SEAM:
                at_seams.append(span)
        return whole or at_seams

    @cached_property
    def _folded(self) -> Folded:
        return Folded(self.text)

    @cached_property
    def _without_layout(self) -> Folded:
        return Folded(blank_layout(self.text))


def _folded_hits(folded: Folded, string: str) -> list[Span]:
    return [folded.original_span(*hit) for hit in _hits(folded.text, string)]


def _hits(text: str, string: str) -> list[Span]:
    hits: list[Span] = []
    at = text.find(string) if string else -1
    while at >= 0 and len(hits) < MAX_HITS:
        hits.append((at, at + len(string)))
        at = text.find(string, at + 1)
    return hits
