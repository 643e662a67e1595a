"""What a test sets on the simulator, and what it reads back."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from code4uie.testing.exchange import Ending, Fault, Request

Answer = Callable[[Request], str | Ending | Fault | Awaitable[str | Ending | Fault]]


def quarter_of_length(text: str) -> int:
    return (len(text) + 3) // 4


@dataclass(kw_only=True, eq=False)
class Settings:
    """All but `port` and `seed` are read afresh by each request. `None` means no limit."""

    answer: Answer = lambda request: "result = []"
    count_tokens: Callable[[str], int] = quarter_of_length
    port: int = 0
    api_key: str | None = None
    record: bool = True

    latency: float = 0.0
    slots: int | None = None
    max_queue: int | None = None
    fail_rate: float = 0.0
    seed: int = 0

    rpm: int | None = None
    tpm: int | None = None
    output_tpm: int | None = None
    limit_headers: bool = True
    fixed_window: bool = False

    context_tokens: int | None = None
    reasoning_tokens: int = 0
    rejected: Collection[str] | None = None
    cache_min_tokens: int | None = 1024

    batch_seconds: float = 0.0
    batch_partial: int | None = None
    batch_max_items: int | None = None
    batch_max_bytes: int | None = None
    batch_queue_tokens: int | None = None
    batch_replies_lost: int = 0


@dataclass(slots=True)
class Stats:
    """Times are `time.monotonic()`. The first and last groups leave out the items of batches."""

    accepted: int = 0
    """Calls that the quota let in, whether or not they then failed."""
    refused: int = 0
    """Calls turned away by the quota or a full queue."""
    invalid: int = 0
    """Calls turned away for their key, their parameters or their length."""

    failed: int = 0
    answered: int = 0
    input_tokens: int = 0
    """Includes both cache figures."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    batches: int = 0
    batch_items: int = 0
    files: int = 0
    """Uploads and results that have not been deleted."""

    quota_tokens: int = 0
    """What accepted calls counted for against `tpm`."""
    peak_in_flight: int = 0
    first_accepted: float | None = None
    last_accepted: float | None = None
