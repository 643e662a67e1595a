"""A knowledge graph: an entity is one node however often it is named, and each edge quotes its source."""

import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from code4uie.export import xmltext
from code4uie.export.columns import as_text, common_type, type_of
from code4uie.export.context import Context
from code4uie.export.rows import attribute_cells, participant
from code4uie.export.spans import provenance
from code4uie.records import Argument, EventMention, Json, Mention, Record, RelationMention

_TYPE_NAMES = {str: "string", int: "long", float: "double", bool: "boolean"}
_DISPUTED = object()


@dataclass(slots=True)
class _Entity:
    node: str
    label: str
    names: dict[str, None] | None
    """Each way that the texts spell a thing that has a key."""
    mentions: int = 0
    values: Json = field(default_factory=dict)


class _Graph:
    """Holds the entities. Event nodes and edges are never merged, so they leave as XML at once."""

    def __init__(self, lost: Counter[str]) -> None:
        self._lost = lost
        self._entities: dict[tuple[str | None, Hashable], _Entity] = {}
        self._keys: dict[tuple[str, str], tuple[str, set[type]]] = {("node", "label"): ("node_label", set())}
        """The id of each name for data on nodes or edges, and the types that it has had."""
        self._serial = count()

    def add(self, record: Record) -> Iterator[str]:
        """Merge the record's entities, and yield its event nodes and edges."""
        context = Context(record)
        counted: set[tuple[int, int, str]] = set()
        typed_at: dict[tuple[int, int], str] = {}

        def node_of(mention: Mention) -> str:
            """A mention with no type is what a typed one at the same place is."""
            place = mention.start, mention.end
            if mention.type is None and place in typed_at:
                return typed_at[place]
            entity = self._merge(mention)
            entity.mentions += (*place, entity.node) not in counted
            counted.add((*place, entity.node))
            if mention.type:
                typed_at.setdefault(place, entity.node)
            return entity.node

        def origin(item: RelationMention | EventMention | Argument, *mentions: Mention) -> Json:
            # Graph libraries keep the name `source` for an edge's first end.
            data = {"document": record.id, "confidence": item.confidence, "code4uie_source": item.source}
            if not isinstance(item, Argument) and item.attributes:
                data |= {"attributes": as_text(item.attributes), **attribute_cells(item.attributes)}
            return data | context.evidence(*mentions)

        for entity in record.entities or ():
            node_of(entity)
            self._lost.update(f"{name}s of entities" for name in provenance(entity))
        for relation in record.relations or ():
            head, tail = map(context.described, relation.mentions())
            data = {"label": relation.type, "kind": "relation", **origin(relation, head, tail)}
            data |= participant("head", head) | participant("tail", tail)
            yield self._edge(node_of(head), node_of(tail), data)
        for event in record.events or ():
            node, trigger = f"n{next(self._serial)}", (event.trigger,) if event.trigger else ()
            data = {"label": trigger[0].text if trigger else event.type, "kind": "event", "type": event.type}
            yield self._element("node", f'id="{node}"', data | origin(event, *(trigger or event.mentions())))
            for argument in event.arguments:
                filler = context.described(argument.mention)
                data = {"label": argument.role, "kind": "argument", **origin(argument, *trigger, filler)}
                yield self._edge(node, node_of(filler), data | participant("argument", filler))

    def entity_nodes(self) -> Iterator[str]:
        for (type_, _), entity in self._entities.items():
            agreed = {name: value for name, value in entity.values.items() if value is not _DISPUTED}
            self._lost["values on which an entity's mentions differ"] += len(entity.values) - len(agreed)
            data: Json = {"label": entity.label, "kind": "entity", "type": type_, "mentions": entity.mentions}
            data |= {"names": entity.names and as_text(list(entity.names)), **attribute_cells(agreed)}
            yield self._element("node", f'id="{entity.node}"', data)

    def keys(self) -> Iterator[str]:
        for (tag, name), (key, types) in self._keys.items():
            kind = _TYPE_NAMES.get(common_type(types), "string")
            quoted = xmltext.escaped(name, self._lost)
            yield f'<key id="{key}" for="{tag}" attr.name="{quoted}" attr.type="{kind}"/>\n'

    def _merge(self, mention: Mention) -> _Entity:
        """By the values of its key, or if any of those is unknown, by its words."""
        values, words = mention.attributes or {}, " ".join(mention.text.split())
        key = [values.get(name) for name in mention.key]
        has_key = bool(key) and not any(_folded(value) in (None, "") for value in key)
        name = frozenset(zip(mention.key, map(_folded, key), strict=True)) if has_key else _folded(words)
        if not (entity := self._entities.get((mention.type, name))):
            label = ", ".join(map(as_text, key)) if has_key else words
            entity = _Entity(f"n{next(self._serial)}", label, {} if has_key else None)
            self._entities[mention.type, name] = entity
        if entity.names is not None:
            entity.names[words] = None
        for attribute, value in values.items():
            if value is not None and _folded(entity.values.setdefault(attribute, value)) != _folded(value):
                entity.values[attribute] = _DISPUTED
        return entity

    def _edge(self, source: str, target: str, data: Json) -> str:
        return self._element("edge", f'id="e{next(self._serial)}" source="{source}" target="{target}"', data)

    def _element(self, tag: str, identity: str, data: Json) -> str:
        fields = []
        for name, value in data.items():
            if value is None:
                continue
            if (tag, name) not in self._keys:
                is_plain = name.isascii() and name.isidentifier()
                self._keys[tag, name] = f"{tag}_{name if is_plain else len(self._keys)}", set()
            key, types = self._keys[tag, name]
            types.add(type_of(value))
            fields.append(f'<data key="{key}">{xmltext.escaped(as_text(value), self._lost)}</data>')
        return f"<{tag} {identity}>{''.join(fields)}</{tag}>\n"


def _folded(value: Hashable) -> Hashable:
    """Text without its case and spacing."""
    if not isinstance(value, str):
        return value
    return " ".join(unicodedata.normalize("NFC", value).casefold().split())


def write_graphml(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    graph = _Graph(lost)
    # Readers need the keys and the entities first, and those are complete only at the end.
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as entities,
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as rest,
        path.open("w", encoding="utf-8") as file,
    ):
        for record in records:
            rest.writelines(graph.add(record))
        entities.writelines(graph.entity_nodes())
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        file.writelines(graph.keys())
        file.write('<graph edgedefault="directed">\n')
        for spool in (entities, rest):
            spool.seek(0)
            shutil.copyfileobj(spool, file)
        file.write("</graph>\n</graphml>\n")
