"""Where in its document a mention came from: its sentence, its page, and the entity that it is."""

from bisect import bisect_right
from dataclasses import replace
from functools import cached_property

from code4uie.records import Json, Mention, Record
from code4uie.split import sentences

MAX_QUOTED = 1000
"""The most characters quoted on each side of a mention, so that endless sentences keep output linear."""


class Context:
    def __init__(self, record: Record) -> None:
        self._text, self._entities = record.text, record.entities or ()
        starts = record.meta.get("page_starts")
        is_offsets = isinstance(starts, list | tuple) and all(isinstance(start, int) for start in starts)
        self._page_starts = starts if is_offsets else None
        self.meta = {k: value for k, value in record.meta.items() if not (is_offsets and k == "page_starts")}

    def evidence(self, *mentions: Mention) -> Json:
        """What has no span may come from anywhere, so only a short document can be quoted for it."""
        if not mentions:
            return {"sentence": self._text.strip() if len(self._text) <= MAX_QUOTED else None}
        page = {"page": bisect_right(self._page_starts, mentions[0].start)} if self._page_starts else {}
        return {"sentence": self._sentences(mentions), **page}

    def described(self, mention: Mention) -> Mention:
        """A relation's end or an argument, with the type and values that it leaves to the entity there."""
        entity = self._entity_at.get((mention.start, mention.end, mention.type))
        if not entity or entity == mention:
            return mention
        stated = {name: value for name, value in (mention.attributes or {}).items() if value is not None}
        values = {**(mention.attributes or {}), **(entity.attributes or {}), **stated}
        return replace(mention, type=entity.type, attributes=values, key=mention.key or entity.key)

    @cached_property
    def _entity_at(self) -> dict[tuple[int, int, str | None], Mention]:
        return {(e.start, e.end, type_): e for e in reversed(self._entities) for type_ in (e.type, None)}

    def _sentences(self, mentions: tuple[Mention, ...]) -> str:
        """The sentences that hold `mentions`, with an ellipsis for any between them."""
        (start, end), *others = sorted(map(self._around, mentions))
        quoted = []
        for next_start, next_end in others:
            if next_start > end and not self._text[end : min(next_start, end + MAX_QUOTED)].isspace():
                quoted.append(self._text[start:end])
                start = next_start
            end = max(end, next_end)
        return " … ".join([*quoted, self._text[start:end]])

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        spans = sentences(self._text)
        return [0, *(start for start, _ in spans)], [*(end for _, end in spans), len(self._text)]

    def _around(self, mention: Mention) -> tuple[int, int]:
        starts, ends = self._bounds
        start = starts[bisect_right(starts, mention.start) - 1]
        end = ends[bisect_right(ends, mention.end - 1)]
        return max(start, mention.start - MAX_QUOTED), min(end, mention.end + MAX_QUOTED)
