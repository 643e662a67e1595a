"""The cap on spending. It holds for all of an extractor's requests together, and for all of a job's runs."""

import asyncio
import math

from code4uie.call.ledger import Ledger
from code4uie.call.model import Usage
from code4uie.call.prices import Prices, dollars, price_note
from code4uie.errors import JobStopped

DEFAULT_BUDGET = 5.0
_DECIMALS = 10  # Sums are rounded, so that what is set aside and given back leaves nothing over.


class OverBudget(JobStopped):
    def __init__(self, message: str, needed: float | None = None) -> None:
        super().__init__(message)
        self.needed = needed

    def with_figures(self, ledger: Ledger, cost_of_rest: float) -> JobStopped:
        lost = f" (and {dollars(ledger.unconfirmed)} is unconfirmed, for replies that never came)"
        rest = f", and the rest would cost about {dollars(cost_of_rest)}"
        advice = f"Give --budget {math.ceil(self.needed * 100) / 100}" if self.needed else "Raise --budget"
        return JobStopped(
            f"{self}: {dollars(ledger.cost)} is spent{price_note(ledger.price_basis)}"
            f"{lost * bool(ledger.unconfirmed)}{rest * bool(cost_of_rest)}. {advice} to go on"
        )


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.limit = DEFAULT_BUDGET if limit is None else limit
        self.is_default = limit is None
        self.ledger = Ledger()
        self.in_batches: dict[object, float] = {}
        """The most that each batch which is not yet back may cost."""
        self._released: asyncio.Event | None = None

    def __str__(self) -> str:
        return f"the {'default ' * self.is_default}budget of ${self.limit:g}"

    def tighter(self, job: Ledger) -> Ledger:
        """The job's ledger or the extractor's, whichever is nearer to the limit."""
        return max(job, self.ledger, key=lambda ledger: ledger.spent)

    def spent(self, job: Ledger) -> float:
        return self.tighter(job).spent + sum(self.in_batches.values())

    def has_room(self, job: Ledger, amount: float) -> bool:
        used = max(self.ledger.spent + self.ledger.in_flight, job.spent + job.in_flight)
        return not amount or used + sum(self.in_batches.values()) + amount <= self.limit

    async def wait_for_room(self, job: Ledger, amount: float) -> None:
        """For one caller at a time. Calls in flight give back what they turn out not to cost."""
        while not self.has_room(job, amount):
            if self.spent(job) + amount > self.limit:
                raise OverBudget(f"the next call could pass {self}")
            self._released = asyncio.Event()
            await self._released.wait()

    def reserve(self, job: Ledger, amount: float) -> None:
        for ledger in (self.ledger, job):
            ledger.in_flight = round(ledger.in_flight + round(amount, _DECIMALS), _DECIMALS)

    def release(self, job: Ledger, reserved: float, unconfirmed: float) -> None:
        self.reserve(job, -reserved)
        self.ledger.unconfirmed += unconfirmed
        job.unconfirmed += unconfirmed
        if self._released:
            self._released.set()

    def charge(self, job: Ledger, usage: Usage, chars: int, prices: Prices, discount: float = 1) -> None:
        cost = prices.cost(usage)
        for ledger in (self.ledger, job):
            ledger.reprice(prices)
            ledger.charge(usage, chars, cost, discount)
