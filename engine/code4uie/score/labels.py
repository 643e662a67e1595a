"""What each measure counts in a document."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

import orjson

from code4uie.records import Argument, EventMention, Mention, Record, loose
from code4uie.score.keys import HeadFinder, Item, Key, argument_key, comparable, key
from code4uie.score.matching import best_pairs, overlap
from code4uie.score.measures import kinds_in
from code4uie.score.values import normal_values


class Label(NamedTuple):
    """One thing that a measure counts."""

    key: Key
    """Equal for a correct label and its gold."""
    name: str
    """A type, a role, or `Type.attribute`."""
    full_name: str
    """With its ends' types for a relation, its event's type for a role, and its value for an attribute."""
    mentions: tuple[Mention, ...]
    item: Item | Argument
    """For an attribute, the item that has it."""

    def __str__(self) -> str:
        return " ".join([self.full_name, *(f'"{mention.text}"' for mention in self.mentions)])


Labels = dict[Key, Label]


def labels_of(
    result: Record | None, gold: Record, measures: Collection[str], head: HeadFinder | None = None
) -> dict[str, tuple[Labels, Labels]]:
    """The result's labels and the gold's, for each measure that this gold document is labelled for."""
    pair = _Pair(comparable(result, gold) if result else Record(gold.id, gold.text), gold, measures, head)
    return {
        measure: (pair.labels(measure, pair.result), pair.labels(measure, gold))
        for measure in measures
        if pair.kinds and (measure == "attributes" or pair.kinds >= kinds_in([measure]))
    }


class _Event(NamedTuple):
    """All that is compared of an event."""

    key: Key
    arguments: frozenset[Key]
    values: frozenset[tuple[str, Hashable]]


class _Pair:
    """A result and its gold. Attributes need both, as they are compared between events that match."""

    def __init__(self, result: Record, gold: Record, measures: Collection[str], head: HeadFinder | None):
        self.result, self._gold, self._head = result, gold, head
        self.kinds = kinds_in(measures).intersection(gold.labelled)
        self._with_arguments = "arguments" in measures

    def labels(self, measure: str, record: Record) -> Labels:
        return {label.key: label for label in getattr(self, f"_{measure}")(record)}

    def _entities(self, record: Record) -> Iterator[Label]:
        for entity in record.entities or ():
            yield Label(key(entity), entity.type or "", entity.type or "", (entity,), entity)

    def _relations(self, record: Record) -> Iterator[Label]:
        for relation in record.relations or ():
            name, head, tail = relation.type, relation.head, relation.tail
            full_name = f"{name}({head.type or '?'}, {tail.type or '?'})" if head.type or tail.type else name
            yield Label(key(relation), name, full_name, (head, tail), relation)

    def _triggers(self, record: Record) -> Iterator[Label]:
        for event in record.events or ():
            if event.trigger:
                yield Label(key(event), event.type, event.type, (event.trigger,), event)

    def _arguments(self, record: Record) -> Iterator[Label]:
        for event in record.events or ():
            for each in event.arguments:
                full_name = f"{event.type}.{each.role}"
                yield Label(self._argument_key(event, each), each.role, full_name, (each.mention,), each)

    def _events(self, record: Record) -> Iterator[Label]:
        seen = Counter[Key]()
        for compared, event in self._distinct_events(record).items():
            # Events that differ only in their values are as many events.
            seen[whole := (*compared.key, compared.arguments)] += 1
            yield Label((*whole, seen[whole]), event.type, event.type, event.mentions(), event)

    def _attributes(self, record: Record) -> Iterator[Label]:
        owners: list[tuple[Hashable, Item]] = []
        for item in self._items(record):
            if isinstance(item, Mention):
                span = item.start, item.end
                owners.append(((span, "" if span in self._untyped else loose(item.type or "")), item))
            elif not isinstance(item, EventMention):
                owners.append((key(item), item))
        if "events" in self.kinds:
            partners = self._partners if record is self.result else {}
            owners += [(partners.get(each, each), e) for each, e in self._distinct_events(record).items()]
        for owner, item in owners:
            for name, value in normal_values(item.attributes, self._not_text).items():
                label = f"{item.type}.{name}" if item.type else name
                full_name = f"{label}={orjson.dumps((item.attributes or {})[name], default=str).decode()}"
                yield Label((loose(name), owner, value), label, full_name, item.mentions(), item)

    def _argument_key(self, event: EventMention, argument: Argument) -> Key:
        exact = argument_key(event, argument)
        return (*exact[:2], self._head(self._gold.text, argument.mention)) if self._head else exact

    def _distinct_events(self, record: Record) -> dict[_Event, EventMention]:
        events = {}
        for event in record.events or ():
            arguments = (self._argument_key(event, a) for a in event.arguments if self._with_arguments)
            values = normal_values(event.attributes, self._not_text) if event.attributes else {}
            named = frozenset((loose(name), value) for name, value in values.items())
            events[_Event(key(event), frozenset(arguments), named)] = event
        return events

    def _items(self, record: Record) -> Iterator[Item]:
        """Those that have attributes, the ends of relations and the fillers of roles among them."""
        for kind in sorted(self.kinds):
            for item in getattr(record, kind) or ():
                inner = kind == "relations" or (kind == "events" and self._with_arguments)
                yield from (part for part in (item, *(item.mentions() if inner else ())) if part.attributes)

    @cached_property
    def _untyped(self) -> set[tuple[int, int]]:
        return {(m.start, m.end) for m in self._items(self._gold) if isinstance(m, Mention) and not m.type}

    @cached_property
    def _not_text(self) -> set[str]:
        return {
            loose(name)
            for item in (*self._items(self.result), *self._items(self._gold))
            for name, value in (item.attributes or {}).items()
            if isinstance(value, int | float)
        }

    @cached_property
    def _partners(self) -> dict[_Event, _Event]:
        """The gold event that each of the result's stands for."""
        given, right = ([*self._distinct_events(record).items()] for record in (self.result, self._gold))
        pairs = best_pairs(given, right, _event_features, _event_likeness)
        return {given[here][0]: right[there][0] for here, there in pairs.items()}


def _event_features(entry: tuple[_Event, EventMention]) -> list[Hashable]:
    compared, event = entry
    parts = (None, compared.arguments, *compared.arguments, *compared.values)
    return [compared, *((compared.key, part) for part in (*parts, *(m.text for m in event.mentions())))]


def _event_likeness(one: tuple[_Event, EventMention], other: tuple[_Event, EventMention]) -> float:
    """Arguments tell apart the events of one type and trigger, and values only break a tie."""
    (ours, our_event), (theirs, their_event) = one, other
    near = any(
        a.text == b.text or overlap(a, b) for a in our_event.mentions() for b in their_event.mentions()
    )
    if ours.arguments and theirs.arguments and not near:
        return 0
    return 1 + near + 1e3 * _share(ours.arguments, theirs.arguments) + _share(ours.values, theirs.values) / 2


def _share(one: frozenset[object], other: frozenset[object]) -> float:
    return len(one & other) / len(one | other) if one or other else 1
