"""Results as labelled spans, in layers: a word may be an entity, a relation's end and an argument at once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from code4uie.records import Argument, EventMention, Mention, Record, RelationMention


class Mark(NamedTuple):
    item: Mention | RelationMention | EventMention | Argument
    name: str
    """The item's type or role."""
    spans: tuple[tuple[Mention, str], ...]
    """Each with what it is marked as."""


def _entities(record: Record) -> Iterator[Mark]:
    for entity in record.entities or ():
        yield Mark(entity, entity.type or "", ((entity, entity.type or ""),))


def _relations(record: Record) -> Iterator[Mark]:
    for each in record.relations or ():
        ends = tuple(
            (end, f"a related {end.type}" if end.type else "a relation's end") for end in each.mentions()
        )
        yield Mark(each, each.type, ends)


def _events(record: Record) -> Iterator[Mark]:
    for event in record.events or ():
        yield Mark(event, event.type, ((event.trigger, event.type),) if event.trigger else ())


def _arguments(record: Record) -> Iterator[Mark]:
    for event in record.events or ():
        yield from (Mark(each, each.role, ((each.mention, each.role),)) for each in event.arguments)


LAYERS: tuple[Callable[[Record], Iterator[Mark]], ...] = (_entities, _relations, _events, _arguments)
