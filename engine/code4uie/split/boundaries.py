"""Where a text's sentences start and end."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import sentencex

from code4uie.split.doubt import UNSURE, doubt, is_plain_boundary

Span = tuple[int, int]

MAX_SENTENCE = 1_500
_WINDOW = 10_000  # The segmenter's time grows faster than its input, so it gets a little at a time.

_has_word = re.compile(r"[^\W_]").search
# The segmenter takes these for sentence ends, at least after a dash.
_ABBREVIATED = r"(?:(?<=[.-][A-Za-z])|(?<=\b[MD][rs])|(?<=\bMrs)|(?<=\bSt))"
_is_abbreviation_dot = re.compile(rf"{_ABBREVIATED}\.").match
# A tab that only indents a line, or follows its bullet or number, does not make it a row.
_rows = re.compile(
    r"^[^\S\n]*+(?:(?:[-*•]|\w{1,3}[.)])\t)?+(\S)[^\n]*?(?<=\S)(?: *+\t| \| )[^\S\n]*+\S[^\n]*+", re.MULTILINE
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
        if not (segment := text[start:end].lstrip()):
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
    return _join_doubtful(spans, doubts) if doubts else spans


def halves(text: str) -> list[Span]:
    """Two spans that cover the text, cut as near the middle as a sentence or word allows."""
    starts = [start for start, _ in sentences(text)[1:]]
    middle = len(text) // 2
    cut = min(starts, key=lambda start: abs(start - middle)) if starts else _forced_cut(text, 0, middle)
    return [(0, cut), (cut, len(text))]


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


def _continues(text: str, last_end: int, start: int, end: int) -> bool:
    """Whether a segment is only punctuation, or the dot before it is a word's, as in `U.N.` and `.NET`."""
    if not _has_word(text, start, end):
        return True
    if start == last_end:
        return text[start - 1] == "." and not _opens_sentence(text, start)
    return bool(_is_abbreviation_dot(text, last_end - 1)) and text.count("\n", last_end, start) < 2


def _starts_inside_rows(text: str, spans: list[Span]) -> Iterator[int]:
    """A table's row is a line with tabs or bars between its cells, which may well hold full stops."""
    starts = [start for start, _ in spans]
    for row in _rows(text):
        yield from starts[bisect_right(starts, row.start(1)) : bisect_left(starts, row.end())]


def _join_doubtful(spans: list[Span], doubts: dict[int, int]) -> list[Span]:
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
