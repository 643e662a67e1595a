"""Give every string its offsets in the text."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from code4uie.ground.choose import around, closest, closest_pair, gap, in_reading_order
from code4uie.ground.find import Finder
from code4uie.records import UNPLACED, Argument, EventMention, Mention, Problem, Record, RelationMention
from code4uie.split import Span

_Found = tuple[Argument, list[Span]]


def ground(record: Record) -> Record:
    """Place each mention that has no offsets. A string that is not in the text becomes a problem."""
    if not (record.entities or record.relations or record.events):
        return record
    placer = _Placer(record.text)
    entities = record.entities and placer.entities(record.entities)
    relations = record.relations and tuple(placer.relations(record.relations))
    events = record.events and tuple(placer.events(record.events))
    problems = record.problems
    if placer.missing:
        problems += tuple(_not_in_text(*missing, record.text) for missing in placer.missing.items())
    return Record(record.id, record.text, record.meta, entities, relations, events, problems)


def _not_in_text(string: str, lost: list[str], text: str) -> Problem:
    detail = f"{string} (so {' and '.join(dict.fromkeys(lost))} is left out)" if lost else string
    return Problem("not-in-text", detail, 0, len(text))


class _Placer:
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
        used: defaultdict[object, set[tuple[Span, Span]]] = defaultdict(set)
        for relation in relations:
            heads, tails = self._find_end(relation.head), self._find_end(relation.tail)
            if not (heads and tails):
                end = relation.tail if heads else relation.head
                self.missing[end.text].append(f"the whole {relation.type} relation")
                continue
            taken = used[relation.type, relation.head.type, relation.tail.type]
            if (pair := closest_pair(heads, tails, taken)) not in taken:
                taken.add(pair)
                head, tail = self._end_at(relation.head, pair[0]), self._end_at(relation.tail, pair[1])
                yield replace(relation, head=head, tail=tail)

    def events(self, events: Sequence[EventMention]) -> Iterator[EventMention]:
        options = [(event, anchor) for event in events if (anchor := self._anchor(event)) is not None]
        in_order = iter(in_reading_order([spans for _, spans in options if spans]))
        # Triggers take turns among themselves. An argument may anchor many events, so only their repeats do.
        rivals: defaultdict[object, dict[Span, list[EventMention]]] = defaultdict(dict)
        for event, spans in options:
            arguments = [(a, found) for a in event.arguments if (found := self._find_end(a.mention))]
            used = rivals[event.trigger is None and (event.type, *(m.text for m in event.mentions()))]
            span = next(in_order) if spans else (0, 0)
            if len(spans) > 1:
                span = _nearest(spans, span, [found for _, found in arguments if found != spans], used)
            if not event.trigger:
                arguments = _pinned(arguments, spans, span)
            trigger = event.trigger and self._at(event.trigger, span)
            placed = replace(event, trigger=trigger, arguments=self._arguments(arguments, span))
            others = used.setdefault(span, [])
            is_given = any(mention.start != UNPLACED for mention in event.mentions()[:1])
            if is_given or placed not in others:
                others.append(placed)
                yield placed

    def _anchor(self, event: EventMention) -> list[Span] | None:
        """Where its trigger may be, or else its rarest argument. None if the event cannot do without them."""
        if event.trigger:
            spans = self._find(event.trigger)
        else:
            spans = min(filter(None, map(self._find_end, event.mentions())), key=len, default=[])
        if spans or not (event.trigger or (event.arguments and not _stated(event))):
            return spans
        self.missing[event.mentions()[0].text].append(f"the whole {event.type} event")
        return None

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
        """A relation's end or an argument is, where it can be, one of the entities."""
        spans = self._find(mention)
        if len(spans) < 2 or not (entities := [span for span in spans if span in self._entities]):
            return spans
        stated = _stated(mention)
        return [span for span in entities if stated <= _stated(self._entities[span])] or entities

    def _at(self, mention: Mention, span: Span) -> Mention:
        return mention.at(self._text[span[0] : span[1]], span[0])

    def _end_at(self, mention: Mention, span: Span) -> Mention:
        entity = self._entities.get(span)
        is_entity = entity and mention.start == UNPLACED and mention.type in (None, entity.type)
        return (
            entity
            if entity and is_entity and _stated(mention) <= _stated(entity)
            else self._at(mention, span)
        )


def _stated(item: Mention | EventMention) -> set[tuple[str, object]]:
    pairs = (item.attributes or {}).items()
    return {(name, value) for name, value in pairs if value is not None and value is not False}


def _pinned(arguments: list[_Found], spans: list[Span], span: Span) -> list[_Found]:
    """The arguments, with the one that anchors their event held at its chosen occurrence."""
    anchor = next((argument for argument, found in arguments if found == spans), None)
    return [(argument, [span] if argument is anchor else found) for argument, found in arguments]


def _nearest(spans: list[Span], in_order: Span, arguments: list[list[Span]], used: Container[Span]) -> Span:
    """The unused occurrence nearest to the event's arguments. With none, the order of the reply decides."""

    def distance(span: Span) -> tuple[bool, int, bool]:
        return span in used, sum(gap(closest(found, span), span) for found in arguments), span != in_order

    return min(around(spans, in_order), key=distance)
