"""The model that a job calls, whether it is behind HTTP, in this process, or the user's own object."""

import hashlib
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import orjson

from code4uie.call.caller import Caller
from code4uie.call.cost import BATCH_DISCOUNT, Budget, Prices, given_prices, listed_prices
from code4uie.call.embedded import DEFAULT_MODEL, EmbeddedModel
from code4uie.call.model import Model
from code4uie.call.providers import SERVICES, provider_for, url_of
from code4uie.call.providers.base import Provider
from code4uie.call.quota import Quota
from code4uie.call.window import Window
from code4uie.errors import InputError
from code4uie.options import Limits
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens

_OUR_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens", "num_predict"}
_BILLED = ("openai", "azure", "anthropic")


class Target:
    def __init__(
        self, model: str | Model, base_url: str | None, api_key_env: str | None, fields: Mapping[str, Any]
    ) -> None:
        self._base_url, self._api_key_env, self._fields = base_url, api_key_env, fields
        # The fields may hold a secret, so a job stores only this.
        self.fields_digest = hashlib.sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)).hexdigest()[
            :12
        ]
        if taken := _OUR_FIELDS.intersection((*fields, *(fields.get("options") or ()))):
            raise InputError(
                f"the request field {min(taken)} cannot be set: the budget and the retries rely on it"
            )
        self.in_process: Model | None = None
        if not isinstance(model, str):
            self.service, self.name, self.in_process = "python", type(model).__qualname__, model
            return
        self.service, _, self.name = model.partition(":")
        if self.service == "local":
            if base_url or fields:
                raise InputError(
                    "a base URL or extra fields need a model on a server, such as --model openai:NAME"
                )
            self.name = self.name or DEFAULT_MODEL
        elif self.service in SERVICES and self.name:
            url_of(self.service, base_url)
        else:
            raise InputError(
                f"a model is local, or PROVIDER:NAME with one of local, {', '.join(SERVICES)}; not {model!r}"
            )

    @property
    def is_weak(self) -> bool:
        """Whether the model is one that the lexicon is known to improve. It would hold back a strong one."""
        return self.service == "local" and self.name.startswith("HuggingFaceTB/SmolLM2-")

    def __str__(self) -> str:
        return f"{self.service}:{self.name}"

    @property
    def identity(self) -> str:
        """What decides a prompt's reply. The URL does not: a server may come back on another port."""
        return f"{self} {self.fields_digest}"

    @cached_property
    def provider(self) -> Provider:
        return provider_for(self.service, self.name, self._base_url, self._api_key_env, self._fields)

    @cached_property
    def embedded(self) -> EmbeddedModel:
        return EmbeddedModel(self.name)

    def check(self, *, batch_api: bool) -> None:
        """Find a missing key or extra before any slow preparation."""
        if batch_api and self.service not in ("openai", "anthropic"):
            raise InputError("the Batch API needs an openai or anthropic model")
        if not self.in_process:
            _ = self.embedded if self.service == "local" else self.provider

    def prices(self, limits: Limits, *, batch_api: bool = False) -> Prices | None:
        prices = given_prices(*limits.price) if limits.price else self._listed_prices
        if not prices and limits.budget is not None and self.service != "local":
            raise InputError(
                f"a budget needs the price of {self.name}, which is not listed. "
                "Give --price IN,OUT in US dollars for a million tokens"
            )
        return replace(prices, factor=BATCH_DISCOUNT) if prices and batch_api else prices

    def count_tokens(self, prompt: Prompt) -> int:
        return self.embedded.count_tokens(prompt.code) if self.service == "local" else chat_tokens(prompt)

    @property
    def width(self) -> int | None:
        """The calls to keep in flight, where the model knows its own number."""
        return None if self.service in SERVICES else getattr(self.in_process or self.embedded, "width", None)

    @asynccontextmanager
    async def caller(self, limits: Limits, budget: Budget, *, fixed_width: bool) -> AsyncIterator[Caller]:
        quota = Quota(limits.rpm, limits.tpm)
        ceiling = min(limits.concurrency, self.width or limits.concurrency)
        async with AsyncExitStack() as stack:
            if self.service in SERVICES:
                from code4uie.call.http import HttpModel, open_session, sockets_allowed

                session = await stack.enter_async_context(open_session(self.provider, limits.timeout))
                model: Model = HttpModel(self.provider, session, quota.learn)
                ceiling = sockets_allowed(ceiling)
            else:
                model = self.in_process or self.embedded
            window = Window(ceiling, limits.timeout, adaptive=not (fixed_width or self.width))
            yield Caller(model, window, quota, budget, limits.patience)

    async def aclose(self) -> None:
        if embedded := vars(self).pop("embedded", None):
            await embedded.aclose()

    @cached_property
    def _listed_prices(self) -> Prices | None:
        if self.service not in _BILLED:
            return None
        return listed_prices(self.service, self.name, str(url_of(self.service, self._base_url)))
