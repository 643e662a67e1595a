"""One of the requests that share a model: a job, or a single text."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from time import perf_counter

from code4uie.call.ledger import Ledger


class Journal:
    """Where a request's spending is written down. This one forgets it, and a job's saves it to disk."""

    def __init__(self) -> None:
        self.ledger = Ledger()

    def commit_soon(self) -> None: ...

    async def committed(self) -> None:
        """Returns once all that has been noted so far would survive a crash."""


@dataclass(eq=False)
class Requester:
    journal: Journal
    is_interactive: bool
    """Whether someone waits for this one text."""
    began_at: float = field(default_factory=perf_counter)
    is_stopping: bool = False
    in_flight: int = 0
    all_back: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when it is stopping and has no call in flight."""
    retries: int = 0
    seconds_for_quota: float = 0
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=10_000))
