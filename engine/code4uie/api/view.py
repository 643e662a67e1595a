"""Pages of results, from Python."""

import os
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from code4uie.api.evaluate import gold_for
from code4uie.api.files import PathLike, Records, records_of
from code4uie.schema import SchemaSource, load_schema
from code4uie.store.database import Database, saved_database

if TYPE_CHECKING:
    from code4uie.view import Offer


def write_viewer(
    results: Records, output: PathLike, *, gold: Records | None = None, schema: SchemaSource | None = None
) -> None:
    """Write one offline HTML page, to read and correct. With `gold`, it shows misses and false hits."""
    from code4uie.view import write_page

    truth, measures = (None, None) if gold is None else gold_for(results, gold)
    with _state_of(results) as db:
        offer = _offer(db, schema)
    write_page(records_of(results), output, gold=truth, measures=measures, offer=offer, origin=_file(results))


def write_review(
    results: Records, output: PathLike, *, top: int = 200, schema: SchemaSource | None = None
) -> int:
    """Write a page of the `top` documents most worth a person's time. Returns how many it has."""
    from code4uie.review import ranked
    from code4uie.store.corrections import corrected_ids
    from code4uie.view import write_ranked_page

    with _state_of(results) as db:
        offer, corrected = _offer(db, schema), corrected_ids(db) if db else set()
    records = map(offer.note, records_of(results))
    ranking = ranked((record for record in records if record.id not in corrected), top)
    write_ranked_page(ranking, output, offer, _file(results))
    return len(ranking)


def _file(results: Records) -> Path | None:
    return Path(results).resolve() if isinstance(results, str | os.PathLike) else None


def _state_of(results: Records) -> AbstractContextManager[Database | None]:
    db = saved_database(_file(results))
    return closing(db) if db else nullcontext()


def _offer(db: Database | None, source: SchemaSource | None) -> Offer:
    from code4uie.view.offer import Offer, stored_schema

    scoring, classes = (db.fact(name) if db else None for name in ("scoring", "schema"))
    schema = load_schema(source) if source else stored_schema(classes) if classes else None
    return Offer(schema, scoring["labels"], "arguments" in scoring["measures"]) if scoring else Offer(schema)
