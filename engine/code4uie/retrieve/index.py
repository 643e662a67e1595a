"""Open, build and cache a pool of examples and the means to search it."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from code4uie.errors import InputError
from code4uie.options import Retrieval
from code4uie.read import digest, read, record_or_raise, rows_from
from code4uie.records import Record
from code4uie.retrieve import folders
from code4uie.retrieve.baselines import Baseline
from code4uie.retrieve.pool import Pool, damaged, holds_only_an_index, is_index, write_pool
from code4uie.schema.model import Schema
from code4uie.task import Task

log = logging.getLogger("code4uie")

PathLike = str | os.PathLike[str]
Examples = PathLike | Iterable[PathLike] | Iterable[Record | Mapping[str, Any]]


class Search(Protocol):
    def search(self, sentences: Sequence[Record], count: int) -> list[list[int]]:
        """For each sentence, up to `count` positions in the pool, best first."""


@dataclass(frozen=True)
class Retriever:
    """How examples are found. An encoder or anonymiser of None is the retrieval's own default."""

    retrieval: Retrieval = "hybrid"
    encoder: str | None = None
    anonymiser: str | None = None

    @property
    def column(self) -> str | None:
        """The column that holds vectors which the user computed."""
        kind, _, column = (self.encoder or "").partition(":")
        return column if kind == "column" else None

    @property
    def has_index(self) -> bool:
        return self.retrieval in ("hybrid", "embedding", "anonymous")


def open_pool(
    examples: Examples,
    column: str | None = None,
    for_training: Callable[[Iterable[Record]], Iterable[Record]] | None = None,
) -> Pool:
    """The examples as a pool: an index as it is, and anything else through the cache.

    `for_training` makes it a student's pool, of the records that it lets through.
    """
    chosen_by, eager = for_training or iter, not for_training
    sources = [examples] if isinstance(examples, str | os.PathLike) else list(examples)
    paths = [source for source in sources if isinstance(source, str | os.PathLike)]
    if len(paths) == 1 and is_index(Path(paths[0])) and not for_training:
        return Pool(Path(paths[0]))
    paths = [Path(path, "examples.jsonl") if is_index(Path(path)) else path for path in paths]
    if paths:
        return _cached_pool([digest(paths), column, eager], lambda: chosen_by(read(paths)), column, eager)
    given = [record_or_raise(row, "example ") for row in rows_from(sources)]  # type: ignore[arg-type]
    key = folders.name_for([record.to_json() for record in given])
    return _cached_pool([key, column, eager], lambda: chosen_by(given), column, eager)


def narrowed(pool: Pool, task: Task, column: str | None) -> Pool:
    """The pool without the examples that have nothing to teach this task."""

    def teaches(example: Record) -> bool:
        return bool(example.events if task.events_given else set(example.labelled) & set(task.kinds))

    useful = [bool(set(kinds) & set(task.kinds)) for kinds in pool.labelled]
    if not any(useful):
        raise InputError(f"no example is labelled with {' or '.join(task.kinds)}, which this job extracts")
    if all(useful) and not task.events_given:
        return pool
    key = [pool.fingerprint, task.kinds, task.events_given]
    return _cached_pool(key, lambda: filter(teaches, pool), column)


def _cached_pool(
    key: object, records: Callable[[], Iterable[Record]], column: str | None, eager: bool = True
) -> Pool:
    return Pool(folders.cached(key, lambda to: write_pool(records(), to, keep_column=column, eager=eager)))


def open_search(pool: Pool, retriever: Retriever, schema: Schema, task: Task) -> Search:
    if not retriever.has_index:
        return Baseline(pool, retriever.retrieval, schema, task)
    return load_search(search_folder(pool, retriever), retriever)


def search_folder(pool: Pool, retriever: Retriever) -> Path:
    """Where a search's files are: beside the pool if they were saved there, or else built in the cache."""

    def build(folder: Path) -> None:
        log.info("Indexing %s example sentences, once", f"{len(pool):,}")
        search_class, encoder = _class_and_encoder(retriever)
        search_class.write(pool, encoder, folder)

    if built_retriever(pool) == retriever:
        return pool.folder / "search"
    models = [_version_of(name) for name in (retriever.encoder, retriever.anonymiser)]
    return folders.cached([pool.fingerprint, retriever.retrieval, models], build)


def load_search(folder: Path, retriever: Retriever) -> Search:
    search_class, encoder = _class_and_encoder(retriever)
    try:
        search: Search = search_class(folder, encoder)
    except (OSError, ValueError, RuntimeError) as error:
        raise damaged(folder, error) from None
    return search


def built_retriever(pool: Pool) -> Retriever | None:
    """The retriever whose search files `save_index` put beside the pool."""
    return Retriever(**pool.built_for) if pool.built_for else None


def save_index(examples: Examples, output: PathLike, retriever: Retriever) -> int:
    """Returns the number of distinct sentences in the index."""
    if not retriever.has_index:
        raise InputError(f"{retriever.retrieval} retrieval needs no index")
    folder = Path(output)
    if folder.exists() and not holds_only_an_index(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{output} is not an index, or holds other files too. Choose another name")
    pool = open_pool(examples, retriever.column)
    search = search_folder(pool, retriever)

    def build(draft: Path) -> None:
        pool.copy_to(draft, built_for=vars(retriever))
        shutil.copytree(search, draft / "search")
        shutil.rmtree(folder, ignore_errors=True)

    folders.create(folder, build)
    return len(pool)


def _version_of(model: str | None) -> object:
    """A model's name, or its files' sizes and times: one on disk can be trained again under the same name."""
    if not (model and Path(model).exists()):
        return model
    files = [path for path in (Path(model), *sorted(Path(model).rglob("*"))) if path.is_file()]
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _class_and_encoder(retriever: Retriever) -> tuple[Any, Any]:
    """The class that builds and loads the search files, and its encoder. numpy is imported only now."""
    if retriever.retrieval == "hybrid" and not retriever.column:
        from code4uie.retrieve import hybrid, static

        return hybrid.Hybrid, retriever.encoder or static.DEFAULT_ENCODER
    from code4uie.retrieve.embedding import DEFAULT_ANONYMISER, DEFAULT_ENCODER, Embedding, encoder_for

    anonymiser = retriever.anonymiser or DEFAULT_ANONYMISER if retriever.retrieval == "anonymous" else None
    return Embedding, encoder_for(retriever.encoder or DEFAULT_ENCODER, anonymiser)
