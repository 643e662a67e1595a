"""What a schema and a task ask of the network: one output column for each type, role and attribute value."""

from collections.abc import Hashable, Iterator
from typing import Any

from code4uie.ground import ground
from code4uie.records import UNPLACED, Argument, Attributes, EventMention, Mention, Record, RelationMention
from code4uie.schema.model import Attribute, Class, Role, Schema, Value
from code4uie.task import Task

FILLER = 0
"""Marks a span that may fill a role, where a trigger has the column of its event."""


class Labels:
    def __init__(self, schema: Schema, task: Task) -> None:
        self.schema, self.task = schema, task
        with_bases = schema.needed_by(schema.of_kind(*task.kinds), with_roles=task.with_roles)
        needed = [cls for cls in with_bases if not cls.abstract]
        self.classes = [cls for cls in needed if cls.has_trigger]
        self.out_of_reach = [cls.label for cls in needed if not cls.has_trigger] + [
            f"{cls.label}.{field.label}"
            for cls in self.classes
            for field in cls.values
            if not _options(field)
        ]
        """A student marks words and picks among choices. It cannot give other events, or write a value."""
        entities, relations, events = (
            [cls for cls in self.classes if cls.kind == kind] for kind in ("entities", "relations", "events")
        )
        self.fillers = {"relations": 0, "events": int(bool(relations and events))}
        """The first span columns say what may fill a role. Examples can list one kind without the other."""
        first = self.fillers["events"] + 1
        self.span_classes = dict(enumerate([*entities, *events], first))
        self.entities = range(first, first + len(entities))
        self.triggers = range(self.entities.stop, self.entities.stop + len(events))
        self.relations = relations
        """Their columns come first among those of a link."""
        self.has_links = bool(relations) or any(self.roles(cls) for cls in events)
        # Classes share the columns of a role or an attribute in common, and so learn it together.
        role_names = [("role", role.name) for cls in events for role in self.roles(cls)]
        self.span_columns = _numbered([*range(first)], [*entities, *events], [])
        self.link_columns = _numbered([], relations, role_names)

    def roles(self, cls: Class) -> tuple[Role, ...]:
        return cls.roles if self.task.with_roles else ()

    def column(self, cls: Class) -> int:
        return self._columns(cls)[cls.name]

    def role_column(self, role: Role) -> int:
        return self.link_columns["role", role.name]

    def choices(self, cls: Class, attribute: Attribute) -> dict[int, Value]:
        """The attribute's values by their columns. It has none if its value must be written."""
        return {self._columns(cls)[key]: key[-1] for key in _value_keys(cls, attribute)}

    def class_of(self, kind: Any, item: Any) -> Class:
        """For an item of a `conformed` example."""
        cls = self.schema.find(kind, item.type)
        assert cls
        return cls

    def teaches(self, example: Record) -> bool:
        if self.task.events_given:
            return any(event.trigger for _, event in self.known("events", example.events))
        return any(kind in self.task.kinds for kind in example.labelled)

    def conformed(self, example: Record) -> Record:
        """The example as a perfect student would give it: only what the schema knows, in its spelling."""
        if any(mention.start == UNPLACED for mention in example.mentions()):
            example = ground(example)
        entities = {
            (entity.start, entity.end, cls.name): _typed(entity, cls)
            for cls, entity in self.known("entities", example.entities)
        }
        listed = {(start, end): entity for (start, end, _), entity in entities.items()}

        def filler(role: Role, mention: Mention) -> Mention:
            entity = listed.get((mention.start, mention.end))
            cls = self.schema.find("entities", mention.type or (entity.type if entity else None))
            cls = cls if cls in self.schema.fillers(role) else self.schema.implied(role)
            if cls is None:
                return Mention(mention.text, mention.start, mention.end)
            return entities.get((mention.start, mention.end, cls.name)) or _typed(mention, cls)

        def arguments(cls: Class, event: EventMention) -> Iterator[Argument]:
            for argument in event.arguments if self.task.with_roles else ():
                if isinstance(role := cls.field(argument.role), Role):
                    yield Argument(role.label, filler(role, argument.mention))

        relations = tuple(
            RelationMention(
                cls.label, filler(cls.roles[0], r.head), filler(cls.roles[1], r.tail), _values(cls, r)
            )
            for cls, r in self.known("relations", example.relations)
        )
        events = tuple(
            EventMention(cls.label, event.trigger, tuple(arguments(cls, event)), _values(cls, event))
            for cls, event in self.known("events", example.events)
        )
        # Where an event's trigger is not marked, it is not known which words are no trigger.
        has_events = example.events is not None and self.triggers and all(event.trigger for event in events)
        # Entities help to learn relations and events, even where the task does not ask for them.
        return Record(
            example.id,
            example.text,
            entities=None if example.entities is None else tuple(entities.values()),
            relations=relations if example.relations is not None and self.relations else None,
            events=events if has_events else None,
        )

    def known(self, kind: Any, items: Any) -> Iterator[tuple[Class, Any]]:
        """The items whose class the student learns."""
        for item in items or ():
            if (cls := self.schema.find(kind, item.type)) and cls.name in self._columns(cls):
                yield cls, item

    def _columns(self, cls: Class) -> dict[Hashable, int]:
        return self.link_columns if cls.kind == "relations" else self.span_columns


def fillers_of(cls: Class, item: Any) -> Iterator[tuple[Role, Mention]]:
    """The ends of a conformed relation, or the arguments of a conformed event."""
    if cls.kind == "relations":
        yield from zip(cls.roles, item.mentions(), strict=True)
    elif cls.kind == "events":
        roles = {role.label: role for role in cls.roles}
        yield from ((roles[argument.role], argument.mention) for argument in item.arguments)


def _numbered(first: list[Any], classes: list[Class], roles: list[Any]) -> dict[Hashable, int]:
    values = [key for cls in classes for field in cls.attributes for key in _value_keys(cls, field)]
    keys = dict.fromkeys([*first, *(cls.name for cls in classes), *roles, *values])
    return {key: column for column, key in enumerate(keys)}


def _value_keys(cls: Class, attribute: Attribute) -> list[tuple[str, str, Value]]:
    return [(cls.kind, attribute.name, value) for value in _options(attribute)]


def _options(attribute: Attribute) -> tuple[Value, ...]:
    choices = (True, False) if attribute.type == "bool" else attribute.choices
    return (*choices, attribute.default) if choices else ()


def _typed(mention: Mention, cls: Class) -> Mention:
    return Mention(mention.text, mention.start, mention.end, cls.label, _values(cls, mention), cls.key)


def _values(cls: Class, item: Any) -> Attributes | None:
    """People label the unusual value alone, so an attribute that is left out has its default."""
    values = {attribute.label: attribute.default for attribute in cls.attributes}
    for name, given in (item.attributes or {}).items():
        if isinstance(field := cls.field(name), Attribute) and (value := field.match(given)) is not None:
            values[field.label] = value
    return values or None
