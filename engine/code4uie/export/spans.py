"""A record as annotation tools see it: numbered spans, and labelled arrows between them."""

from dataclasses import dataclass, replace
from typing import Literal

from code4uie.records import EventMention, Mention, Record


@dataclass(frozen=True, slots=True)
class Span:
    kind: Literal["entity", "event", "span"]
    """A "span" is a relation's end or an argument that is not among the record's entities."""
    type: str
    mention: Mention


class NumberedSpans:
    """`relations` holds each one's head and tail, and `events` its trigger and fillers, by place in `all`."""

    def __init__(self, record: Record) -> None:
        self.all = [Span("entity", entity.type or "", entity) for entity in record.entities or ()]
        self._numbers = {place(span.mention): number for number, span in enumerate(self.all)}
        self.relations = [(r, self._number(r.head), self._number(r.tail)) for r in record.relations or ()]
        self.events: list[tuple[EventMention, int, list[tuple[str, int]]]] = []
        for event in record.events or ():
            fillers = [(argument.role, self._number(argument.mention)) for argument in event.arguments]
            self.events.append((event, len(self.all), fillers))
            self.all.append(Span("event", event.type, replace(event.trigger, attributes=event.attributes)))

    def _number(self, mention: Mention) -> int:
        number = self._numbers.setdefault(place(mention), len(self.all))
        if number == len(self.all):
            self.all.append(Span("span", mention.type or "", mention))
        return number


def place(mention: Mention) -> tuple[int, int, str | None]:
    return mention.start, mention.end, mention.type
