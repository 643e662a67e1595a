"""What a job knows of its documents: which have a result, which failed, and the results of their pieces."""

import hashlib
import time
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson

from code4uie.records import Record
from code4uie.split import Passage
from code4uie.store.database import Database

TEXT_DIGEST = 8
_PIECES_A_WRITE = 500  # A piece that a crash loses is answered again from its kept reply.


class Version(NamedTuple):
    """A document as it is now, and where it came from."""

    fingerprint: bytes
    """Of all of it."""
    content: bytes
    """Of its text, and then its given events or its context: of all that decides its result."""
    file: str | None = None
    is_whole_file: bool = False

    @classmethod
    def of(cls, document: Record, file: str | None = None, is_whole_file: bool = False) -> Version:
        digest = hashlib.blake2b(document.text.encode(), digest_size=TEXT_DIGEST)
        fingerprint = content = digest.digest()
        if document.meta or document.events:
            given = [
                (event.type, event.trigger.start, event.trigger.end) if event.trigger else (event.type,)
                for event in document.events or ()
            ]
            digest.update(b"\xff" + orjson.dumps((document.meta, given), option=orjson.OPT_SORT_KEYS))
            fingerprint = digest.digest()
            content += zlib.crc32(orjson.dumps(given)).to_bytes(4) if given else b""
        if isinstance(document, Passage) and document.context:
            content += zlib.crc32(repr(document.context).encode()).to_bytes(4)
        return cls(fingerprint, content, file, is_whole_file)


class Finished(NamedTuple):
    """The version of a document that has a result."""

    fingerprint: bytes
    content: bytes
    file: str | None
    unanswered: str | None
    """The kind of problem that left part of it with no answer, or `retry` if this run is to ask again."""


class Documents:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._run = time.time_ns()
        self._pieces: list[tuple[str, bytes, str, bytes | None]] = []
        db.execute("CREATE TEMP TABLE IF NOT EXISTS in_input (id TEXT PRIMARY KEY)")

    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM documents"))

    def finished(self, ids: Sequence[str]) -> dict[str, Finished]:
        rows = self._db.among(
            "SELECT id, fingerprint, content, file, unanswered FROM documents WHERE id IN", ids
        )
        return {row[0]: Finished._make(row[1:]) for row in rows}

    def id_of_file(self, file: str) -> str | None:
        found: str | None = self._db.value("SELECT id FROM documents WHERE is_whole_file AND file = ?", file)
        return found

    def note_moved(self, moved: Iterable[tuple[str, Version]]) -> None:
        rows = ((version.file, version.is_whole_file, id_) for id_, version in moved)
        self._db.executemany("UPDATE documents SET file = ?, is_whole_file = ? WHERE id = ?", rows)

    def note_in_input(self, ids: Iterable[str]) -> None:
        self._db.executemany("REPLACE INTO in_input VALUES (?)", zip(ids))

    def prune(self) -> None:
        """Mark for removal the results of all the documents that were not noted as in the input."""
        self._db.execute("REPLACE INTO replacements (id) SELECT id FROM documents WHERE id NOT IN in_input")

    def retry_unanswered(self) -> None:
        self._db.execute("UPDATE documents SET unanswered = 'retry' WHERE unanswered != 'declined'")

    def failed(self, ids: Sequence[str]) -> set[str]:
        return {row[0] for row in self._db.among("SELECT id FROM failures WHERE id IN", ids)}

    def failures(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT id, reason FROM failures"))

    def note_failure(self, document_id: str, reason: str) -> None:
        self._db.execute("REPLACE INTO failures VALUES (?, ?, ?)", (document_id, reason, self._run))

    def clear_failure(self, document_id: str) -> None:
        self._db.execute("DELETE FROM failures WHERE id = ?", (document_id,))

    def clear_earlier_failures(self) -> None:
        self._db.execute("DELETE FROM failures WHERE run != ?", (self._run,))

    def pieces(self, ids: Sequence[str]) -> dict[tuple[str, bytes], Record]:
        """By the document's id and the `content` of the piece's version."""
        rows = self._db.among(
            "SELECT document, key, result FROM pieces WHERE result NOT NULL AND document IN", ids
        )
        return {(id_, key): Record.from_json(orjson.loads(result)) for id_, key, result in rows}

    def add_piece(self, document_id: str, key: bytes, source: str, result: Record | None) -> None:
        """The piece's text is not kept, as the input and the results both have it."""
        stored = orjson.dumps(result.to_json() | _NO_TEXT) if result else None
        self._pieces.append((document_id, key, source, stored))
        if len(self._pieces) >= _PIECES_A_WRITE:
            self.save_pieces()

    def save_pieces(self) -> None:
        self._db.executemany("REPLACE INTO pieces VALUES (?, ?, ?, ?)", self._pieces)
        self._pieces.clear()


_NO_TEXT = {"id": "", "text": "", "meta": {}}
