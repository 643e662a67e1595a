"""What a job has spent, and the budget that it never passes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from code4uie.call.model import Usage
from code4uie.call.prices import BATCH_DISCOUNT, Prices
from code4uie.errors import JobStopped
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens

DEFAULT_BUDGET = 5.0
_ESTIMATE_MARGIN = 1.25


@dataclass(slots=True)
class Ledger:
    """What a job has used, over all its runs."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0
    unconfirmed: float = 0.0
    """What calls whose replies never arrived may have cost. It counts against the budget."""
    in_flight: float = 0.0
    """The most that the calls now in flight may cost."""
    price_basis: str | None = None
    billed_tokens: list[float] = field(default_factory=lambda: [0, 0, 0, 0])
    """In the order of `Usage`, and less any discount, so that they can be priced again."""
    measured_chars: int = 0
    measured_tokens: int = 0

    def charge(self, usage: Usage, chars: int, prices: Prices, discount: float = 1) -> None:
        """`chars` is the prompt's length, which teaches how the model's own tokenizer counts."""
        self.reprice(prices)
        self.calls += 1
        self.input_tokens += usage.input
        self.output_tokens += usage.output
        self.cached_tokens += usage.cache_read
        self.cost += discount * prices.cost(usage)
        self.billed_tokens = [
            old + discount * new for old, new in zip(self.billed_tokens, usage, strict=True)
        ]
        if chars and usage.input:
            self.measured_chars += chars
            self.measured_tokens += usage.input

    def reprice(self, prices: Prices) -> None:
        # Spending of unknown basis, from job state 1, stands as it was counted.
        if prices.basis != self.price_basis and (self.price_basis or not self.cost):
            self.cost = prices.total(self.billed_tokens)
        self.price_basis = prices.basis

    def tokens_in(self, prompt: Prompt) -> int:
        if not self.measured_chars:
            return chat_tokens(prompt)
        return round(prompt.chars * self.measured_tokens / self.measured_chars)


class Books(Protocol):
    """Where a job's ledger and replies are kept."""

    ledger: Ledger

    def after_commit(self, then: Callable[[], object]) -> None: ...

    async def committed(self) -> None: ...


class Priced(Protocol):
    @property
    def prices(self) -> Prices: ...

    def note_served_name(self, name: str | None) -> None: ...


class OverBudget(JobStopped):
    def __init__(self, message: str, needed: float | None = None) -> None:
        super().__init__(message)
        self.needed = needed


class Budget:
    def __init__(self, books: Books, model: Priced, limit: float | None, *, batch_api: bool = False) -> None:
        self.books = books
        self.ledger = books.ledger
        self.limit = DEFAULT_BUDGET if limit is None else limit
        self.name = f"the {'default ' * (limit is None)}budget of ${self.limit:g}"
        self._model = model
        self._discount = BATCH_DISCOUNT if batch_api else 1
        self._holders = 0
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def used(self) -> float:
        return self.ledger.cost + self.ledger.unconfirmed + self.ledger.in_flight

    def most(self, prompt: Prompt) -> float:
        return self._discount * self._model.prices.most(prompt)

    async def reserve(self, prompt: Prompt) -> float:
        """Set aside the most that a call can cost, on disk, so that even a crash cannot forget it."""
        if self._model.prices.is_free:
            return 0.0
        amount = self.most(prompt)
        async with self._queue:
            while self.used + amount > self.limit:
                if not self._holders:
                    raise OverBudget(f"the next call could pass {self.name}")
                self._settled.clear()
                await self._settled.wait()
        self._holders += 1
        self.ledger.in_flight += amount
        try:
            await self.books.committed()
        except BaseException:
            self.release(amount)
            raise
        return amount

    def release(self, reserved: float, unconfirmed: float = 0) -> None:
        if reserved:
            self._holders -= 1
            self.ledger.in_flight = self.ledger.in_flight - reserved if self._holders else 0.0
            self.ledger.unconfirmed += min(unconfirmed, reserved)
            self._settled.set()

    def cost_of_input(self, prompt: Prompt) -> float:
        return _ESTIMATE_MARGIN * self._model.prices.cost(Usage(self.ledger.tokens_in(prompt)))

    def charge(self, usage: Usage, chars: int, served_name: str | None = None) -> None:
        self._model.note_served_name(served_name)
        self.ledger.charge(usage, chars, self._model.prices, self._discount)
