"""A knowledge graph: an entity is one node however often it is named, and each edge quotes its source."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

import orjson

from code4uie.export import xmltext
from code4uie.export.context import Context
from code4uie.export.spans import place
from code4uie.records import Attributes, Json, Mention, Record

_SHARED_KEYS = {"label": "string", "kind": "string", "document": "string", "sentence": "string"}
_SHARED_KEYS |= {"page": "int", "attributes": "string"}
_KEYS = {"node": _SHARED_KEYS | {"type": "string", "mentions": "int"}, "edge": _SHARED_KEYS}

Data = Mapping[str, str | int | None]


class _Graph:
    """Holds the entities. Event nodes and edges are never merged, so they leave as XML at once."""

    def __init__(self, lost: Counter[str]) -> None:
        self._lost = lost
        self._entities: dict[tuple[str | None, str], tuple[str, str]] = {}
        """By type and caseless name: the node's id, and the name as it was first spelled."""
        self._mentions: Counter[str] = Counter()
        self._serial = count()

    def add(self, record: Record) -> Iterator[str]:
        """Merge the record's entities, and yield its event nodes and edges."""
        context, nodes = Context(record), self._merge(record)

        def origin(attributes: Attributes | None, *mentions: Mention) -> Data:
            source: Json = {"document": record.id, "sentence": context.sentence(*mentions)}
            values = orjson.dumps(attributes).decode() if attributes else None
            return source | {"page": context.page(mentions[0]), "attributes": values}

        for relation in record.relations or ():
            data = {"label": relation.type, "kind": "relation"}
            head, tail = (nodes[place(end)] for end in relation.mentions())
            yield self._edge(head, tail, {**data, **origin(relation.attributes, *relation.mentions())})
        for event in record.events or ():
            node = f"n{next(self._serial)}"
            data = {"label": event.trigger.text, "kind": "event", "type": event.type}
            yield self._element("node", f'id="{node}"', {**data, **origin(event.attributes, event.trigger)})
            for argument in event.arguments:
                filler = argument.mention
                data = {"label": argument.role, "kind": "argument"}
                yield self._edge(node, nodes[place(filler)], {**data, **origin(None, event.trigger, filler)})

    def entity_nodes(self) -> Iterator[str]:
        for (type_, _), (node, label) in self._entities.items():
            data: Data = {"label": label, "kind": "entity", "type": type_, "mentions": self._mentions[node]}
            yield self._element("node", f'id="{node}"', data)

    def _merge(self, record: Record) -> dict[tuple[int, int, str | None], str]:
        """The node of each span. One with no type takes that of an entity at the same place."""
        ends = (end for relation in record.relations or () for end in relation.mentions())
        fillers = (argument.mention for event in record.events or () for argument in event.arguments)
        nodes: dict[tuple[int, int, str | None], str] = {}
        for mention in (*(record.entities or ()), *ends, *fillers):
            if place(mention) in nodes:
                continue
            self._lost["attributes of entities"] += len(mention.attributes or ())
            label = " ".join(mention.text.split())
            name = mention.type, label.casefold()
            if name not in self._entities:
                self._entities[name] = f"n{next(self._serial)}", label
            node = nodes[place(mention)] = self._entities[name][0]
            self._mentions[node] += 1
            nodes.setdefault((mention.start, mention.end, None), node)
        return nodes

    def _edge(self, source: str, target: str, data: Data) -> str:
        return self._element("edge", f'id="e{next(self._serial)}" source="{source}" target="{target}"', data)

    def _element(self, tag: str, identity: str, data: Data) -> str:
        fields = "".join(
            f'<data key="{tag}_{name}">{xmltext.escaped(str(value), self._lost)}</data>'
            for name, value in data.items()
            if value is not None
        )
        return f"<{tag} {identity}>{fields}</{tag}>\n"


def write_graphml(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    graph = _Graph(lost)
    # A streaming reader needs a node before its edges, and the entities are complete only at the end.
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as spool,
        path.open("w", encoding="utf-8") as file,
    ):
        for record in records:
            spool.writelines(graph.add(record))
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for tag, keys in _KEYS.items():
            for name, kind in keys.items():
                file.write(f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{kind}"/>\n')
        file.write('<graph edgedefault="directed">\n')
        file.writelines(graph.entity_nodes())
        spool.seek(0)
        shutil.copyfileobj(spool, file)
        file.write("</graph>\n</graphml>\n")
