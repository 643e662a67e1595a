"""The results file. It is the user's as much as ours: they may read, edit, move or delete it."""

import logging
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from pathlib import Path

import orjson

from code4uie.errors import InputError
from code4uie.records import KINDS, Json, Record
from code4uie.store.database import Database, state_folder
from code4uie.store.documents import TEXT_DIGEST, Version

log = logging.getLogger("code4uie")

CORRECTED = -1
"""In place of a line's checksum, where a person has checked it. No line matches, so it counts as edited."""

_BOM = b"\xef\xbb\xbf"
_ADD = """REPLACE INTO documents (id, line_crc, unanswered, fingerprint, content, file, is_whole_file)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""


class ResultsFile:
    """The store notes the size and checksum that the file should have. Any other means: read it again."""

    def __init__(self, path: Path, db: Database, *, events_given: bool) -> None:
        self._path = path
        self._db = db
        self._events_given = events_given
        self._size = self._crc = 0
        self._lines: list[bytes] = []
        self._rows: list[tuple[object, ...]] = []
        self._is_torn = False
        self.displaced = state_folder(path) / "displaced.jsonl"

    def reread(self) -> int:
        """Bring the store into line with the file. Returns the number of results that have left it."""
        self._measure()
        if self._db.fact("results") == [self._size, self._crc]:
            return 0
        self._db.execute("CREATE TEMP TABLE present (id TEXT)")
        for line, fields in self._read():
            self._is_torn |= not line.endswith(b"\n") or b"\0" in line
            if fields:
                self._db.execute("INSERT INTO present VALUES (?)", (fields["id"],))
                self._note_line(line, fields)
        gone = self._db.execute("DELETE FROM documents WHERE id NOT IN present").rowcount
        self._db.execute("DROP TABLE present")
        if not self._is_torn:
            self._db.set_fact("results", [self._size, self._crc])
        return gone

    def add(self, result: Record, version: Version) -> None:
        line, unanswered = result.to_line(), result.unanswered(self._events_given)
        self._lines.append(line)
        self._rows.append((result.id, zlib.crc32(line), unanswered and unanswered.kind, *version))

    def replace(self, result: Record, version: Version) -> None:
        """A result with no lists changes only the `meta` of the line that is there."""
        row = (result.id, version.fingerprint, result.to_line(), version.content, version.file)
        self._db.execute("REPLACE INTO replacements VALUES (?, ?, ?, ?, ?)", row)

    def commit(self) -> None:
        """Commit the store, then append. A crash in between only makes the next run read the file."""
        chunk, rows = b"".join(self._lines), self._rows
        self._lines, self._rows = [], []
        if chunk:
            self._size, self._crc = self._size + len(chunk), zlib.crc32(chunk, self._crc)
            self._db.executemany(_ADD, rows)
            self._db.set_fact("results", [self._size, self._crc])
        self._db.commit()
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

    def settle(self) -> int:
        """Mend torn lines and swap in the replacements, in one rewrite, so that no id is ever there twice."""
        self._path.open("ab").close()
        gone = self.reread()
        if self._is_torn or self._db.value("SELECT 1 FROM replacements"):
            self._rewrite(self._settled_lines())
            self._db.execute("DELETE FROM replacements")
            self._is_torn = False
            self._measure()
            self._db.set_fact("results", [self._size, self._crc])
        self._db.commit()
        return gone

    def correct(self, corrections: Mapping[str, Record]) -> int:
        """Put a person's labels in their documents' lines, all or none. Returns how many lines changed."""
        replaced: list[bytes] = []

        def lines() -> Iterator[bytes]:
            absent = dict(corrections)
            for line, fields in self._read():
                if fields and (correction := corrections.get(fields["id"])):
                    absent.pop(correction.id, None)
                    if (new := _corrected(fields, correction)) != fields:
                        replaced.append(line)
                        line = orjson.dumps(new, option=orjson.OPT_APPEND_NEWLINE)
                yield line
            if absent:
                raise InputError(
                    f"{self._path} has no document {next(iter(absent))!r}, so nothing is applied"
                )
            self._displace(*replaced)

        self._rewrite(lines())
        # The next run finds the file changed, reads it, and takes each of these lines as answered.
        self._db.executemany(
            "UPDATE documents SET line_crc = ? WHERE id = ?", zip(repeat(CORRECTED), corrections)
        )
        self._db.execute("DELETE FROM facts WHERE name = 'results'")
        self._db.commit()
        return len(replaced)

    def _settled_lines(self) -> Iterator[bytes]:
        query = """SELECT new.fingerprint, new.content, new.file, line, line_crc, old.file
            FROM replacements AS new LEFT JOIN documents AS old USING (id) WHERE id = ?"""
        for line, fields in self._read():
            if not fields:
                yield self._displace(line) if b"\0" in line or not line.endswith(b"\n") else line
            elif row := self._db.execute(query, (fields["id"],)).fetchone():
                yield self._successor(line, fields, *row)
            else:
                yield line if line.endswith(b"\n") else line + b"\n"

    def _successor(
        self,
        old_line: bytes,
        old: Json,
        fingerprint: bytes,
        content: bytes | None,
        file: str | None,
        line: bytes | None,
        written_crc: int | None,
        old_file: str | None,
    ) -> bytes:
        if line is None:  # It is pruned.
            self._db.execute("DELETE FROM documents WHERE id = ?", (old["id"],))
            return self._displace(old_line)
        new, was_edited = orjson.loads(line), zlib.crc32(old_line) != written_crc
        if not (labelled := Record.from_json(new)).labelled:
            meta = old.get("meta", {}) | new["meta"] if was_edited else new["meta"]
            line = orjson.dumps(old | {"meta": meta}, option=orjson.OPT_APPEND_NEWLINE)
            written_crc = written_crc if was_edited else zlib.crc32(line)
        else:
            if line != old_line and (was_edited or old_file != file):
                self._displace(old_line)
                if was_edited:
                    log.warning(
                        "Document %s changed, so your edit of its result moved to %s",
                        old["id"],
                        self.displaced,
                    )
            unanswered, written_crc = labelled.unanswered(self._events_given), zlib.crc32(line)
            update = "UPDATE documents SET unanswered = ? WHERE id = ?"
            self._db.execute(update, (unanswered and unanswered.kind, old["id"]))
        self._db.execute(
            "UPDATE documents SET fingerprint = ?, content = ?, file = ?, line_crc = ? WHERE id = ?",
            (fingerprint, content or self._version_of(new).content, file, written_crc, old["id"]),
        )
        return line

    def _note_line(self, line: bytes, fields: Json) -> None:
        query = "SELECT fingerprint, content, line_crc FROM documents WHERE id = ?"
        known = self._db.execute(query, (fields["id"],)).fetchone()
        fingerprint, content, *_ = self._version_of(fields)
        # A line with another text is an older result, which an editor has put back.
        if known and (known[1] or content)[:TEXT_DIGEST] == content[:TEXT_DIGEST]:
            fingerprint, content = known[0], known[1] or content
        # A line that a person has edited has their answer.
        is_ours = fields.get("problems") and (not known or known[2] == zlib.crc32(line))
        unanswered = is_ours and self._record(fields).unanswered(self._events_given)
        self._db.execute(
            """INSERT INTO documents (id, fingerprint, content, unanswered)
            VALUES (:id, :fingerprint, :content, :kind)
            ON CONFLICT DO UPDATE SET fingerprint = :fingerprint, content = :content, unanswered = :kind""",
            {
                "id": fields["id"],
                "fingerprint": fingerprint,
                "content": content,
                "kind": unanswered.kind if unanswered else None,
            },
        )

    def _version_of(self, fields: Json) -> Version:
        events = self._record(fields).events if self._events_given else None
        return Version.of(Record(fields["id"], fields["text"], fields.get("meta", {}), events=events))

    def _record(self, fields: Json) -> Record:
        with suppress(KeyError, TypeError):  # A person's edit need not have every field.
            return Record.from_json(fields)
        return Record(fields["id"], fields["text"])

    def _read(self) -> Iterator[tuple[bytes, Json | None]]:
        """Each line, with its fields unless it is blank, or torn by a crash."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                fields = _fields(line)
                if not fields and line.strip() and line.endswith(b"\n") and b"\0" not in line:
                    raise InputError(
                        f"{self._path}:{number}: this line is not a result, so the file is left as it is. "
                        "Mend or delete the line, or choose another output file"
                    )
                yield line, fields

    def _displace(self, *lines: bytes) -> bytes:
        """Keep lines aside. Returns what is left of them in the results: nothing."""
        with self.displaced.open("ab") as file:
            file.writelines(line.removeprefix(_BOM).rstrip(b"\n") + b"\n" for line in lines)
        return b""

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

    def _measure(self) -> None:
        self._size = self._crc = 0
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            while chunk := file.read(1 << 20):
                self._size, self._crc = self._size + len(chunk), zlib.crc32(chunk, self._crc)


def results_in(path: Path) -> Iterator[Json]:
    with path.open("rb") as file:
        yield from filter(None, map(_fields, file))


def _corrected(result: Json, correction: Record) -> Json:
    """The result keeps its `meta`, the user's own fields, and the kinds that the person did not label."""
    if result["text"] != correction.text:
        raise InputError(
            f"document {correction.id!r} has one text in the results and another in the corrections, "
            "so nothing is applied. Check it again in a new page, or delete its line from the corrections"
        )
    labels = {kind: items for kind, items in correction.to_json().items() if kind in KINDS}
    is_whole = all(kind in labels for kind in KINDS if kind in result)
    return result | labels | ({"problems": []} if is_whole else {})


def _fields(line: bytes) -> Json | None:
    try:
        fields = orjson.loads(line.removeprefix(_BOM))
    except orjson.JSONDecodeError:
        return None
    is_result = isinstance(fields, dict) and all(isinstance(fields.get(name), str) for name in ("id", "text"))
    return fields if is_result else None
