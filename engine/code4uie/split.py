"""Cut documents into pieces that fit a prompt, and join the pieces' results again."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sentencex

from code4uie.options import Split
from code4uie.records import EventMention, Mention, Problem, Record, RelationMention

Span = tuple[int, int]

MAX_SENTENCE = 1_500
MAX_PASSAGE = 1_000
_WINDOW = 10_000  # The segmenter's time grows faster than its input, so it gets a little at a time.

_has_word = re.compile(r"[^\W_]").search
# The segmenter takes these for sentence ends, at least after a dash.
_ABBREVIATED = r"(?:(?<=[.-][A-Za-z])|(?<=\b[MD][rs])|(?<=\bMrs)|(?<=\bSt))"
_is_abbreviation_dot = re.compile(rf"{_ABBREVIATED}\.").match
_opens_sentence = re.compile(r"[^\W\d_][a-z]* ").match
# The places to cut where a text has no sentence end in reach, from best to worst.
_FORCED_CUTS = [
    re.compile(cut)
    for cut in (rf"(?!{_ABBREVIATED})[.!?。！？][\"'”’)]*\s", r"\n", r"[;:,，；、]\s?(?!\d)", r"\s")
]


def sentences(text: str) -> list[Span]:
    """The span of each sentence, without the space around it."""
    spans: list[Span] = []
    for start, end in _segments(text):
        segment = text[start:end]
        start, end = end - len(segment.lstrip()), start + len(segment.rstrip())
        if start >= end:
            continue
        if spans and end - spans[-1][0] <= MAX_SENTENCE and _continues(text, spans[-1][1], start, end):
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return spans


def spans_of(record: Record, split: Split) -> list[Span]:
    """Where to cut a record. No cut falls inside one of its labels, unless that label is very wide."""
    text = record.text
    if split == "none":
        return [(0, len(text))] if text.strip() else []
    spans = sentences(text)
    if len(spans) < 2:
        return spans
    extents = sorted(_extents(record), reverse=True)
    joined: list[Span] = []
    reach = 0
    for start, end in spans:
        fits = split == "passage" and joined and end - joined[-1][0] <= MAX_PASSAGE
        if fits or start < reach:
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
        while extents and extents[-1][0] < end:
            reach = max(reach, extents.pop()[1])
    return joined


def halves(text: str) -> list[Span]:
    """Two spans that cover the text, cut as near the middle as a sentence or word allows."""
    starts = [start for start, _ in sentences(text)[1:]]
    middle = len(text) // 2
    cut = min(starts, key=lambda start: abs(start - middle)) if starts else _forced_cut(text, 0, middle)
    return [(0, cut), (cut, len(text))]


def cut(record: Record, spans: Sequence[Span]) -> list[Record]:
    """One record a span, each with the labels that lie in it, at its own offsets."""
    starts = [start for start, _ in spans]
    labels: list[dict[str, list[Any]]] = [{kind: [] for kind in record.labelled} for _ in spans]
    for kind in record.labelled if spans else ():
        for item in getattr(record, kind):
            anchor = item.mentions()[0]
            at = max(0, bisect_right(starts, anchor.start) - 1)
            start, end = spans[at]
            if kind == "events":
                near = tuple(a for a in item.arguments if start <= a.mention.start and a.mention.end <= end)
                item = replace(item, arguments=near)
            if all(start <= m.start and m.end <= end for m in item.mentions()):
                labels[at][kind].append(_moved(item, -start))
    pieces = []
    for (start, end), lists in zip(spans, labels, strict=True):
        kinds: dict[str, Any] = {kind: tuple(items) for kind, items in lists.items()}
        pieces.append(Record(record.id, record.text[start:end], **kinds))
    return pieces


def join(document: Record, parts: Sequence[tuple[int, Record]], kinds: Sequence[str]) -> Record:
    """The document with the results of its pieces, each given with the offset where the piece starts."""
    if len(parts) == 1 and parts[0][0] == 0 and not document.problems:
        only = parts[0][1]
        return Record(
            document.id,
            document.text,
            document.meta,
            only.entities,
            only.relations,
            only.events,
            only.problems,
        )
    lists: dict[str, Any] = {
        kind: tuple(_moved(item, start) for start, part in parts for item in getattr(part, kind))
        for kind in (*kinds, "problems")
    }
    lists["problems"] = document.problems + lists["problems"]
    return Record(document.id, document.text, document.meta, **lists)


def _continues(text: str, last_end: int, start: int, end: int) -> bool:
    """Whether a segment is only punctuation, or the dot before it is a word's, as in `U.N.` and `.NET`."""
    if not _has_word(text, start, end):
        return True
    if start == last_end:
        return text[start - 1] == "." and not _opens_sentence(text, start)
    return bool(_is_abbreviation_dot(text, last_end - 1)) and text.count("\n", last_end, start) < 2


def _moved(item: Any, by: int) -> Any:
    if by == 0:
        return item
    if isinstance(item, Problem):
        return Problem(item.kind, item.detail, item.start + by, item.end + by)
    if isinstance(item, Mention):
        return item.at(item.text, item.start + by)
    return item.map(lambda mention: _moved(mention, by))


def _extents(record: Record) -> Iterator[Span]:
    for mention in record.mentions():
        yield mention.start, mention.end
    items: tuple[RelationMention | EventMention, ...] = (*(record.relations or ()), *(record.events or ()))
    for item in items:
        start, end = min(m.start for m in item.mentions()), max(m.end for m in item.mentions())
        if end - start <= MAX_SENTENCE:
            yield start, end


def _segments(text: str) -> Iterator[Span]:
    """Spans that cover the text, none longer than MAX_SENTENCE."""
    at = 0
    while at < len(text):
        window_end = min(at + _WINDOW, len(text))
        ends = [
            at + found["end_index"] for found in sentencex.get_sentence_boundaries("en", text[at:window_end])
        ]
        ends = [end for end in ends if at < end < window_end]
        for end in (*ends, window_end):
            while end - at > MAX_SENTENCE:
                yield at, (at := _forced_cut(text, at, at + MAX_SENTENCE))
            # The window's edge is no sentence end: what leads up to it opens the next window.
            if end < window_end or end == len(text):
                yield at, (at := end)


def _forced_cut(text: str, start: int, limit: int) -> int:
    for pattern in _FORCED_CUTS:
        if ends := [match.end() for match in pattern.finditer(text, (start + limit) // 2, limit)]:
            return ends[-1]
    return limit
