"""The Python API for files of results and labels. Each takes paths, `Files(...)` or records."""

import os
from collections.abc import Iterable

from code4uie.options import Method, TaskName
from code4uie.read import read
from code4uie.records import Record
from code4uie.retrieve.index import Examples, Retriever, save_index
from code4uie.score import Evaluation, score

PathLike = str | os.PathLike[str]
Records = PathLike | Iterable[Record]


def evaluate(
    results: Records, gold: Records, *, task: TaskName | None = None, heads: str | None = None
) -> Evaluation:
    """With `heads`, a spaCy model's name or `rule`, an argument needs only the right head word."""
    from code4uie.heads import head_finder

    return score(_records(results), _records(gold), task, head_finder(heads) if heads else None)


def convert(records: Records, output: PathLike, *, to: str | None = None) -> dict[str, int]:
    """Write a table, a graph or an annotation format. Returns counts of what that format cannot hold."""
    from code4uie.export import write

    return write(_records(records), output, to=to)


def write_viewer(results: Records, output: PathLike, *, gold: Records | None = None) -> None:
    """Write one offline HTML page. With `gold`, it shows misses and false hits."""
    from code4uie.view import write_page

    write_page(_records(results), output, gold=None if gold is None else _records(gold))


def build_index(examples: Examples, output: PathLike, *, method: Method | None = None) -> int:
    """Save examples with their embeddings and graph, for use as `examples`. Returns their number."""
    method = method or Method()
    return save_index(
        examples, output, Retriever(method.retrieval or "hybrid", method.encoder, method.anonymiser)
    )


def _records(source: Records) -> Iterable[Record]:
    return read(source) if isinstance(source, str | os.PathLike) else source
