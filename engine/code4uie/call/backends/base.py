"""What every kind of model is to the engine."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from code4uie.call.model import Reply
from code4uie.call.prices import FREE, Prices, flat_prices
from code4uie.call.responses import RateLimit
from code4uie.call.thinking import Thinking
from code4uie.errors import InputError
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens
from code4uie.records import Json


def digest(text: str) -> str:
    """For what a job must recognise, but may not store, as it could hold a secret."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


class Backend(ABC):
    width: int | None = None
    """The calls to keep in flight, where the model knows its own number."""
    tokens_a_second: float | None = None
    """For a forecast, where the model runs on our own machine."""
    header_is_free = False
    """Whether a header that prompts share is computed only once."""
    reads_passages = False
    """Whether it gets several sentences in a call, unless the user says otherwise."""
    on_rate_limits: Callable[[Iterable[RateLimit]], None]

    def __init__(self, name: str, endpoint: str, fields: str = "{}") -> None:
        """`endpoint` tells where the model runs, and `fields` is the user's own request fields as JSON."""
        self.name, self.endpoint = name, digest(endpoint)
        self.settings: Json = {"model": name, "extra fields": digest(fields)}
        self.identity = f"{name} {digest(fields)}"
        """What decides a prompt's reply within a job. Not the endpoint: a server may come back elsewhere."""
        self.thinking = Thinking()
        self.given_price: tuple[float, float] | None = None

    @abstractmethod
    async def complete(self, prompt: Prompt) -> Reply: ...

    def check(self, budget: float | None, *, batch_api: bool) -> None:
        """Find what is missing before any slow preparation."""
        if batch_api:
            raise InputError("the Batch API needs an openai or anthropic model")
        if budget is not None and budget < float("inf") and self.prices is FREE:
            raise InputError(
                f"a budget needs a price, as {self.name} is free unless it is given one. "
                "Give --price IN,OUT in US dollars for a million tokens"
            )

    @property
    def prices(self) -> Prices:
        return flat_prices(*self.given_price) if self.given_price else self._usual_prices()

    def most_in_flight(self, wanted: int) -> int:
        return min(wanted, self.width or wanted)

    def count_tokens(self, prompt: Prompt) -> int:
        return chat_tokens(prompt)

    def learn(self, reply: Reply) -> None:
        self.thinking.learn(reply)

    def learnt(self) -> Json:
        """What a job keeps, so that its next run need not pay to find it out again."""
        return {"room to think": self.thinking.room}

    def restore(self, learnt: Json) -> None:
        self.thinking.room = max(self.thinking.room, learnt["room to think"])

    async def disconnect(self) -> None:  # noqa: B027
        """Called when no request has come for a while, just before the event loop ends."""

    def close(self) -> None:  # noqa: B027
        """Give back the model's memory."""

    def _usual_prices(self) -> Prices:
        return FREE
