"""A record as annotation tools see it: numbered spans, and labelled arrows between them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Literal

from code4uie.records import Argument, EventMention, Json, Mention, Record, RelationMention

Item = Mention | RelationMention | EventMention

MAX_CHOICES = 50
_WORD = re.compile(r"\S{1,20}")
_WORDS_TRIED = 30


@dataclass(frozen=True, slots=True)
class Span:
    kind: Literal["entity", "event", "no-trigger", "span"]
    """A "span" is a relation's end or an argument that is not among the record's entities.

    The tools need words for each event, so one with "no-trigger" is put on some that are not its own.
    """
    type: str
    mention: Mention


class NumberedSpans:
    """`relations` holds each one's head and tail, and `events` its trigger and fillers, by place in `all`."""

    def __init__(self, record: Record, lost: Counter[str]) -> None:
        self.all = [Span("entity", entity.type or "", entity) for entity in record.entities or ()]
        self._record = record
        self._numbers: dict[object, int] = {}
        for number, span in enumerate(self.all):
            self._numbers[place(span.mention)] = self._numbers[_identity(span.mention)] = number
        self.relations = [(r, self._number(r.head), self._number(r.tail)) for r in record.relations or ()]
        self.events: list[tuple[EventMention, int, list[tuple[str, int]]]] = []
        for event in record.events or ():
            if not (anchor := event.trigger or self._spare_word(event)):
                lost["events in empty documents"] += 1
                continue
            fillers = [(argument.role, self._number(argument.mention)) for argument in event.arguments]
            self.events.append((event, len(self.all), fillers))
            marker = replace(
                anchor, attributes=event.attributes, key=(), confidence=event.confidence, source=event.source
            )
            self.all.append(Span("event" if event.trigger else "no-trigger", event.type, marker))
            count_details(event.arguments, lost)

    def _number(self, mention: Mention) -> int:
        """A mention is the span at its place, unless it has other values."""
        identity = _identity(mention) if mention.attributes else place(mention)
        number = self._numbers.setdefault(identity, len(self.all))
        if number == len(self.all):
            self.all.append(Span("span", mention.type or "", mention))
        return number

    def _spare_word(self, event: EventMention) -> Mention | None:
        """One near the first argument. Some readers of BRAT refuse two spans on the same words."""
        start = event.arguments[0].mention.start if event.arguments else 0
        near = list(islice(_WORD.finditer(self._record.text, start), _WORDS_TRIED))
        if not near:
            return None
        word = next((word for word in near if word.span() not in self._taken), near[0])
        self._taken.add(word.span())
        return Mention(word[0], *word.span())

    @cached_property
    def _taken(self) -> set[tuple[int, int]]:
        return {(mention.start, mention.end) for mention in self._record.mentions()}


class Choices:
    """The values that a tool offers for each attribute. Free text and numbers would be a list without end."""

    def __init__(self, spell: Callable[[object], str]) -> None:
        self._spell = spell
        self.offered: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """Each value as the tool spells it, by its `repr`, in which true is not 1."""

    def choice(self, attribute: str, value: object) -> str | None:
        """None once the list is full. A flag offers both values, as no value would mean unknown."""
        offered = self.offered[attribute]
        if len(offered) < MAX_CHOICES and repr(value) not in offered:
            values = (False, True) if isinstance(value, bool) else [value]
            offered |= {repr(each): self._spell(each) for each in values}
        return offered.get(repr(value))


def place(mention: Mention) -> tuple[int, int, str | None]:
    return mention.start, mention.end, mention.type


def provenance(item: Item | Argument) -> Json:
    given = {"confidence": item.confidence, "source": item.source}
    return {name: value for name, value in given.items() if value is not None}


def details(item: Item | Argument) -> Json:
    """What a record says of an item, and an annotator does not."""
    return provenance(item) | ({"key": list(item.key)} if isinstance(item, Mention) and item.key else {})


def count_details(items: Iterable[Item | Argument], lost: Counter[str]) -> None:
    lost.update(f"{name}s" for item in items for name in details(item))


def _identity(mention: Mention) -> object:
    return place(mention), frozenset((mention.attributes or {}).items())
