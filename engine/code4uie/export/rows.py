"""A record as flat rows: one for each entity, relation and event argument."""

import re
from collections.abc import Iterator

from code4uie.export.context import Context
from code4uie.records import Attributes, Json, Mention, Record

COLUMNS = (
    *("id", "kind", "type", "text", "start", "end"),
    *("head", "head_type", "head_start", "head_end"),
    *("tail", "tail_type", "tail_start", "tail_end"),
    *("event", "role", "argument", "argument_type", "argument_start", "argument_end"),
    *("sentence", "page"),
)
_TAKEN = re.compile(rf"(?:{'|'.join(COLUMNS)})$|meta_|(?:head_|tail_|argument_)?attr_")


def table_rows(record: Record) -> Iterator[Json]:
    """The rows of `record`, each with only the columns that apply to it."""
    context = Context(record)
    meta = {
        f"meta_{name}" if _TAKEN.match(name) else name: value
        for name, value in record.meta.items()
        if value is not context.page_starts or name != "page_starts"
    }
    for cells, mentions in _findings(record):
        row = {"id": record.id, **cells, "sentence": context.sentence(*mentions)}
        if page := context.page(mentions[0]):
            row["page"] = page
        yield row | meta


def _findings(record: Record) -> Iterator[tuple[Json, tuple[Mention, ...]]]:
    for entity in record.entities or ():
        yield {"kind": "entity", "type": entity.type, **_span(entity)}, (entity,)
    for relation in record.relations or ():
        ends = _participant("head", relation.head) | _participant("tail", relation.tail)
        cells = {"kind": "relation", "type": relation.type, **ends, **_attributes(relation.attributes)}
        yield cells, relation.mentions()
    for number, event in enumerate(record.events or (), 1):
        cells = {"kind": "event", "type": event.type, **_span(event.trigger), "event": number}
        cells |= _attributes(event.attributes)
        if not event.arguments:
            yield cells, (event.trigger,)
        for argument in event.arguments:
            filled = {**cells, "role": argument.role, **_participant("argument", argument.mention)}
            yield filled, (event.trigger, argument.mention)


def _span(span: Mention) -> Json:
    return {"text": span.text, "start": span.start, "end": span.end, **_attributes(span.attributes)}


def _participant(name: str, mention: Mention) -> Json:
    cells = {f"{name}_{field}": getattr(mention, field) for field in ("type", "start", "end")}
    return {name: mention.text, **cells, **_attributes(mention.attributes, f"{name}_")}


def _attributes(attributes: Attributes | None, owner: str = "") -> Json:
    return {f"{owner}attr_{name}": value for name, value in (attributes or {}).items()}
