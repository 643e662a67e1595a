"""The seam between a job and whatever answers it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from code4uie.answer.splitter import Splitter
from code4uie.call.limits.budget import Budget
from code4uie.prompt.form import Prompt
from code4uie.records import Json, Record
from code4uie.schema.model import Schema
from code4uie.store.state import JobState
from code4uie.task import Task

WarmUp = Callable[[int], Awaitable[None]]
"""Has a session answer about this many sentences from all over the input, if that can be read twice."""


class Deferred(Exception):
    """The answer will come later, as from a batch. The document waits for the next pass over the input."""


class Answer(NamedTuple):
    result: Record
    source: str


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What some pieces will take."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """US dollars with no help from a cache, or None where the model is free."""
    price_basis: str | None = None
    budget_needed: float = 0
    """With what is spent. A Batch API needs more than the cost, as the most is set aside for all at once."""
    seconds: float
    time_basis: str
    sample: Prompt | None = None


@dataclass(frozen=True, kw_only=True)
class Activity:
    """How a session is going."""

    is_priced: bool = False
    retries: int = 0
    concurrency: int = 0
    latency: dict[str, float] = field(default_factory=dict)
    """Seconds at p50, p90 and p99, over the latest calls."""
    stage_seconds: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    """Why the job stopped, or what it is waiting for."""
    student_share: float | None = None
    """In a job that learns: the share of its sentences that the student has answered."""
    agreement: Sequence[float] | None = None
    """The audit's estimate of the results' F1 against the LLM's alone, and the ends of its interval."""
    saved: float = 0
    """US dollars that the LLM would have cost for the student's sentences."""
    student: str | None = None
    """The folder of the latest student."""


class Session(ABC):
    """An answerer's work for one request."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many pieces it can use at once, just now."""

    @abstractmethod
    async def answer(self, piece: Record, prepared: Any) -> Answer:
        """Raises `CallFailed` if this piece has none, `Deferred`, or `JobStopped` if none can have one."""

    @abstractmethod
    def estimate(self, pieces: Sequence[Record], prepared: Sequence[Any], scale: float) -> Estimate:
        """For `scale` times as many pieces like these."""

    @abstractmethod
    def checkpoint(self) -> Activity:
        """Called twice a second, to note in the job's state whatever the next run should know."""

    async def begin(self, warm_up: WarmUp) -> None:  # noqa: B027
        """Called before the first pass over the input."""

    async def needs_another_pass(self) -> bool:
        """Called after each pass. It waits for the answers that were deferred."""
        return False

    async def stop(self, grace: float) -> None:  # noqa: B027
        """Start nothing more, and give what is under way this many seconds to end."""


class Answerer(ABC):
    """It lives as long as its extractor, and serves any number of requests at once."""

    schema: Schema
    task: Task
    splitter: Splitter
    budget: Budget
    endpoint: str
    """Tells where its answers come from. A new job takes none that came from elsewhere."""
    is_free = True
    chunks_at_once = 2
    """How many chunks of a job's input to prepare at once."""

    @abstractmethod
    def settings(self) -> Json:
        """What must stay the same for new results to belong with a job's old ones."""

    def resuming(self, settings: Json) -> Answerer:
        """The answerer for a job that began with these settings. They stand in for today's defaults."""
        return self

    @abstractmethod
    def check(self, *, batch_api: bool) -> None:
        """Find what is missing before any slow preparation."""

    @abstractmethod
    async def load(self) -> None:
        """Get ready, so that a job's time and rate are those of its work."""

    async def prepare(self, pieces: Sequence[Record]) -> Sequence[Any]:
        """For each piece, whatever is cheaper to work out for many at once. It reaches `Session.answer`."""
        return [None] * len(pieces)

    @abstractmethod
    def session(
        self, state: JobState | None, *, batch_api: bool = False, cancel_batches: bool = False
    ) -> Session:
        """With no state, it is for a single text that someone waits for."""

    async def go_idle(self) -> None:  # noqa: B027
        """No request has come for a while, so let go of connections and processes."""

    @abstractmethod
    def close(self) -> None:
        """Give back the model's memory."""
