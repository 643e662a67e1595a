"""Cut a record into pieces along with its labels, and join the pieces' results again."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from code4uie.options import Split
from code4uie.records import EventMention, Mention, Problem, Record
from code4uie.split.boundaries import MAX_SENTENCE, Span, sentences

_FIRST_PASSAGES = 1_000  # Their size in jobs that began before passages had a size setting and context.
_MAX_UNCUT = 4_000


def spans_of(record: Record, split: Split, *, eager: bool = False) -> list[Span]:
    """Where to cut a record. No cut falls inside one of its labels, unless that label is very wide.

    Stored replies and indexes were made with the `eager` spans, so those must never change.
    """
    text = record.text
    if split == "none":
        return [(0, len(text))] if text.strip() else []
    spans = sentences(text, eager=eager)
    if len(spans) < 2 or (split == "sentence" and not (record.entities or record.relations or record.events)):
        return spans
    extents = sorted(_extents(record), reverse=True)
    joined: list[Span] = []
    reach = 0  # Where the labels that have begun so far end.
    for start, end in spans:
        fits = split == "passage" and joined and end - joined[-1][0] <= _FIRST_PASSAGES
        if fits or start < reach:
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
        while extents and extents[-1][0] < end:
            reach = max(reach, extents.pop()[1])
    return joined


def cut(record: Record, spans: Sequence[Span]) -> list[Record]:
    """One record a span, each with the labels that lie in it, at its own offsets."""
    starts = [start for start, _ in spans]
    labels: list[dict[str, Any]] = [{kind: [] for kind in record.labelled} for _ in spans]
    for kind in record.labelled if spans else ():
        for item in getattr(record, kind):
            at = max(0, bisect_right(starts, _home(item, record.text)) - 1)
            start, end = spans[at]
            if kind == "events":
                near = tuple(a for a in item.arguments if start <= a.mention.start and a.mention.end <= end)
                item = replace(item, arguments=near)
            if all(start <= m.start and m.end <= end for m in item.mentions()):
                labels[at][kind].append(_moved(item, -start))
    for lists in labels:
        lists.update({kind: tuple(items) for kind, items in lists.items()})
    return [Record(record.id, record.text[slice(*span)], **labels[at]) for at, span in enumerate(spans)]


def join(document: Record, parts: Sequence[tuple[int, Record]], kinds: Sequence[str]) -> Record:
    """The document with the results of its pieces, each given with the offset where the piece starts."""
    if len(parts) == 1 and parts[0][0] == 0 and not document.problems:
        only = parts[0][1]
        found = only.entities, only.relations, only.events, only.problems
        return Record(document.id, document.text, document.meta, *found)
    lists: dict[str, Any] = {
        kind: tuple(_moved(item, start) for start, part in parts for item in getattr(part, kind))
        for kind in (*kinds, "problems")
    }
    lists["problems"] = document.problems + lists["problems"]
    if not document.events and not all(event.trigger for event in lists.get("events", ())):
        lists["events"] = _without_repeats(lists["events"])
    return Record(document.id, document.text, document.meta, **lists)


def _without_repeats(events: Sequence[EventMention]) -> tuple[EventMention, ...]:
    """No trigger ties such an event to one piece, so a later one may report it again from its context."""

    def identity(event: EventMention) -> object:
        arguments = frozenset((a.role, a.mention.start, a.mention.end) for a in event.arguments)
        return id(event) if event.trigger else (event.type, arguments, *(event.attributes or {}).items())

    return tuple({identity(event): event for event in events}.values())


def _home(item: Any, text: str) -> int:
    """An offset in the piece that gets this item. One with no span goes where the text has a value of its."""
    if mentions := item.mentions():
        return int(mentions[0].start)
    values = sorted(map(str, (item.attributes or {}).values()), key=len, reverse=True)
    return next((text.index(value) for value in values if value in text), 0)


def _moved(item: Any, by: int) -> Any:
    if by == 0:
        return item
    if isinstance(item, Problem):
        return Problem(item.kind, item.detail, item.start + by, item.end + by)
    if isinstance(item, Mention):
        return item.at(item.text, item.start + by)
    return item.map(lambda mention: _moved(mention, by))


def _extents(record: Record) -> Iterator[Span]:
    """The stretches that no cut may fall in: each mention, and each relation or event of a modest width."""
    yield from ((mention.start, mention.end) for mention in record.mentions())
    for item in (record.relations or ()) + (record.events or ()):
        start = min((mention.start for mention in item.mentions()), default=0)
        end = max((mention.end for mention in item.mentions()), default=0)
        if end - start <= MAX_SENTENCE:
            yield start, end
    # Nothing says which sentences hold the values of an event that has no trigger.
    is_record = any(event.attributes and not event.trigger for event in record.events or ())
    if is_record and len(record.text) <= _MAX_UNCUT:
        yield 0, len(record.text)
