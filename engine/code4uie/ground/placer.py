"""Place the mentions of one text: entities in reading order, then the links between them."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from code4uie.ground.choose import Pair, around, closest, closest_pairs, gap, in_reading_order
from code4uie.ground.find import Finder
from code4uie.records import UNPLACED, Argument, EventMention, Mention, RelationMention
from code4uie.split import Span

_Found = tuple[Argument, list[Span]]


class Placer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._finder = Finder(text)
        self._entities: dict[Span, Mention] = {}
        self.missing: dict[str, list[str]] = {}
        """Each string that is not in the text, with the relations and events that cannot do without it."""

    def entities(self, mentions: Sequence[Mention]) -> tuple[Mention, ...]:
        strings = [mention.text for mention in mentions]
        counts = Counter(strings) if len(set(strings)) < len(strings) else {}
        options = [(m, spans) for m in mentions if (spans := self._find(m, counts.get(m.text, 1)))]
        placed: dict[tuple[Span, str | None], Mention] = {}
        unused: dict[tuple[str, str | None], Iterator[Span]] = {}
        for (mention, spans), span in zip(options, in_reading_order([s for _, s in options]), strict=True):
            if (span, mention.type) in placed:
                others = unused.setdefault((mention.text, mention.type), iter(spans))
                span = next((other for other in others if (other, mention.type) not in placed), span)
            self._entities[span] = placed.setdefault((span, mention.type), self._at(mention, span))
        return tuple(placed.values())

    def relations(self, relations: Sequence[RelationMention]) -> Iterator[RelationMention]:
        used: defaultdict[object, set[Pair]] = defaultdict(set)
        ends = [(self._find_end(relation.head), self._find_end(relation.tail)) for relation in relations]
        for relation, (heads, tails), pairs in zip(relations, ends, self._pairs(ends), strict=True):
            if not (heads and tails):
                self._lose(relation.tail if heads else relation.head, f"the whole {relation.type} relation")
            taken = used[relation.type, relation.head.type, relation.tail.type]
            if pair := next((pair for pair in pairs if pair not in taken), None):
                taken.add(pair)
                head, tail = self._end_at(relation.head, pair[0]), self._end_at(relation.tail, pair[1])
                yield replace(relation, head=head, tail=tail)

    def events(self, events: Sequence[EventMention]) -> Iterator[EventMention]:
        options = [(event, anchor) for event in events if (anchor := self._anchor(event)) is not None]
        in_order = iter(self._in_order([(event, spans) for event, spans in options if spans]))
        # Triggers take turns among themselves. An argument may anchor many events, so only their repeats do.
        rivals: defaultdict[object, dict[Span, list[EventMention]]] = defaultdict(dict)
        for event, spans in options:
            arguments = [(a, found) for a in event.arguments if (found := self._find_end(a.mention))]
            used = rivals[event.trigger is None and (event.type, *(m.text for m in event.mentions()))]
            span = next(in_order) if spans else (0, 0)
            if len(spans) > 1:
                others = [found for _, found in arguments if event.trigger or span not in found]
                span = _nearest(self._beside(spans, span), span, others, used)
            if not event.trigger:
                arguments = _pinned(arguments, span)
            trigger = event.trigger and self._at(event.trigger, span)
            placed = replace(event, trigger=trigger, arguments=self._arguments(arguments, span))
            earlier = used.setdefault(span, [])
            is_given = any(mention.start != UNPLACED for mention in event.mentions()[:1])
            if is_given or placed not in earlier:
                earlier.append(placed)
                yield placed

    def _anchor(self, event: EventMention) -> list[Span] | None:
        """Where its trigger may be, or else its rarest argument. None if the event cannot do without them."""
        if event.trigger:
            spans = self._find(event.trigger)
        else:
            spans = min(filter(None, map(self._find_end, event.mentions())), key=len, default=[])
        if spans or not (event.trigger or (event.arguments and not self._stated(event))):
            return spans
        self._lose(event.mentions()[0], f"the whole {event.type} event")
        return None

    def _lose(self, mention: Mention, what: str) -> None:
        if mention.text in self.missing:
            self.missing[mention.text].append(what)

    def _pairs(self, ends: list[tuple[list[Span], list[Span]]]) -> list[list[Pair]]:
        """For each relation, where its head and tail may be, likeliest first."""
        return [closest_pairs(heads, tails) for heads, tails in ends]

    def _in_order(self, options: list[tuple[EventMention, list[Span]]]) -> list[Span]:
        return in_reading_order([spans for _, spans in options])

    def _beside(self, spans: list[Span], in_order: Span) -> Sequence[Span]:
        """The occurrences that may overrule the one which the reply's order points to."""
        return around(spans, in_order)

    def _arguments(self, options: list[_Found], trigger: Span) -> tuple[Argument, ...]:
        used: defaultdict[str, set[Span]] = defaultdict(set)
        placed = []
        for argument, spans in options:
            taken = used[argument.role]
            if (span := closest(spans, trigger, taken)) not in taken:
                taken.add(span)
                placed.append(replace(argument, mention=self._end_at(argument.mention, span)))
        return tuple(placed)

    def _find(self, mention: Mention, wanted: int = 1) -> list[Span]:
        if mention.start != UNPLACED:
            return [(mention.start, mention.end)]
        if not (spans := self._finder.find(mention.text, wanted)):
            self.missing.setdefault(mention.text, [])
        return spans

    def _find_end(self, mention: Mention) -> list[Span]:
        return self._entities_first(mention, self._find(mention))

    def _entities_first(self, mention: Mention, spans: list[Span]) -> list[Span]:
        """A relation's end or an argument is, where it can be, one of the entities."""
        if len(spans) < 2 or not (entities := [span for span in spans if span in self._entities]):
            return spans
        stated = self._stated(mention)
        return [span for span in entities if stated <= self._stated(self._entities[span])] or entities

    def _at(self, mention: Mention, span: Span) -> Mention:
        return mention.at(self._text[span[0] : span[1]], span[0])

    def _end_at(self, mention: Mention, span: Span) -> Mention:
        entity = self._entities.get(span)
        if not entity or mention.start != UNPLACED or mention.type not in (None, entity.type):
            return self._at(mention, span)
        is_same = not mention.attributes or self._stated(mention) <= self._stated(entity)
        return entity if is_same else self._at(mention, span)

    @staticmethod
    def _stated(item: Mention | EventMention) -> set[tuple[str, object]]:
        pairs = (item.attributes or {}).items()
        return {(name, value) for name, value in pairs if value is not None and value is not False}


def _pinned(arguments: list[_Found], span: Span) -> list[_Found]:
    """The arguments, with the one that anchors their event held at its chosen occurrence."""
    anchor = next((argument for argument, found in arguments if span in found), None)
    return [(argument, [span] if argument is anchor else found) for argument, found in arguments]


def _nearest(
    spans: Sequence[Span], in_order: Span, arguments: list[list[Span]], used: Container[Span]
) -> Span:
    """The unused occurrence nearest to the event's arguments. With none, the order of the reply decides."""

    def distance(span: Span) -> tuple[bool, int, bool]:
        return span in used, sum(gap(closest(found, span), span) for found in arguments), span != in_order

    return min(spans, key=distance)
