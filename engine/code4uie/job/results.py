"""The results file. It is the user's as much as ours: they may read, edit, move or delete it."""

import hashlib
import logging
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

import orjson

from code4uie.errors import InputError
from code4uie.job.store import Store, state_folder
from code4uie.records import Json, Record

log = logging.getLogger("code4uie")

_BOM = b"\xef\xbb\xbf"


def fingerprint(document: Record) -> bytes:
    """Changes when the document does."""
    digest = hashlib.blake2b(document.text.encode(), digest_size=8)
    if document.meta or document.events:
        given = [(event.type, event.trigger.start, event.trigger.end) for event in document.events or ()]
        digest.update(b"\xff" + orjson.dumps((document.meta, given), option=orjson.OPT_SORT_KEYS))
    return digest.digest()


class ResultsFile:
    """The store notes the size and checksum that the file should have. Any other means: read it again."""

    def __init__(self, path: Path, store: Store) -> None:
        self._path = path
        self._store = store
        self._db = store.db
        self._size = self._crc = 0
        self._lines: list[bytes] = []
        self._rows: list[tuple[str, bytes, int]] = []

    def recover(self) -> None:
        """Bring the file and the store into agreement, after a crash or the user's edits."""
        self._path.open("ab").close()
        self._measure()
        if self._store.fact("results") != [self._size, self._crc]:
            self._rescan()
        self.swap_in_replacements()

    def add(self, result: Record, document_fingerprint: bytes, *, replaces: bool) -> None:
        line = result.to_line()
        if replaces:
            self._db.execute(
                "REPLACE INTO replacements VALUES (?, ?, ?)", (result.id, document_fingerprint, line)
            )
        else:
            self._lines.append(line)
            self._rows.append((result.id, document_fingerprint, zlib.crc32(line)))

    def outdate(self, document_id: str) -> None:
        """The document was edited, so its line goes, even if no new one comes."""
        self._db.execute("INSERT OR IGNORE INTO replacements (id) VALUES (?)", (document_id,))

    def commit(self) -> None:
        """Commit the store, then append. A crash in between only makes the next run read the file."""
        chunk, rows = b"".join(self._lines), self._rows
        self._lines, self._rows = [], []
        if chunk:
            self._size, self._crc = self._size + len(chunk), zlib.crc32(chunk, self._crc)
            self._db.executemany("REPLACE INTO documents VALUES (?, ?, ?)", rows)
            self._store.set_fact("results", [self._size, self._crc])
        self._store.commit()
        if chunk:
            # Opened each time, as an editor may have put a new file in its place, with no last line break.
            with self._path.open("a+b") as file:
                if 0 < file.tell() != self._size - len(chunk):
                    file.seek(-1, os.SEEK_END)
                    chunk = chunk if file.read() == b"\n" else b"\n" + chunk
                file.write(chunk)

    def sync(self) -> None:
        with self._path.open("ab") as file:
            os.fsync(file.fileno())

    def swap_in_replacements(self) -> None:
        """Edited documents' lines are changed in one rewrite, so that no id is ever in the file twice."""
        if self._store.count("replacements"):
            self._rewrite(self._replaced_lines())
            self._db.execute("DELETE FROM replacements")
            self._note_contents()

    def _replaced_lines(self) -> Iterator[bytes]:
        query = (
            "SELECT replacements.fingerprint, line, line_crc FROM replacements LEFT JOIN documents USING (id)"
        )
        for line, fields in self._read():
            row = fields and self._db.execute(f"{query} WHERE id = ?", (fields["id"],)).fetchone()
            if not (fields and row):
                yield line
                continue
            new_fingerprint, new_line, written_crc = row
            if zlib.crc32(line) != written_crc and line != new_line:
                log.warning(
                    "Document %s changed, so your edit of its result moved to %s",
                    fields["id"],
                    self._keep(line),
                )
            self._db.execute("DELETE FROM documents WHERE id = ?", (fields["id"],))
            if new_line:
                row = (fields["id"], new_fingerprint, zlib.crc32(new_line))
                self._db.execute("INSERT INTO documents VALUES (?, ?, ?)", row)
                yield new_line

    def _rescan(self) -> None:
        self._db.execute("CREATE TEMP TABLE present (id TEXT)")
        torn = False

        def ids() -> Iterator[tuple[str]]:
            nonlocal torn
            for line, fields in self._read():
                torn |= not line.endswith(b"\n") or b"\0" in line
                if fields:
                    yield (fields["id"],)

        self._db.executemany("INSERT INTO present VALUES (?)", ids())
        self._db.execute("DELETE FROM documents WHERE id NOT IN present")
        if unknown := {
            row[0] for row in self._db.execute("SELECT id FROM present EXCEPT SELECT id FROM documents")
        }:
            for _, fields in self._read():
                if fields and fields["id"] in unknown:
                    document = Record(fields["id"], fields["text"], fields.get("meta", {}))
                    self._db.execute(
                        "REPLACE INTO documents VALUES (?, ?, NULL)", (document.id, fingerprint(document))
                    )
        self._db.execute("DROP TABLE present")
        if torn:
            self._rewrite(self._whole_lines())
        self._note_contents()

    def _whole_lines(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n") and b"\0" not in line:
                    yield line
                elif _fields(line):
                    yield line + b"\n"
                else:
                    self._keep(line)

    def _read(self) -> Iterator[tuple[bytes, Json | None]]:
        """Each line, with its fields unless it is blank, or torn by a crash."""
        with self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                fields = _fields(line)
                if not fields and line.strip() and line.endswith(b"\n") and b"\0" not in line:
                    raise InputError(
                        f"{self._path}:{number}: this line is not a result, so the file is left as it is. "
                        "Mend or delete the line, or choose another output file"
                    )
                yield line, fields

    def _keep(self, line: bytes) -> Path:
        path = state_folder(self._path) / "displaced.jsonl"
        with path.open("ab") as file:
            file.write(line.rstrip(b"\n") + b"\n")
        return path

    def _rewrite(self, lines: Iterator[bytes]) -> None:
        draft = state_folder(self._path) / "rewriting.jsonl"
        try:
            with draft.open("wb") as file:
                file.writelines(lines)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(self._path, draft)
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)

    def _note_contents(self) -> None:
        self._measure()
        self._store.set_fact("results", [self._size, self._crc])
        self._db.commit()

    def _measure(self) -> None:
        self._size = self._crc = 0
        with self._path.open("rb") as file:
            while chunk := file.read(1 << 20):
                self._size, self._crc = self._size + len(chunk), zlib.crc32(chunk, self._crc)


def results_in(path: Path) -> Iterator[Json]:
    with path.open("rb") as file:
        yield from filter(None, map(_fields, file))


def _fields(line: bytes) -> Json | None:
    try:
        fields = orjson.loads(line.removeprefix(_BOM))
    except orjson.JSONDecodeError:
        return None
    return (
        fields
        if isinstance(fields, dict) and isinstance(fields.get("id"), str) and "text" in fields
        else None
    )
