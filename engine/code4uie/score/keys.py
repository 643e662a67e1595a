"""What must be equal for an item to count as correct."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from code4uie.records import Argument, EventMention, Mention, Record, RelationMention, loose

Key = tuple[Any, ...]
Item = Mention | RelationMention | EventMention
HeadFinder = Callable[[str, Mention], int]
"""Gives the offset of a mention's head word in a text."""


def key(item: Item) -> Key:
    """Of an entity, a relation or a trigger. An event with no trigger has only its type."""
    if isinstance(item, RelationMention):
        return loose(item.type), *((end.start, end.end, loose(end.type or "")) for end in item.mentions())
    span = item.trigger if isinstance(item, EventMention) else item
    return (loose(item.type or ""), (span.start, span.end, "")) if span else (loose(item.type or ""),)


def argument_key(event: EventMention, argument: Argument) -> Key:
    return loose(argument.role), loose(event.type), argument.mention.start, argument.mention.end


def comparable(result: Record, gold: Record) -> Record:
    """The result without what the gold does without: the types of some relation ends, and some triggers."""
    untyped = {(end.start, end.end) for r in gold.relations or () for end in r.mentions() if not end.type}
    if untyped and result.relations:

        def as_gold(end: Mention) -> Mention:
            return replace(end, type=None) if (end.start, end.end) in untyped else end

        result = replace(result, relations=tuple(relation.map(as_gold) for relation in result.relations))
    if result.events and (bare := {loose(event.type) for event in gold.events or () if not event.trigger}):
        bare -= {loose(event.type) for event in gold.events or () if event.trigger}
        events = (replace(e, trigger=None) if loose(e.type) in bare else e for e in result.events)
        result = replace(result, events=tuple(events))
    return result
