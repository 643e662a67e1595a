"""What calls cost, and the budget that they never pass."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from math import floor, log10
from typing import NamedTuple, Protocol

from code4uie.call.model import Usage
from code4uie.errors import JobStopped
from code4uie.prompt.form import Prompt

DEFAULT_BUDGET = 5.0
BATCH_DISCOUNT = 0.5
_TIER_STEP = 4_000


class Rates(NamedTuple):
    """US dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True)
class Prices:
    rates_at: Callable[[int], Rates]
    """The rates for a prompt of so many tokens, as some models charge more for long ones."""
    factor: float = 1.0

    def cost(self, usage: Usage) -> float:
        rates = self.rates_at((usage.input // _TIER_STEP + 1) * _TIER_STEP)
        fresh = usage._replace(input=usage.input - usage.cache_read - usage.cache_write)
        return self.factor * sum(tokens * rate for tokens, rate in zip(fresh, rates, strict=True))

    def most(self, prompt: Prompt) -> float:
        """More than the call can cost: no token is shorter than a byte."""
        size = sum(len(message.encode()) + 8 for message in prompt.messages)
        return self.cost(Usage(size, prompt.max_tokens, cache_write=len(prompt.shared_code.encode())))


def dollars(amount: float) -> str:
    return (
        f"${amount:,.2f}"
        if amount >= 0.1 or not amount
        else f"${amount:.{min(8, 1 - floor(log10(amount)))}f}"
    )


def given_prices(input_a_million: float, output_a_million: float) -> Prices:
    rate = input_a_million / 1e6
    return Prices(lambda _: Rates(rate, output_a_million / 1e6, rate, rate * 1.25))


def listed_prices(service: str, model: str, url: str) -> Prices | None:
    """By the URL where it is a known provider's, as Gemini's and OpenRouter's are, or else by the service."""
    import genai_prices

    def rates_at(where: dict[str, str], tokens: int) -> Rates:
        def price(**counts: int) -> float:
            usage = genai_prices.Usage(input_tokens=tokens, **counts)
            return float(genai_prices.calc_price(usage, model, **where).total_price) / tokens  # type: ignore[call-overload]

        plain = price()
        cached = price(cache_read_tokens=tokens), price(cache_write_tokens=tokens)
        return Rates(plain, price(output_tokens=tokens) - plain, *cached)

    for where in ({"provider_api_url": url}, {"provider_id": service}):
        try:
            rates_at(where, _TIER_STEP)
        except LookupError:
            continue
        return Prices(cache(partial(rates_at, where)))
    return None


@dataclass(slots=True)
class Ledger:
    """What a job has used, over all its runs."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0
    unconfirmed: float = 0.0
    """The most that calls whose replies never arrived may have cost. It counts against the budget."""
    in_flight: float = 0.0
    """The most that the calls now in flight may cost."""
    measured_chars: int = 0
    measured_tokens: int = 0

    def note_size(self, chars: int, tokens: int) -> None:
        """How the model's own tokenizer counts this job's prompts, which makes a forecast exact."""
        self.measured_chars += chars
        self.measured_tokens += tokens

    def tokens_in(self, prompt: Prompt) -> int:
        return round(prompt.chars * self.measured_tokens / self.measured_chars)


class Books(Protocol):
    """Where a job's ledger and replies are kept."""

    ledger: Ledger

    def after_commit(self, then: Callable[[], object]) -> None: ...

    async def committed(self) -> None: ...


class OverBudget(JobStopped):
    pass


class Budget:
    def __init__(self, books: Books, prices: Prices | None, limit: float | None) -> None:
        self.books = books
        self.ledger = books.ledger
        self.prices = prices
        self._limit = DEFAULT_BUDGET if limit is None else limit
        self._name = f"the {'default ' * (limit is None)}budget of ${self._limit:g}"
        self._holders = 0
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()

    def admits(self, amount: float) -> bool:
        ledger = self.ledger
        return ledger.cost + ledger.unconfirmed + ledger.in_flight + amount <= self._limit

    def exhausted(self) -> OverBudget:
        return OverBudget(f"the next call could pass {self._name}")

    async def reserve(self, prompt: Prompt) -> float:
        """Set aside the most that a call can cost, on disk, so that even a crash cannot forget it."""
        if not self.prices:
            return 0.0
        amount = self.prices.most(prompt)
        async with self._queue:
            while not self.admits(amount):
                if not self._holders:
                    raise self.exhausted()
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

    def release(self, reserved: float, *, may_be_billed: bool = False) -> None:
        if self.prices:
            self._holders -= 1
            self.ledger.in_flight = self.ledger.in_flight - reserved if self._holders else 0.0
            self.ledger.unconfirmed += reserved * may_be_billed
            self._settled.set()

    def charge(self, usage: Usage) -> None:
        ledger = self.ledger
        ledger.calls += 1
        ledger.input_tokens += usage.input
        ledger.output_tokens += usage.output
        ledger.cached_tokens += usage.cache_read
        if self.prices:
            ledger.cost += self.prices.cost(usage)
