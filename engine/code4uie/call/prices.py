"""What a model's tokens cost."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product
from math import floor, log10, sumprod
from typing import NamedTuple

from code4uie.call.model import Usage
from code4uie.prompt.form import Prompt

BATCH_DISCOUNT = 0.5
GIVEN = "given"
_TIER_STEP = 4_000


class Rates(NamedTuple):
    """US dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True)
class Prices:
    basis: str
    """Where they come from, in words. When this changes, all of a job's tokens are priced again."""
    rates_at: Callable[[int], Rates]
    """The rates for a prompt of so many tokens, as some models charge more for long ones."""

    @cached_property
    def is_free(self) -> bool:
        return not any(self.rates_at(_TIER_STEP))

    def cost(self, usage: Usage) -> float:
        return self.total(usage, prompt_tokens=usage.input)

    def total(self, tokens: Sequence[float], prompt_tokens: int = 0) -> float:
        """`tokens` is in the order of `Usage`."""
        given, written, cache_read, cache_write = tokens
        rates = self.rates_at((prompt_tokens // _TIER_STEP + 1) * _TIER_STEP)
        return sumprod((given - cache_read - cache_write, written, cache_read, cache_write), rates)

    def most(self, prompt: Prompt) -> float:
        """More than the call can cost: no token is shorter than a byte."""
        size = len("".join(prompt.messages).encode())
        shared = size - len(prompt.question) if prompt.shots_are_shared else len(prompt.header.encode())
        return self.cost(Usage(size + 8 * len(prompt.messages), prompt.max_tokens, cache_write=shared))


@cache
def flat_prices(input_a_million: float, output_a_million: float, source: str = GIVEN) -> Prices:
    rate = input_a_million / 1e6
    rates = Rates(rate, output_a_million / 1e6, rate, rate * 1.25)
    basis = f"{source}: ${input_a_million:g} in and ${output_a_million:g} out for a million tokens"
    return Prices(basis, lambda _: rates)


FREE = flat_prices(0, 0, "free")
ASSUMED = flat_prices(5, 25, "assumed")
"""For a paid model that no list knows. It is a large model's price, so that the cap errs on the safe side."""


@cache
def listed_prices(model: str, url: str, provider_id: str | None) -> Prices | None:
    """By the URL where it is a known provider's, as OpenRouter's is, or else by the model's name."""
    import genai_prices

    def rates_at(name: str, where: dict[str, str], tokens: int) -> Rates:
        def price(**counts: int) -> float:
            usage = genai_prices.Usage(input_tokens=tokens, **counts)
            return float(genai_prices.calc_price(usage, name, **where).total_price) / tokens  # type: ignore[call-overload]

        plain = price()
        cached = price(cache_read_tokens=tokens), price(cache_write_tokens=tokens)
        return Rates(plain, price(output_tokens=tokens) - plain, *cached)

    places: tuple[dict[str, str], ...] = {"provider_api_url": url}, {"provider_id": provider_id or ""}, {}
    for where, name in product(places, (model, model.rpartition("/")[2])):
        prices = Prices("listed", cache(partial(rates_at, name, where)))
        with suppress(LookupError):
            # A list's zero is a gap or someone else's offer, and would lift the cap.
            if not prices.is_free:
                return prices
    return None


def price_note(basis: str | None) -> str:
    """What to say beside a sum that rests on the assumed price."""
    note = f" (no price is listed, so this one is {basis}; --price gives the real one, or 0,0)"
    return note if basis == ASSUMED.basis else ""


def dollars(amount: float) -> str:
    places = 2 if amount >= 0.1 or not amount else min(8, 1 - floor(log10(amount)))
    return f"${amount:,.{places}f}"
