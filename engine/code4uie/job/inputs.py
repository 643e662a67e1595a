"""A job's documents, from files or from memory."""

import asyncio
import logging
import os
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence, Set, Sized
from pathlib import Path
from typing import Any

from code4uie.job.store import state_folder
from code4uie.read import File, read, read_rows, rows_from
from code4uie.records import BadRow, Record

Row = str | Mapping[str, Any] | Record


class Files(Iterable[Record]):
    """The documents in files, folders, globs or URLs, with any labels that they have. `-` is stdin."""

    def __init__(
        self,
        *sources: str | os.PathLike[str],
        text_column: str | None = None,
        id_column: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.sources = sources
        self.columns: dict[str, Any] = {
            "text_column": text_column,
            "id_column": id_column,
            "encoding": encoding,
        }
        self._skipped: list[str] = []

    def __iter__(self) -> Iterator[Record]:
        return read(self.sources, **self.columns)

    def note_skipped(self, outputs: list[str]) -> None:
        """Says it once, though a job may list its files several times."""
        if outputs != self._skipped:
            self._skipped = outputs
            names = ", ".join(outputs[:5]) + (f" and {len(outputs) - 5:,} more" if outputs[5:] else "")
            logging.getLogger("code4uie").warning(
                "Skipped code4uie's own outputs: %s. Name one to read it", names
            )


Documents = str | os.PathLike[str] | Files | Iterable[Row] | Iterable[Path] | AsyncIterable[Row]


class Inputs:
    def __init__(self, documents: Documents, *, labels: bool, output: Path | None) -> None:
        if isinstance(documents, str | os.PathLike):
            documents = Files(documents)
        elif isinstance(documents, list | tuple) and documents and isinstance(documents[0], os.PathLike):
            documents = Files(*documents)
        elif isinstance(documents, AsyncIterable):
            documents = _pulled(documents, asyncio.get_running_loop())
        self._documents: Any = documents
        self._labels = labels
        self._skip = [output, state_folder(output)] if output else []
        self._share = 0.0
        self.file: str | None = None
        """The name of the file that the latest row came from."""
        self._opened: Iterator[Record | BadRow] | None = self._open()

    @property
    def can_repeat(self) -> bool:
        if isinstance(self._documents, Files):
            return not any(source == "-" or _is_pipe(Path(source)) for source in self._documents.sources)
        return isinstance(self._documents, Sequence | Set | Mapping) or hasattr(self._documents, "iloc")

    def share_read(self) -> float:
        """From 0 to 1, and 0 where it is unknown."""
        return self._share

    def rows(self) -> Iterator[Record | BadRow]:
        opened, self._opened, self._share = self._opened, None, 0.0
        return opened or self._open()

    def _open(self) -> Iterator[Record | BadRow]:
        documents = self._documents
        if isinstance(documents, Files):
            hooks = {
                "on_progress": self._note_share,
                "on_file": self._note_file,
                "on_outputs": documents.note_skipped,
            }
            return read_rows(
                documents.sources, labels=self._labels, skip=self._skip, **hooks | documents.columns
            )
        rows = rows_from(documents, labels=self._labels)
        return self._counted(rows, len(documents)) if isinstance(documents, Sized) else rows

    def _counted(self, rows: Iterator[Record | BadRow], total: int) -> Iterator[Record | BadRow]:
        for number, row in enumerate(rows, 1):
            self._share = number / total
            yield row

    def _note_file(self, file: File) -> None:
        self.file = None if file.piped else file.name

    def _note_share(self, share: float) -> None:
        self._share = share


def _is_pipe(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _pulled(rows: AsyncIterable[Row], loop: asyncio.AbstractEventLoop) -> Iterator[Row]:
    """An async source as the reading thread sees it. It still runs on its own loop."""
    source = aiter(rows)

    async def following() -> list[Row]:
        async for row in source:
            return [row]
        return []

    while pulled := asyncio.run_coroutine_threadsafe(following(), loop).result():
        yield from pulled
