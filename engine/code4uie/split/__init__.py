"""Cut documents into pieces that fit a prompt, and join the pieces' results again."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sentencex

from code4uie.options import Split
from code4uie.records import EventMention, Mention, Problem, Record, RelationMention
from code4uie.split.doubt import UNSURE, doubt, is_plain_boundary

Span = tuple[int, int]

MAX_SENTENCE = 1_500
MAX_PASSAGE = 1_000
_WINDOW = 10_000  # The segmenter's time grows faster than its input, so it gets a little at a time.

_has_word = re.compile(r"[^\W_]").search
# The segmenter takes these for sentence ends, at least after a dash.
_ABBREVIATED = r"(?:(?<=[.-][A-Za-z])|(?<=\b[MD][rs])|(?<=\bMrs)|(?<=\bSt))"
_is_abbreviation_dot = re.compile(rf"{_ABBREVIATED}\.").match
_rows = re.compile(
    r"^[^\S\n]*+(?:(?:[-*•]|\w{1,3}[.)])\t)?+(\S)[^\n]*?(?:\t| \| )[^\S\n]*+\S[^\n]*+", re.MULTILINE
).finditer
_opens_sentence = re.compile(r"[^\W\d_][a-z]* ").match
# The places to cut where a text has no sentence end in reach, from best to worst.
_FORCED_CUTS = [
    re.compile(cut)
    for cut in (rf"(?!{_ABBREVIATED})[.!?。！？][\"'”’)]*\s", r"\n", r"[;:,，；、]\s?(?!\d)", r"\s")
]


def sentences(text: str, *, eager: bool = False) -> list[Span]:
    """The span of each sentence, without the space around it. `eager` cuts at doubtful boundaries too."""
    spans: list[Span] = []
    doubts: dict[int, int] = {}  # By the offset where the next span starts.
    for start, end in _segments(text):
        segment = text[start:end].lstrip()
        if not segment:
            continue
        start = end - len(segment)
        end = start + len(segment.rstrip())
        if spans and not is_plain_boundary(text, spans[-1][1]):
            first, last_end = spans[-1]
            if end - first <= MAX_SENTENCE and _continues(text, last_end, start, end):
                spans[-1] = (first, end)
                continue
            if not eager and (level := doubt(text, last_end, start)):
                doubts[start] = level
        spans.append((start, end))
    if not eager and len(spans) > 1 and ("\t" in text or "|" in text):
        doubts = dict.fromkeys(_starts_inside_rows(text, spans), UNSURE) | doubts
    return _joined(spans, doubts) if doubts else spans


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


def _joined(spans: list[Span], doubts: dict[int, int]) -> list[Span]:
    """Join spans across doubtful boundaries. Where that grows too long, cut at the least doubtful."""
    joined: list[Span] = []
    first = 0  # The span that opens the last of the joined ones.
    for at, (start, end) in enumerate(spans):
        if start not in doubts:
            joined.append(spans[first := at])
            continue
        joined.pop()
        while end - spans[first][0] > MAX_SENTENCE:
            best = min(range(at, first, -1), key=lambda index: doubts[spans[index][0]])
            joined.append((spans[first][0], spans[best - 1][1]))
            first = best
        joined.append((spans[first][0], end))
    return joined


def _starts_inside_rows(text: str, spans: list[Span]) -> Iterator[int]:
    """A table's row is a line with tabs or bars between its cells, which may well hold full stops."""
    starts = [start for start, _ in spans]
    for row in _rows(text):
        yield from starts[bisect_right(starts, row.start(1)) : bisect_left(starts, row.end())]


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


def _segments(text: str) -> list[Span]:
    """Spans that cover the text, none longer than MAX_SENTENCE."""
    segments: list[Span] = []
    at, size = 0, len(text)
    while at < size:
        offset, window_end = at, min(at + _WINDOW, size)
        for found in (*sentencex.get_sentence_boundaries("en", text[at:window_end]), None):
            end = offset + found["end_index"] if found else window_end
            if found and not at < end < window_end:
                continue
            while end - at > MAX_SENTENCE:
                segments.append((at, at := _forced_cut(text, at, at + MAX_SENTENCE)))
            # The window's edge is no sentence end: what leads up to it opens the next window.
            if found or end == size:
                segments.append((at, at := end))
    return segments


def _forced_cut(text: str, start: int, limit: int) -> int:
    for pattern in _FORCED_CUTS:
        if ends := [match.end() for match in pattern.finditer(text, (start + limit) // 2, limit)]:
            return ends[-1]
    return limit
