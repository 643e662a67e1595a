"""A record as flat rows: one for each entity, relation and event argument."""

import re
from collections.abc import Collection, Iterable, Iterator

from code4uie.export.columns import Spool, Table, typed
from code4uie.export.context import Context
from code4uie.export.spans import Item, provenance
from code4uie.records import Argument, Attributes, Json, Mention, Record

_COLUMNS = (
    *("id", "kind", "type", "text", "start", "end"),
    *("head", "head_type", "head_start", "head_end"),
    *("tail", "tail_type", "tail_start", "tail_end"),
    *("event", "role", "argument", "argument_type", "argument_start", "argument_end"),
    *("argument_confidence", "argument_source", "sentence", "page", "code4uie_confidence", "code4uie_source"),
)
_TAKEN = re.compile(rf"(?:{'|'.join(_COLUMNS)})$|meta_|(?:head_|tail_|argument_)?attr_")
_SHORT_NAMES = {"code4uie_confidence": "confidence", "code4uie_source": "source"}
"""Documents often have a source of their own, and it keeps its name."""
_EMPTY = {"id": str, "kind": str, "type": str, "text": str, "start": int, "end": int, "sentence": str}


def table_rows(record: Record) -> Iterator[Json]:
    """The rows of `record`, each with only the columns that apply to it."""
    return ({_name(column, row): value for column, value in row.items()} for row in _rows(record))


def flat_table(records: Iterable[Record], spool: Spool[str]) -> Table:
    for record in records:
        for row in _rows(record):
            spool.add(row)
    seen = spool.columns
    order = [name for name in _COLUMNS if name in seen] + [name for name in seen if name not in _COLUMNS]
    return spool.table({column: _name(column, seen) for column in order}) if seen else (_EMPTY, iter(()))


def _name(column: str, columns: Collection[str]) -> str:
    short = _SHORT_NAMES.get(column)
    return short if short and short not in columns else column


def _rows(record: Record) -> Iterator[Json]:
    context = Context(record)
    meta = {f"meta_{name}" if _TAKEN.match(name) else name: value for name, value in context.meta.items()}
    for cells, mentions in _findings(record):
        yield {"id": record.id, **cells, **context.evidence(*mentions), **meta}


def _findings(record: Record) -> Iterator[tuple[Json, tuple[Mention, ...]]]:
    for entity in record.entities or ():
        yield {"kind": "entity", "type": entity.type, **_span(entity), **_details(entity)}, (entity,)
    for relation in record.relations or ():
        ends = participant("head", relation.head) | participant("tail", relation.tail)
        yield {"kind": "relation", "type": relation.type, **ends, **_details(relation)}, relation.mentions()
    for number, event in enumerate(record.events or (), 1):
        trigger = (event.trigger,) if event.trigger else ()
        span = _span(event.trigger) | attribute_cells(event.trigger.attributes) if event.trigger else {}
        cells = {"kind": "event", "type": event.type, **span, "event": number, **_details(event)}
        if not event.arguments:
            yield cells, trigger
        for argument in event.arguments:
            filler = participant("argument", argument.mention) | _provenance(argument, "argument_")
            yield {**cells, "role": argument.role, **filler}, (*trigger, argument.mention)


def _span(span: Mention) -> Json:
    return {"text": span.text, "start": span.start, "end": span.end}


def participant(name: str, mention: Mention) -> Json:
    cells = {f"{name}_{field}": getattr(mention, field) for field in ("type", "start", "end")}
    return {name: mention.text, **cells, **attribute_cells(mention.attributes, f"{name}_")}


def _details(item: Item) -> Json:
    return attribute_cells(item.attributes) | _provenance(item, "code4uie_")


def attribute_cells(attributes: Attributes | None, owner: str = "") -> Json:
    return {f"{owner}attr_{name}": typed(value) for name, value in (attributes or {}).items()}


def _provenance(item: Item | Argument, prefix: str) -> Json:
    return {prefix + name: value for name, value in provenance(item).items()}
