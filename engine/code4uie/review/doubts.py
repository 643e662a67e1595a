"""What speaks against each result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from code4uie.records import Mention, Record, RelationMention
from code4uie.review.layers import LAYERS, Mark
from code4uie.review.tagger import Words

_PROBLEMS = {
    "student-disagrees": (2, "the student disagrees with the LLM"),
    "unreadable": (2, "a reply could not be read"),
    "cut-off": (2, "a reply was cut off"),
    "declined": (2, "the model declined to answer"),
    "not-in-text": (1, "the model gave words that are not in the text"),
}
_WORTH_SAYING = 0.3
_MOST_LABELS = 15
"""The tagger's time grows with its labels, so it takes the rest of a layer's for one."""
_OTHER = "a rarer type"
_UNMARKED = 0
_BESIDE_CONFIDENCE = 0.25
"""What an unmarked word weighs, where items have confidences."""
_WRONG_LINK = 0.3
"""The chance that two right ends are wrongly linked, which the tagger cannot see."""


class Doubt(NamedTuple):
    weight: float
    reason: str = ""


Found = Iterator[tuple[int, Doubt]]
"""Doubts, each with the position of its document."""


def doubts_in(records: Sequence[Record]) -> list[list[Doubt]]:
    """For each record. One in which a person gave every item has none."""
    doubts = [list(_problems(record)) for record in records]
    words, sources = Words([record.text for record in records]), set()
    for layer in LAYERS:
        if marks := [(at, mark) for at, record in enumerate(records) for mark in layer(record)]:
            sources |= {(at, mark.item.source == "person") for at, mark in marks}
            tagged = _Tagged(words, marks)
            for at, doubt in (*tagged.marked(), *tagged.unmarked(), *_rare(marks)):
                doubts[at].append(doubt)
    return [
        [] if (at, True) in sources and (at, False) not in sources else each for at, each in enumerate(doubts)
    ]


def _problems(record: Record) -> Iterator[Doubt]:
    """A reply that goes astray has many problems, so each kind counts once in a stretch of text."""
    for kind, _ in dict.fromkeys((problem.kind, problem.start) for problem in record.problems):
        yield Doubt(*_PROBLEMS.get(kind, (1, f"problem: {kind}")))


def _rare(marks: list[tuple[int, Mark]]) -> Found:
    counts = Counter(mark.name for _, mark in marks)
    rare = max(counts.values()) / 10
    unsettled = ((at, mark.name) for at, mark in marks if mark.item.source != "person")
    for at, name in dict.fromkeys(pair for pair in unsettled if counts[pair[1]] <= rare):
        weight = counts[name] ** -0.5
        yield at, Doubt(weight, f"{name} is rare" if weight >= _WORTH_SAYING else "")


class _Tagged:
    """One layer's marks, beside what the tagger makes of the same words."""

    def __init__(self, words: Words, marks: list[tuple[int, Mark]]) -> None:
        self._words, self._marks = words, marks
        spans = [(at, span, label) for at, mark in marks for span, label in mark.spans]
        common = Counter(label for _, _, label in spans).most_common(_MOST_LABELS)
        numbers = {label: number for number, (label, _) in enumerate(common, 1)}
        self._names = ["", *numbers, _OTHER]
        offsets = words.offsets[[at for at, _, _ in spans]]
        firsts = words.ends.searchsorted(offsets + [span.start for _, span, _ in spans], "right")
        stops = words.starts.searchsorted(offsets + [span.end for _, span, _ in spans])
        self._ranges = list(map(slice, firsts.tolist(), stops.tolist(), strict=True))
        self._labels = np.full(len(words.starts), _UNMARKED)
        for each in np.argsort(firsts - stops, kind="stable").tolist():  # Of nested spans, the inner wins.
            self._labels[self._ranges[each]] = numbers.get(spans[each][2], len(numbers) + 1)
        self._wrong, self._likeliest = words.judge(self._labels)

    def marked(self) -> Found:
        chances = self._wrong.tolist()
        judged = ((where, max(chances[where], default=0)) for where in self._ranges)
        for at, (item, name, spans) in self._marks:
            its = [(span, label, *next(judged)) for span, label in spans]
            if item.source == "person":
                continue
            if item.confidence is None:
                yield at, Doubt(_WRONG_LINK * isinstance(item, RelationMention))
                for span, label, where, wrong in its:
                    reason = self._why(span, label, where) if wrong > 0.5 else ""
                    yield at, Doubt(wrong / len(its), reason)
            elif (wrong := 1 - item.confidence) < _WORTH_SAYING:
                yield at, Doubt(wrong)
            else:
                what = " ".join([name, *(_quoted(span.text) for span, _ in spans)])
                yield at, Doubt(wrong, f"low confidence ({item.confidence:.2f}) in {what}")

    def unmarked(self) -> Found:
        words, has_confidence = self._words, np.mean([m.item.confidence is not None for _, m in self._marks])
        weight = float(1 - (1 - _BESIDE_CONFIDENCE) * has_confidence)
        wrong = self._wrong * (self._labels == _UNMARKED)
        likely = (wrong > 0.5) & (self._likeliest != _UNMARKED)
        yield from enumerate(map(Doubt, (weight * np.bincount(words.documents, wrong * ~likely)).tolist()))
        for first, stop in np.flatnonzero(np.diff(likely, prepend=False, append=False)).reshape(-1, 2):
            text = words.text[words.starts[first] : words.ends[stop - 1]]
            reason = f"{_quoted(text)} is not marked, but looks like {self._names[self._likeliest[first]]}"
            yield int(words.documents[first]), Doubt(weight * float(wrong[first:stop].sum()), reason)

    def _why(self, span: Mention, label: str, where: slice) -> str:
        likeliest = {self._names[number] for number in self._likeliest[where]}
        if label in likeliest and len(likeliest) > 1:
            return f"{_quoted(span.text)} may have a wrong boundary"
        if others := likeliest - {"", _OTHER, label}:
            return f"{_quoted(span.text)} looks more like {min(others)} than {label}"
        return f"{_quoted(span.text)} is unusual as {label}"


def _quoted(text: str) -> str:
    return f"“{text if len(text) <= 40 else text[:39] + '…'}”"
