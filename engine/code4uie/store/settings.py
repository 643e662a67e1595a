"""Whether a run goes on with a job or begins a new one, and which replies it may take."""

import logging
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import orjson

from code4uie.errors import InputError
from code4uie.records import Json
from code4uie.store.batches import Batches
from code4uie.store.database import Database, saved_database

log = logging.getLogger("code4uie")

_SHOWN = ("model", "k", "retrieval", "stages", "recipe", "split", "passage size")


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def binding_settings(db: Database, output: Path) -> Json | None:
    """The settings of a job that is under way. The prompts' version binds only while replies wait for it."""
    settings: Json | None = db.fact("settings")
    if settings and Batches(db).open():
        db.set_fact("keeps prompt version", True)
    elif not (settings and has_content(output)):
        return None
    return settings if db.fact("keeps prompt version") else settings | {"prompt version": None}


def adopt_settings(db: Database, output: Path, settings: Json, endpoint: str) -> None:
    old, settings = db.fact("settings") or {}, orjson.loads(orjson.dumps(settings))
    if old.get("lexicon") == "on" and has_content(output):
        log.warning("This job began with the lexicon, which is gone. The rest gets the model's own answers")
        old["examples"] = old["examples"] if old["k"] else None
    changed = _changed(old, settings)
    if changed and binding_settings(db, output):
        changes = ", ".join(f"{n} ({old.get(n)} to {settings[n]})" if n in _SHOWN else n for n in changed)
        raise InputError(
            f"{output} has batches under way with other settings. Changed: {changes}. "
            "Run the old command, with --cancel-batches if you no longer want them"
            if Batches(db).open()
            else f"{output} holds results made with other settings. Changed: {changes}. "
            f"Restore the old settings, choose another output file, or delete {output.name} to redo it"
        )
    was_emptied = db.value("SELECT 1 FROM documents") and not has_content(output)
    is_new = changed or was_emptied or not output.exists()
    known, taken = db.fact("endpoints") or [endpoint], db.fact("endpoints in use") or [0]
    known += [endpoint] * (endpoint not in known)
    number = known.index(endpoint)
    if number != taken[-1] or "model" in changed:
        db.execute("DELETE FROM facts WHERE name = 'learnt' OR (name = 'ledger' AND ?)", (bool(is_new),))
        if not is_new:
            log.info("This job began at another endpoint. It goes on, and keeps the replies that it has")
    if is_new:
        db.execute("DELETE FROM pieces")
        db.execute("DELETE FROM failures")
        db.execute("DELETE FROM routes")
        db.execute("DELETE FROM facts WHERE name = 'router'")
    db.set_fact("settings", settings)
    db.set_fact("endpoints", known)
    db.set_fact("endpoints in use", [other for other in taken if other != number and not is_new] + [number])
    if changed:
        _borrow_replies(db, output, settings, endpoint, number)


def _changed(old: Json, new: Json) -> list[str]:
    return [name for name in new if old.get(name) != new[name] and name != "prompt version"]


def _borrow_replies(db: Database, output: Path, settings: Json, endpoint: str, number: int) -> None:
    """More examples change only some prompts. The latest such job in this folder has paid for the rest."""
    beside = (folder.with_suffix("") for folder in output.parent.glob("?*.job"))
    for other in sorted(filter(has_content, beside), key=lambda path: -path.stat().st_mtime):
        with (
            suppress(InputError, sqlite3.DatabaseError),
            closing(saved_database(other) or Database(None)) as theirs,
        ):
            known = theirs.fact("endpoints") or []
            if endpoint in known and {*_changed(theirs.fact("settings"), settings)} - {"k"} == {"examples"}:
                query = """SELECT key, text, cut_off, declined, ? FROM replies
                    WHERE endpoint = ? AND key NOT IN unreadable"""
                rows = theirs.execute(query, (number, known.index(endpoint)))
                db.executemany("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", rows)
                log.info("Prompts that %s has paid for are not paid for again", other.name)
                return
