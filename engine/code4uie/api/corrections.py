"""Applying a person's corrections, from Python."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from code4uie.api.files import PathLike, Records, records_of
from code4uie.errors import InputError
from code4uie.records import EventMention, Json, Record
from code4uie.store.corrections import apply
from code4uie.store.database import has_state


def apply_corrections(corrections: Records, results: PathLike) -> int:
    """Put the labels of checked documents in the results, all or none. Returns how many results changed."""
    if isinstance(corrections, str | os.PathLike) and has_state(Path(corrections).resolve()):
        raise InputError(f"{corrections} holds a job's results. Name the corrections first, then the results")
    if not (output := Path(results).resolve()).is_file():
        raise InputError(f"{results}: there is no such file of results")
    by_id: dict[str, Record] = {}
    for record in map(_as_persons, records_of(corrections)):
        if by_id.setdefault(record.id, record) != record:
            raise InputError(f"document {record.id!r} is in the corrections twice, with different labels")
    return apply(by_id, output)


def _as_persons(record: Record) -> Record:
    """Labels with no source, such as those from an annotation tool, are taken to be a person's."""

    def signed(item: Any) -> Any:
        if item.source not in (None, "person"):
            raise InputError(f"document {record.id!r} is not checked: it has labels from the {item.source}")
        if isinstance(item, EventMention):
            item = replace(item, arguments=tuple(map(signed, item.arguments)))
        return replace(item, source="person", confidence=None)

    if not record.labelled:
        raise InputError(f"document {record.id!r} of the corrections has no list of labels")
    for problem in record.problems:
        if problem.kind != "repaired":
            raise InputError(f"document {record.id!r} of the corrections has a problem: {problem.detail}")
    lists: Json = {kind: tuple(map(signed, getattr(record, kind))) for kind in record.labelled}
    return replace(record, **lists)
