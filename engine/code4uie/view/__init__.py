"""Results to look at and correct: one offline HTML page, or one document in a notebook."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from code4uie.errors import InputError
from code4uie.export.staging import staged
from code4uie.records import Json, Record
from code4uie.score import paired, score
from code4uie.view import page
from code4uie.view.notebook import record_html
from code4uie.view.offer import Offer
from code4uie.view.page import Entry
from code4uie.view.palette import tags_of
from code4uie.view.verdicts import Judged

if TYPE_CHECKING:
    from code4uie.review import Ranked

__all__ = ["Offer", "record_html", "write_page", "write_ranked_page"]

_Path = str | os.PathLike[str]


def write_page(
    records: Iterable[Record],
    path: _Path,
    *,
    gold: Iterable[Record] | None = None,
    measures: Sequence[str] | None = None,
    offer: Offer | None = None,
    origin: Path | None = None,
) -> None:
    """With `gold`, the page marks misses and false hits as the scorer counts them, and is only for reading.

    `origin` is the file that the records came from.
    """
    if gold is None:
        return _write(map(Entry, records), path, offer, origin)
    results, truth = list(records), list(gold)
    evaluation = score(results, truth, measures)
    entries = _against_gold(results, truth, list(evaluation.by_type))
    return _write(entries, path, offer, origin, {"gold": evaluation.to_json()})


def write_ranked_page(ranking: Iterable[Ranked], path: _Path, offer: Offer, origin: Path | None) -> None:
    _write((Entry(each.record, each.reasons) for each in ranking), path, offer, origin, {"isRanked": True})


def _write(
    entries: Iterable[Entry], path: _Path, offer: Offer | None, origin: Path | None, facts: Json | None = None
) -> None:
    offer = offer or Offer()
    if origin and origin == Path(path).resolve():
        raise InputError(f"{path} holds the results. Choose another name for the page")
    # The browser keeps a person's work under this name, which all pages of one file of results share.
    # A job begun again with other types gets another, as a document checked for the old ones is not whole.
    identity = ascii((str(origin or Path(path).resolve()), offer.labels))
    workspace = hashlib.sha256(identity.encode()).hexdigest()[:16]
    name = origin and os.fsencode(origin.name).decode(errors="replace")
    with staged(path) as draft, draft.open("wb") as file:
        page.write(entries, file, offer, {"workspace": workspace, "name": name, **(facts or {})})


def _against_gold(results: list[Record], gold: list[Record], measures: Sequence[str]) -> Iterator[Entry]:
    scored = set()
    for result, expected in paired(results, gold):
        judged = Judged(result, expected, measures)
        scored.add(result and result.id)
        unjudged = (tag for tag in tags_of(result) if tag.group not in judged.measures) if result else ()
        yield Entry(
            result or expected, () if result else ["no result"], judged.labels(), [*judged.tags(), *unjudged]
        )
    yield from (Entry(result, ["not in the gold"]) for result in results if result.id not in scored)
