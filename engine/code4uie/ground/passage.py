"""Place mentions in several sentences, where names repeat and a link may reach into the context.

Spans here are stretched: each sentence is moved far from the last. So whatever prefers a near occurrence
prefers one in the same sentence.
"""

from bisect import bisect_right
from collections.abc import Container, Sequence
from itertools import groupby

from code4uie.ground.choose import around, gap, in_reading_order
from code4uie.ground.find import Finder
from code4uie.ground.placer import Placer
from code4uie.options import MAX_PASSAGE_SIZE
from code4uie.records import EventMention, Mention
from code4uie.split import Passage, Span

_STRETCH = 4 * MAX_PASSAGE_SIZE
_ELSEWHERE = 2
"""An argument in another sentence speaks against a trigger, though less than the reply's order does."""


class PassagePlacer(Placer):
    def __init__(self, passage: Passage) -> None:
        super().__init__(passage.text)
        self._starts = [start for start, _ in passage.sentences]
        self._context = [(start, Finder(text)) for start, text in passage.context]
        self._originals: dict[Span, tuple[str, int]] = {}
        self._last_sentence = 0

    def _find(self, mention: Mention, wanted: int = 1) -> list[Span]:
        """In the passage itself. What only the context has is the earlier passage's to report."""
        spans = super()._find(mention, wanted)
        if not spans and self._in_context(mention.text) and not self.missing[mention.text]:
            del self.missing[mention.text]
        return [
            self._stretched(span, bisect_right(self._starts, span[0]) - 1, self._text, 0) for span in spans
        ]

    def _find_end(self, mention: Mention) -> list[Span]:
        own = self._find(mention)
        spans = own if mention.start >= 0 else self._in_context(mention.text) + own
        if len(spans) > len(own) > 0:  # An exact copy in one of them rules out a loose one in the other.
            spans = [span for span in spans if self._originals[span][0] == mention.text] or spans
        by_sentence = (self._entities_first(mention, list(same)) for _, same in groupby(spans, _sentence))
        return [span for same in by_sentence for span in same]

    def _pair(
        self, heads: list[Span], tails: list[Span], used: Container[object]
    ) -> tuple[Span, Span] | None:
        """Of the pairs in the fewest sentences, the next in reading order. One end must be in the passage."""

        def unlikeliness(pair: tuple[Span, Span]) -> tuple[int, ...]:
            head, tail = map(_sentence, pair)
            ahead = head - self._last_sentence
            return pair[0] == pair[1], abs(head - tail), pair in used, ahead < 0, abs(ahead), gap(*pair)

        pairs = [
            (head, tail) for head in heads[:100] for tail in around(tails, head) if max(head, tail)[0] >= 0
        ]
        if pair := min(pairs, key=unlikeliness, default=None):
            self._last_sentence = _sentence(pair[0])
        return pair

    def _anchor(self, event: EventMention) -> list[Span] | None:
        spans = super()._anchor(event)
        is_bare = spans and not (event.trigger or self._stated(event))
        return None if is_bare and all(found[-1][0] < 0 for found in self._arguments_of(event)) else spans

    def _in_order(self, options: list[tuple[EventMention, list[Span]]]) -> list[Span]:
        doubts = []
        for event, spans in options:
            arguments = self._arguments_of(event) if len(spans) > 1 else []
            doubts.append(
                {span: _ELSEWHERE * sum(_is_elsewhere(a, span) for a in arguments) for span in spans}
            )
        return in_reading_order([spans for _, spans in options], doubts)

    def _arguments_of(self, event: EventMention) -> list[list[Span]]:
        return [found for argument in event.arguments if (found := self._find_end(argument.mention))]

    def _beside(self, spans: list[Span], in_order: Span) -> Sequence[Span]:
        return [span for span in around(spans, in_order) if _sentence(span) == _sentence(in_order)]

    def _at(self, mention: Mention, span: Span) -> Mention:
        return mention.at(*self._originals[span])

    def _in_context(self, string: str) -> list[Span]:
        return [
            self._stretched(span, number, finder.text, start)
            for number, (start, finder) in enumerate(self._context, -len(self._context))
            for span in finder.find(string)
        ]

    def _stretched(self, span: Span, sentence: int, text: str, offset: int) -> Span:
        stretched = span[0] + sentence * _STRETCH, span[1] + sentence * _STRETCH
        self._originals[stretched] = text[span[0] : span[1]], offset + span[0]
        return stretched


def _sentence(span: Span) -> int:
    return span[0] // _STRETCH


def _is_elsewhere(argument: list[Span], anchor: Span) -> bool:
    return all(_sentence(span) != _sentence(anchor) for span in around(argument, anchor))
