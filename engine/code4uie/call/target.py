"""The model that a job calls, whether it is behind HTTP, in this process, or the user's own object."""

import hashlib
import math
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from typing import Any

import orjson

from code4uie.call.caller import Caller
from code4uie.call.cost import Budget
from code4uie.call.embedded import DEFAULT_MODEL, EmbeddedModel
from code4uie.call.model import Model
from code4uie.call.prices import ASSUMED, FREE, Prices, flat_prices, listed_prices
from code4uie.call.providers import SERVICES, provider_for, url_of
from code4uie.call.providers.base import Endpoint, Provider
from code4uie.call.quota import Quota
from code4uie.call.thinking import Thinking
from code4uie.call.window import Window
from code4uie.errors import InputError
from code4uie.options import Limits
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens
from code4uie.records import Json

_OUR_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens", "num_predict"}
_BILLED = ("openai", "azure", "anthropic")


class Target:
    def __init__(
        self,
        model: str | Model,
        base_url: str | None,
        api_key_env: str | None,
        fields: Mapping[str, Any],
        limits: Limits,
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
        self.thinking = Thinking()
        self._price = limits.price
        self._served_name: str | None = None
        if not isinstance(model, str):
            self.service, self.name, self.in_process = "python", type(model).__qualname__, model
            self.endpoint = _digest(_configuration(model))
            return
        self.service, _, self.name = model.partition(":")
        if self.service == "local":
            if base_url or fields:
                raise InputError(
                    "a base URL or extra fields need a model on a server, such as --model openai:NAME"
                )
            self.name, self.endpoint = self.name or DEFAULT_MODEL, "local"
        elif self.service in SERVICES and self.name:
            url = url_of(self.service, base_url)
            self.endpoint = _digest(str(url.with_user(None).with_query(None)))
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

    def check(self, limits: Limits, *, batch_api: bool) -> None:
        """Find a missing key or extra before any slow preparation."""
        if batch_api and self.service not in ("openai", "anthropic"):
            raise InputError("the Batch API needs an openai or anthropic model")
        if not self.in_process:
            _ = self.embedded if self.service == "local" else self.provider
        if self.prices is FREE and self.service != "local" and limits.budget not in (None, math.inf):
            raise InputError(
                f"a budget needs a price, as {self} is free unless it is given one. "
                "Give --price IN,OUT in US dollars for a million tokens"
            )

    @property
    def prices(self) -> Prices:
        return flat_prices(*self._price) if self._price else self._found_prices

    def note_served_name(self, name: str | None) -> None:
        """A deployment or a proxy's alias is priced as the model that answers."""
        if name and name != self._served_name and not self._price and self._listed(name):
            self._served_name = name
            vars(self).pop("_found_prices", None)

    @property
    def reasons(self) -> bool:
        return self.service in SERVICES and self._keyless.reasons

    @cached_property
    def _keyless(self) -> Provider:
        """A dry run needs no key."""
        with suppress(InputError):
            return self.provider
        return SERVICES[self.service].provider(
            Endpoint(self.name, url_of(self.service, self._base_url), None, self._fields)
        )

    def learnt(self) -> Json:
        """What a job keeps, so that its next run need not pay to find it out again."""
        return {
            "fields": self.provider.learnt() if self.service in SERVICES else None,
            "thinking": vars(self.thinking),
            "served name": self._served_name,
            "price": self._price,
        }

    def restore(self, learnt: Json) -> None:
        if learnt["fields"]:
            self._keyless.restore(learnt["fields"])
        vars(self.thinking).update(learnt["thinking"])
        self._price = self._price or learnt["price"]
        self.note_served_name(learnt["served name"])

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
            yield Caller(model, window, quota, budget, self.thinking, limits.patience)

    async def aclose(self) -> None:
        if embedded := vars(self).pop("embedded", None):
            await embedded.aclose()

    @cached_property
    def _found_prices(self) -> Prices:
        return self._listed(self._served_name or self.name) or (ASSUMED if self.service in _BILLED else FREE)

    def _listed(self, name: str) -> Prices | None:
        if self.service not in _BILLED:
            return None
        return listed_prices(name, str(url_of(self.service, self._base_url)), self.service)


def _configuration(model: object) -> str:
    """What tells an object from others of its class. Where its state cannot be read, it equals no other."""
    state = f"{type(model)} {model.__getstate__()!r}"
    return secrets.token_hex() if " at 0x" in state or "<locals>" in state else state


def _digest(text: str) -> str:
    """What is hashed may hold a secret."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
