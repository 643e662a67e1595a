"""Records out: flat tables, a graph, and the formats of annotation tools."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from code4uie.errors import InputError
from code4uie.export import annotators, brat, graphml, jsonfiles, tables, tokens
from code4uie.export.rows import table_rows
from code4uie.export.staging import staged
from code4uie.records import Record

__all__ = ["FORMATS", "table_rows", "write"]

_PARTS: dict[str, Callable[[Record], int]] = {
    "relations": lambda record: len(record.relations or ()),
    "events": lambda record: len(record.events or ()),
    "problems": lambda record: len(record.problems),
    "document ids": lambda record: 1,
    "meta fields": lambda record: len(record.meta),
    "attributes": lambda record: sum(
        len(part.attributes or ())
        for parts in (record.mentions(), record.relations or (), record.events or ())
        for part in parts
    ),
    "documents with nothing found": lambda record: not (record.entities or record.relations or record.events),
}


class _Format(NamedTuple):
    write: Callable[..., None]
    """Takes the records, a path and the counts of what is lost."""
    suffixes: tuple[str, ...]
    lacks: tuple[str, ...]
    """The `_PARTS` that it never holds. What it loses only sometimes, its writer counts."""


_ROWS_LACK = ("problems", "documents with nothing found")
_CONLL_LACKS = ("problems", "attributes", "relations", "events", "document ids", "meta fields")
_FORMATS = {
    "records": _Format(jsonfiles.write_records, (".jsonl", ".json"), ()),
    "csv": _Format(tables.write_csv, (".csv",), _ROWS_LACK),
    "xlsx": _Format(tables.write_xlsx, (".xlsx",), _ROWS_LACK),
    "parquet": _Format(tables.write_parquet, (".parquet",), _ROWS_LACK),
    "graphml": _Format(graphml.write_graphml, (".graphml",), (*_ROWS_LACK, "meta fields")),
    "conll": _Format(tokens.write_conll, (".conll", ".iob", ".bio"), _CONLL_LACKS),
    "brat": _Format(brat.write_brat, (), ("problems", "meta fields")),
    "label-studio": _Format(annotators.write_label_studio, (), ("problems",)),
    "doccano": _Format(annotators.write_doccano, (), ("problems",)),
    "spacy": _Format(tokens.write_spacy, (".spacy",), ("problems", "relations", "events")),
}
FORMATS: tuple[str, ...] = tuple(_FORMATS)
_TABLES = ("csv", "xlsx", "parquet")


def write(
    records: Iterable[Record], path: str | os.PathLike[str], *, to: str | None = None, rows: str | None = None
) -> Counter[str]:
    """Write `records` in the format `to`, or else the one that the suffix of `path` names.

    `rows` names the one class that a table is to have.
    Returns counts of what the format could not hold as it was, keyed by a phrase for users.
    """
    file, known = Path(path), ", ".join(FORMATS)
    name = to or next((name for name in FORMATS if file.suffix.lower() in _FORMATS[name].suffixes), None)
    if not name:
        raise InputError(f"The name {file.name} does not tell the format. Give --to one of: {known}.")
    if name not in _FORMATS:
        raise InputError(f"There is no format '{name}'. The formats are: {known}.")
    chosen, lost = _FORMATS[name], Counter[str]()
    if rows is not None:
        if name not in _TABLES:
            raise InputError(
                f"--rows makes a table, and {name} is none. The tables are: {', '.join(_TABLES)}."
            )
        chosen = chosen._replace(write=partial(chosen.write, of=rows), lacks=("problems",))
    with staged(path, folder=name == "brat") as draft:
        chosen.write(_counting(records, chosen.lacks, lost), draft, lost)
    return +lost


def _counting(records: Iterable[Record], parts: tuple[str, ...], lost: Counter[str]) -> Iterator[Record]:
    for record in records:
        for part in parts:
            lost[part] += _PARTS[part](record)
        yield record
