"""Tokens and money, as they are counted."""

from dataclasses import dataclass, field

from code4uie.call.model import Usage
from code4uie.call.prices import GIVEN, Prices


@dataclass(slots=True)
class Ledger:
    """What a job has used over all its runs, or an extractor over all its requests."""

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
    """How the model's own tokenizer counts these prompts, which makes a forecast exact."""

    @property
    def spent(self) -> float:
        return self.cost + self.unconfirmed

    def charge(self, usage: Usage, prompt_chars: int, cost: float, discount: float) -> None:
        self.calls += 1
        self.input_tokens += usage.input
        self.output_tokens += usage.output
        self.cached_tokens += usage.cache_read
        self.cost += discount * cost
        self.billed_tokens = [old + discount * usage[at] for at, old in enumerate(self.billed_tokens)]
        if prompt_chars and usage.input:
            self.measured_chars += prompt_chars
            self.measured_tokens += usage.input

    def reprice(self, prices: Prices) -> None:
        if prices.basis == self.price_basis:
            return
        cost, before = prices.total(self.billed_tokens), self.price_basis or ""
        if before.startswith(GIVEN) and not prices.basis.startswith(GIVEN):
            self.cost = max(self.cost, cost)  # Leaving out a price that was given forgives nothing.
        elif before or not self.cost:  # What job state 1 counted, on a basis that it did not note, stands.
            self.cost = cost
        self.price_basis = prices.basis

    def tokens_in(self, prompt_chars: int) -> int:
        return self.measured_chars and round(prompt_chars * self.measured_tokens / self.measured_chars)
