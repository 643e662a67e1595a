"""Converting and indexing, from Python. Each takes paths, `Files(...)` or records."""

import os
from collections.abc import Iterable

from code4uie.options import Method
from code4uie.read import read
from code4uie.records import Record
from code4uie.retrieve.index import Examples, Retriever, save_index

PathLike = str | os.PathLike[str]
Records = PathLike | Iterable[Record]


def convert(records: Records, output: PathLike, *, to: str | None = None) -> dict[str, int]:
    """Write a table, a graph or an annotation format. Returns counts of what that format cannot hold."""
    from code4uie.export import write

    return write(records_of(records), output, to=to)


def build_index(examples: Examples, output: PathLike, *, method: Method | None = None) -> int:
    """Save examples with their embeddings and graph, for use as `examples`. Returns their number."""
    method = method or Method()
    return save_index(
        examples, output, Retriever(method.retrieval or "hybrid", method.encoder, method.anonymiser)
    )


def records_of(source: Records) -> Iterable[Record]:
    return read(source) if isinstance(source, str | os.PathLike) else source
