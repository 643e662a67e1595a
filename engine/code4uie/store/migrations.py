"""The tables of a job's state, as the steps that lead to them. A released step never changes."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

import orjson

from code4uie.parse import is_blank

_STEPS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
    CREATE TABLE replies (key BLOB PRIMARY KEY, text TEXT, cut_off INT) WITHOUT ROWID;
    CREATE TABLE documents (id TEXT PRIMARY KEY, fingerprint BLOB, line_crc INT) WITHOUT ROWID;
    CREATE TABLE replacements (id TEXT PRIMARY KEY, fingerprint BLOB, line BLOB);
    CREATE TABLE failures (id TEXT PRIMARY KEY, reason TEXT, run INT) WITHOUT ROWID;
    CREATE TABLE batches (token TEXT PRIMARY KEY, ids BLOB, items INT, submitted_at REAL, state TEXT);
    CREATE TABLE queued (key BLOB PRIMARY KEY, token TEXT) WITHOUT ROWID;
    """,
    """
    DELETE FROM replies WHERE is_blank(text);
    ALTER TABLE replies ADD COLUMN declined INT DEFAULT 0;
    ALTER TABLE replies ADD COLUMN endpoint INT DEFAULT 0;
    CREATE TABLE unreadable (key BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE pieces (document TEXT, key BLOB, source TEXT, result BLOB, UNIQUE (document, key));
    CREATE TABLE routes (key BLOB UNIQUE, audit BLOB, guess BLOB, answer BLOB);
    ALTER TABLE documents ADD COLUMN content BLOB;
    ALTER TABLE documents ADD COLUMN file TEXT;
    ALTER TABLE documents ADD COLUMN is_whole_file INT DEFAULT 0;
    ALTER TABLE documents ADD COLUMN unanswered TEXT;
    UPDATE documents SET file = file_named(id), is_whole_file = 1 WHERE file_named(id) NOT NULL;
    CREATE INDEX whole_files ON documents (file) WHERE is_whole_file;
    CREATE INDEX unanswered ON documents (unanswered) WHERE unanswered NOT NULL;
    DELETE FROM replacements WHERE line IS NULL;
    ALTER TABLE replacements ADD COLUMN content BLOB;
    ALTER TABLE replacements ADD COLUMN file TEXT;
    ALTER TABLE queued ADD COLUMN chars INT DEFAULT 0;
    DELETE FROM facts WHERE name = 'results';  -- So the results are read again, which fills the new columns.
    UPDATE facts SET value = with_billed_tokens(value) WHERE name = 'ledger';
    """,
)
VERSION = len(_STEPS)


def stored_name(file: str, output: Path) -> str:
    """One name for an input however it was typed, which stays when it moves together with the results."""
    with suppress(ValueError):  # On Windows, another drive.
        return file if "://" in file else os.path.relpath(os.path.realpath(file), output.parent)
    return os.path.realpath(file)


def migrate(db: sqlite3.Connection, output: Path | None) -> None:
    def file_named(name: str) -> str | None:
        return stored_name(name, output) if output and Path(name).is_file() else None

    def with_billed_tokens(value: bytes) -> bytes:
        ledger = orjson.loads(value)
        billed = [ledger["input_tokens"], ledger["output_tokens"], ledger["cached_tokens"], 0]
        return orjson.dumps(ledger | {"billed_tokens": billed})

    for function in (file_named, with_billed_tokens, is_blank):
        db.create_function(function.__name__, 1, function)
    if not (version := db.execute("PRAGMA user_version").fetchone()[0]):
        # Small pages, since each reply lands on a page of its own and is committed at once.
        db.executescript("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")
    if steps := "".join(_STEPS[version:]):
        db.executescript(f"BEGIN; {steps} PRAGMA user_version = {VERSION}; COMMIT")
