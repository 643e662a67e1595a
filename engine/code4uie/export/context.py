"""Where in its document a mention came from: its sentence and its page."""

from bisect import bisect_right
from functools import cached_property

from code4uie.records import Mention, Record
from code4uie.split import sentences

MAX_QUOTED = 1000
"""The most characters quoted on each side of a mention, so that endless sentences keep output linear."""


class Context:
    def __init__(self, record: Record) -> None:
        self._text = record.text
        starts = record.meta.get("page_starts")
        is_offsets = isinstance(starts, list | tuple) and all(isinstance(start, int) for start in starts)
        self.page_starts = starts if is_offsets else None

    def sentence(self, *mentions: Mention) -> str:
        """The sentences that hold `mentions`, with an ellipsis for any between them."""
        (start, end), *others = sorted(map(self._around, mentions))
        quoted = []
        for next_start, next_end in others:
            if next_start > end and not self._text[end : min(next_start, end + MAX_QUOTED)].isspace():
                quoted.append(self._text[start:end])
                start = next_start
            end = max(end, next_end)
        return " … ".join([*quoted, self._text[start:end]])

    def page(self, mention: Mention) -> int | None:
        return bisect_right(self.page_starts, mention.start) if self.page_starts else None

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        spans = sentences(self._text)
        return [0, *(start for start, _ in spans)], [*(end for _, end in spans), len(self._text)]

    def _around(self, mention: Mention) -> tuple[int, int]:
        starts, ends = self._bounds
        start = starts[bisect_right(starts, mention.start) - 1]
        end = ends[bisect_right(ends, mention.end - 1)]
        return max(start, mention.start - MAX_QUOTED), min(end, mention.end + MAX_QUOTED)
