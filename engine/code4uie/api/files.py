"""Converting and indexing, from Python. Each takes paths, `Files(...)` or records."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from code4uie.options import Method
from code4uie.read import read
from code4uie.records import Record, loose
from code4uie.retrieve.index import Examples, Retriever, save_index
from code4uie.store.database import saved_database

PathLike = str | os.PathLike[str]
Records = PathLike | Iterable[Record]


def convert(
    records: Records, output: PathLike, *, to: str | None = None, rows: str | None = None
) -> dict[str, int]:
    """Write a table, a graph or an annotation format. Returns counts of what that format cannot hold.

    With `rows`, a table has a row for each item of that class, and a column for each role and value.
    """
    from code4uie.export import write

    return write(records_of(records), output, to=to, rows=rows and as_labelled(rows, records))


def as_labelled(wanted: str, results: Records) -> str:
    """Results have only a class's label. A job beside them also knows its name in the schema."""
    from code4uie.export.class_rows import KIND_NAMES, kind_and_name

    db = saved_database(Path(results).resolve()) if isinstance(results, str | os.PathLike) else None
    if not db:
        return wanted
    with closing(db):
        labels = (db.fact("scoring") or {}).get("labels", {})
    kinds, name = kind_and_name(wanted)
    found = ((kind, label) for kind in kinds if (label := labels.get(kind, {}).get(loose(name))))
    return next(
        (f"{KIND_NAMES[kind]}:{label}" for kind, label in found if loose(label) != loose(name)), wanted
    )


def build_index(examples: Examples, output: PathLike, *, method: Method | None = None) -> int:
    """Save examples with their embeddings and graph, for use as `examples`. Returns their number."""
    method = method or Method()
    return save_index(
        examples, output, Retriever(method.retrieval or "hybrid", method.encoder, method.anonymiser)
    )


def records_of(source: Records) -> Iterable[Record]:
    return read(source) if isinstance(source, str | os.PathLike) else source
