"""Place mentions in several sentences, where names repeat and a link may reach into the context.

Spans here are stretched: each sentence is moved far from the last. So whatever prefers a near occurrence
prefers one in the same sentence.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain, groupby

from code4uie.ground.choose import Pair, around, closest_pairs, gap, in_reading_order, nested
from code4uie.ground.find import Finder
from code4uie.ground.placer import Placer
from code4uie.options import MAX_PASSAGE_SIZE
from code4uie.records import EventMention, Mention
from code4uie.split import Passage, Span

_STRETCH = 4 * MAX_PASSAGE_SIZE
_WIDE_GAP = 300
_ELSEWHERE = 2
"""An argument in another sentence speaks against a trigger, though less than the reply's order does."""


class PassagePlacer(Placer):
    def __init__(self, passage: Passage) -> None:
        super().__init__(passage.text)
        self._starts = [start for start, _ in passage.sentences]
        self._context = [(start, Finder(text)) for start, text in passage.context]
        self._originals: dict[Span, tuple[str, int]] = {}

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

    def _pairs(self, ends: list[tuple[list[Span], list[Span]]]) -> list[list[Pair]]:
        """First those in the sentence that best suits the reply's order, with ends that are close and whole."""
        inside = nested(chain.from_iterable(ends))

        def doubt(pair: Pair) -> float:
            return len(inside.intersection(pair)) + min(1, gap(*pair) / _WIDE_GAP)

        options = [_in_fewest_sentences(*spans) for spans in ends]
        doubts = []
        for number, pairs in enumerate(filter(None, options)):
            # Only its sentence counts for the order. Its number keeps it from looking like a repeat.
            starts = [(_sentence(pair[0]) * _STRETCH + number, doubt(pair)) for pair in pairs]
            doubts.append({(start, start + 1): cost for start, cost in sorted(starts, reverse=True)})
        chosen = map(_sentence, in_reading_order(list(map(sorted, doubts)), doubts))
        for pairs in filter(None, options):
            sentence = next(chosen)
            pairs.sort(key=lambda pair: abs(_sentence(pair[0]) - sentence))
        return options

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


def _in_fewest_sentences(heads: list[Span], tails: list[Span]) -> list[Pair]:
    """The pairs that are fewest sentences apart, closest first. One end must be in the passage itself."""

    def apart(pair: Pair) -> int:
        return abs(_sentence(pair[0]) - _sentence(pair[1]))

    pairs = [pair for pair in closest_pairs(heads, tails) if max(pair)[0] >= 0]
    least = min(map(apart, pairs), default=None)
    return [pair for pair in pairs if apart(pair) == least]


def _is_elsewhere(argument: list[Span], anchor: Span) -> bool:
    return all(_sentence(span) != _sentence(anchor) for span in around(argument, anchor))
