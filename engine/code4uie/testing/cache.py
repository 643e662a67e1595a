"""Prefix caching: entries are written at breakpoints, and found only where one was written."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from code4uie.testing.exchange import Request

MAX_ENTRIES = 100_000


class Lookup(NamedTuple):
    read: int = 0
    written: int = 0
    keys: tuple[int, ...] = ()


UNCACHED = Lookup()


class PrefixCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[int, None] = OrderedDict()

    def look_up(
        self, request: Request, count: Callable[[str], int], *, minimum: int, look_back: int
    ) -> Lookup:
        key, tokens = hash((request.wire, request.body["model"])), 0
        prefixes, marked = [], []
        read = covered = 0
        for block in request.blocks:
            key, tokens = hash((key, block.role, block.text)), tokens + count(block.text)
            prefixes.append((key, tokens))
            if block.breakpoint and tokens >= minimum:
                marked.append(key)
                covered = tokens
                found = [size for earlier, size in prefixes[-look_back:] if earlier in self._entries]
                read = max([read, *found])
        return Lookup(read, covered - read, tuple(marked))

    def store(self, lookup: Lookup) -> None:
        for key in lookup.keys:
            self._entries[key] = None
            self._entries.move_to_end(key)
        while len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)
