"""Prefix caching: entries are written at breakpoints, and found only where one was written."""

from collections import OrderedDict
from collections.abc import Callable

from code4uie.testing.exchange import Call

MAX_ENTRIES = 100_000


class PrefixCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[int, None] = OrderedDict()

    def look_up(self, call: Call, count: Callable[[str], int], *, minimum: int, look_back: int) -> None:
        key, tokens, prefixes = hash((call.request.wire, call.request.body["model"])), 0, []
        for block in call.request.blocks:
            key, tokens = hash((key, block.role, block.text)), tokens + count(block.text)
            prefixes.append((key, tokens))
            if block.breakpoint and tokens >= minimum:
                found = [size for earlier, size in prefixes[-look_back:] if earlier in self._entries]
                call.cache_keys += (key,)
                call.cache_read = max([call.cache_read, *found])
                call.cache_write = tokens - call.cache_read

    def store(self, call: Call) -> None:
        for key in call.cache_keys:
            self._entries[key] = None
            self._entries.move_to_end(key)
        while len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)
