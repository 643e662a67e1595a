"""From rows of input to the pieces that still need an answer. It runs off the event loop."""

import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from code4uie.answer.splitter import Splitter
from code4uie.job.inputs import Row
from code4uie.records import BadRow, Record
from code4uie.store.documents import TEXT_DIGEST, Documents, Finished, Version

MAX_PIECES = 256
"""The most pieces that are prepared at a time."""


@dataclass(slots=True, eq=False)
class Document:
    """A document under way, gathering the results of its pieces."""

    record: Record
    version: Version
    older: Finished | None
    """What is known of the result that this one is to replace."""
    failed_before: bool
    """Whether an earlier run gave it no result, or one with a sentence unanswered."""
    parts: list[tuple[int, Record] | None] = field(default_factory=list)
    unfinished: int = 0
    failure: str | None = None
    is_abandoned: bool = False


@dataclass(slots=True)
class Piece:
    document: Document
    number: int
    start: int
    record: Record
    prepared: Any = None


@dataclass(slots=True)
class Chunk:
    """What is read at one time."""

    documents: list[Document] = field(default_factory=list)
    """Those that begin in this chunk. A long one's pieces run on into the next."""
    pieces: list[Piece] = field(default_factory=list)
    needing_no_answer: list[Document] = field(default_factory=list)
    """Those of `documents` that are blank, or all of whose pieces an earlier run has answered."""
    bad_rows: list[BadRow] = field(default_factory=list)
    done: list[str] = field(default_factory=list)
    """The ids of documents that have their result already."""
    unanswered: list[str] = field(default_factory=list)
    """Those of `done` with a sentence that got no answer."""
    moved: list[tuple[str, Version]] = field(default_factory=list)
    """Those of `done` that now come from another file."""
    new_meta: list[tuple[Record, Version]] = field(default_factory=list)
    """Those of `done` whose other columns have changed."""


def chunks(
    groups: Iterable[list[Row]], splitter: Splitter, known: Documents | None = None, *, prune: bool = False
) -> Iterator[Chunk]:
    """With `prune`, a document may take the place of another file's that has its id."""
    for group in groups:
        chunk = Chunk()
        ids = [row.id for row, *_ in group if isinstance(row, Record)]
        finished, failed = (known.finished(ids), known.failed(ids)) if known is not None else ({}, set())
        answered = None
        for row, typed_name, file in group:
            if isinstance(row, BadRow):
                chunk.bad_rows.append(row)
                continue
            bare, old = splitter.bare(row), finished.get(row.id)
            version = Version.of(bare, file, row.id == typed_name)
            if known is not None and (other_id := _other_id(row.id, version, old, known)):
                bare, old = replace(bare, id=other_id), known.finished([other_id]).get(other_id)
            if old and _is_another_files(old, version) and not prune:
                reason = (
                    f"duplicate id {bare.id!r}: its result came from {old.file}. Ids must differ "
                    "(--id-column names another column). If this file takes that one's place, give --prune"
                )
                chunk.bad_rows.append(BadRow(str(typed_name), reason))
            elif old and old.content == version.content and old.unanswered != "retry":
                _note_done(chunk, bare, version, old)
            else:
                if answered is None:
                    answered = known.pieces(ids) if known is not None else {}
                was_unanswered = bool(old and old.content == version.content)
                document = Document(bare, version, old, was_unanswered or bare.id in failed)
                chunk.documents.append(document)
                if not (pieces := _unanswered_pieces(document, row, splitter, answered)):
                    chunk.needing_no_answer.append(document)
                for piece in pieces:
                    chunk.pieces.append(piece)
                    if len(chunk.pieces) == MAX_PIECES:
                        yield chunk
                        chunk = Chunk()
        yield chunk


def _unanswered_pieces(
    document: Document, row: Record, splitter: Splitter, answered: dict[tuple[str, bytes], Record]
) -> list[Piece]:
    pieces = []
    for number, (start, piece) in enumerate(splitter.pieces(row, document.record)):
        result = answered.get((document.record.id, Version.of(piece).content)) if answered else None
        document.parts.append((start, result) if result else None)
        if not result:
            pieces.append(Piece(document, number, start, piece))
    document.unfinished = len(pieces)
    return pieces


def _note_done(chunk: Chunk, document: Record, version: Version, old: Finished) -> None:
    chunk.done.append(document.id)
    if old.unanswered:
        chunk.unanswered.append(document.id)
    if old.fingerprint != version.fingerprint:
        chunk.new_meta.append((Record(document.id, document.text, document.meta), version))
    elif version.file and version.file != old.file:
        chunk.moved.append((document.id, version))


def _is_another_files(old: Finished, new: Version) -> bool:
    return bool(new.file and old.file and new.file != old.file and new.fingerprint != old.fingerprint)


def _other_id(given_id: str, version: Version, old: Finished | None, known: Documents) -> str | None:
    """The id that a document must take, where the one that it was given was not the user's choice."""
    if version.file and version.is_whole_file and not old:
        return known.id_of_file(version.file)  # The same file, with its path typed another way.
    if version.file and old and _is_another_files(old, version):
        is_made_from_text = given_id.startswith(version.content[:TEXT_DIGEST].hex())
        return f"{given_id}-{zlib.crc32(os.fsencode(version.file)):08x}" if is_made_from_text else None
    return None
