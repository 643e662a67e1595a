"""Passages: several sentences of a document that are answered together, with some of the text before them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

from code4uie.records import Record
from code4uie.split.boundaries import Span
from code4uie.split.pieces import cut

OPENING = 300
PRECEDING = 500
"""The most characters of context from the document's start, and from just before the passage."""


class Excerpt(NamedTuple):
    start: int
    """Counted from the passage's start, so it is negative."""
    text: str


@dataclass(frozen=True, slots=True)
class Passage(Record):
    """In its result, an argument or a relation's end that lies in the context has a negative offset."""

    sentences: tuple[Span, ...] = ()
    context: tuple[Excerpt, ...] = ()

    def parts(self, *, with_context: bool) -> list[tuple[int, Record]]:
        """Its two halves, each with its offset. A single sentence can only do without its context."""
        if len(self.sentences) == 1:
            return [(0, self._plain())]
        count = len(self.sentences)
        middle = min(range(1, count), key=lambda at: abs(2 * self.sentences[at][0] - len(self.text)))
        halves = [
            passage(self, self.sentences, first, stop) for first, stop in ((0, middle), (middle, count))
        ]
        labelled = cut(self, [(start, start + len(half.text)) for start, half in halves])
        parts: list[tuple[int, Record]] = []
        for (start, half), labels in zip(halves, labelled, strict=True):
            earlier = self.context[:1] if start else self.context
            context = (*(Excerpt(at - start, text) for at, text in earlier), *half.context)
            if self.events and not labels.events:
                continue
            part = replace(half, events=labels.events, context=context * with_context)
            parts += [(start, part if part.context or len(part.sentences) > 1 else part._plain())]
        return parts

    def _plain(self) -> Record:
        return Record(self.id, self.text, self.meta, events=self.events)


def passages(document: Record, sentences: Sequence[Span], size: int) -> Iterator[tuple[int, Passage]]:
    """About as few as can be of at most `size` characters, and of even lengths. Each has its offset."""
    first = 0
    while first < len(sentences):
        start = sentences[first][0]
        left = sentences[-1][1] - start
        even = bisect_left(sentences, start + left / ceil(left / size), first, key=_end) + 1
        most = bisect_right(sentences, start + size, first, key=_end)
        stop = max(first + 1, min(even, most))
        yield passage(document, sentences, first, stop)
        first = stop


def passage(document: Record, sentences: Sequence[Span], first: int, stop: int) -> tuple[int, Passage]:
    """The passage of `sentences[first:stop]`, with its offset."""
    text, start = document.text, sentences[first][0]
    own = tuple((left - start, right - start) for left, right in sentences[first:stop])
    context = tuple(
        Excerpt(left - start, text[left:right]) for left, right in _context(text, sentences, first)
    )
    return start, Passage(
        document.id, text[start : sentences[stop - 1][1]], document.meta, sentences=own, context=context
    )


def _context(text: str, sentences: Sequence[Span], first: int) -> list[Span]:
    """Whole sentences where any fit, or else whole words."""
    if first == 0:
        return []
    top, end = sentences[0][0], sentences[first - 1][1]
    if end - top <= OPENING + PRECEDING:
        return [(top, end)]
    opening = bisect_right(sentences, top + OPENING, key=_end)
    preceding = bisect_left(sentences, (end - PRECEDING, 0))
    last_space, next_space = text.rfind(" ", top + 1, top + OPENING), text.find(" ", end - PRECEDING, end)
    return [
        (top, sentences[opening - 1][1] if opening else last_space if last_space > 0 else top + OPENING),
        (sentences[preceding][0] if preceding < first else max(next_space + 1, end - PRECEDING), end),
    ]


def _end(span: Span) -> int:
    return span[1]
