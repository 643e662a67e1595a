"""Lining up two files of records."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from code4uie.errors import InputError
from code4uie.records import Json, Record, loose


def paired(
    results: Sequence[Record], gold: Sequence[Record], names: tuple[str, str] = ("the results", "the gold")
) -> Iterator[tuple[Record | None, Record]]:
    """Match by id, and by text where the two files name their documents differently."""
    by_id = {result.id: result for result in results}
    texts = {expected.id: expected.text.rstrip() for expected in gold}
    by_text = defaultdict(list)
    for result in reversed(results):
        if texts.get(result.id) != result.text.rstrip():
            by_text[result.text.rstrip()].append(result)
    gold_texts = set(texts.values())
    for expected in gold:
        text, match = texts[expected.id], by_id.get(expected.id)
        if match and match.text.rstrip() == text:
            yield match, expected
        elif by_text.get(text):
            yield by_text[text].pop(), expected
        elif match and match.text.rstrip() not in gold_texts:
            raise InputError(f"document {expected.id!r} has one text in {names[0]} and another in {names[1]}")
        else:
            yield None, expected


def respelled(record: Record, labels: Mapping[str, Mapping[str, str]]) -> Record:
    """The record with each type spelled as a schema's label, given each kind's labels by loose spelling."""

    def respell(item: Any, kind: str = "entities") -> Any:
        item = item if kind == "entities" else item.map(respell)
        label = item.type and labels[kind].get(loose(item.type), item.type)
        return item if label == item.type else replace(item, type=label)

    lists: Json = {kind: tuple(respell(x, kind) for x in getattr(record, kind)) for kind in record.labelled}
    return replace(record, **lists)
