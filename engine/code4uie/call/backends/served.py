"""A model behind HTTP. What differs between providers is in `providers/`."""

import asyncio
import re
import sys
import urllib.request
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiohttp
import orjson

from code4uie.call.backends.base import Backend
from code4uie.call.batch.base import BatchApi
from code4uie.call.connection import Connection
from code4uie.call.faults import Cause, TryAgain
from code4uie.call.model import Reply, Usage
from code4uie.call.prices import ASSUMED, FREE, Prices, listed_prices
from code4uie.call.providers.base import Provider
from code4uie.call.providers.ollama import was_truncated
from code4uie.call.providers.openai import OpenAI
from code4uie.call.providers.optional import is_named
from code4uie.call.responses import (
    BadRequest,
    complaint_in,
    cut_off_body,
    error_of,
    ran_out_of_room,
)
from code4uie.errors import InputError, JobStopped, PromptTooLong
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens, estimate_tokens
from code4uie.records import Json

_SPARE_FILES = 64
_OUR_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens", "num_predict"}
# Under two billion parameters, as in `smollm2:360m` or `Qwen3-1.7B`: such a model misses most of a passage.
_is_tiny = re.compile(r"(?<![a-z\d.])(?:\d{2,3}m|1b|[01]\.\d+b)(?![a-z\d])", re.IGNORECASE).search


class ServedBackend(Backend):
    def __init__(self, name: str, provider: Provider, timeout: float) -> None:
        url, fields = provider.endpoint.url, provider.endpoint.extra
        if taken := _OUR_FIELDS.intersection((*fields, *(fields.get("options") or ()))):
            raise InputError(
                f"the request field {min(taken)} cannot be set: the budget and the retries rely on it"
            )
        as_json = orjson.dumps(fields, option=orjson.OPT_SORT_KEYS).decode()
        super().__init__(name, str(url.with_user(None).with_query(None)), as_json)
        self.provider, self._timeout = provider, timeout
        self.reads_passages = not _is_tiny(provider.endpoint.model)
        self._url = provider.endpoint.url_of(provider.path)
        self._priced_as = provider.endpoint.model
        self._prices: Prices | None = None
        self._open: tuple[asyncio.AbstractEventLoop, aiohttp.ClientSession, Connection] | None = None
        self.note_reasoning()

    async def complete(self, prompt: Prompt) -> Reply:
        sent = self.provider.request(prompt, call=prompt.messages)
        connection, content = self.connection(), orjson.dumps(sent)
        async with connection.request("POST", self._url, lambda: connection.as_json(content)) as response:
            status, body, headers = response.status, await connection.read(response), response.headers
        self.on_rate_limits(self.provider.rate_limits(headers))
        reply = interpret(self.provider, status, body, headers, sent, prompt.messages)
        if not reply.usage.input:  # Limits and the budget need a figure, even from a server that gives none.
            output = prompt.max_tokens if reply.cut_off else estimate_tokens(reply.text)
            return replace(reply, usage=Usage(chat_tokens(prompt), reply.usage.output or output))
        if status == 200 and was_truncated(prompt, body, reply.usage):
            raise PromptTooLong("Ollama cut the prompt to fit its context")
        return reply

    def check(self, budget: float | None, *, batch_api: bool) -> None:
        super().check(budget, batch_api=batch_api and not self.provider.batch_api)
        self.provider.endpoint.check_key()

    def most_in_flight(self, wanted: int) -> int:
        return _sockets_allowed(wanted)

    def learn(self, reply: Reply) -> None:
        super().learn(reply)
        self._price_as(reply.model)

    def note_reasoning(self) -> None:
        if self.provider.reasons:
            self.thinking.expect()

    def learnt(self) -> Json:
        return super().learnt() | {"fields": self.provider.learnt(), "priced as": self._priced_as}

    def restore(self, learnt: Json) -> None:
        super().restore(learnt)
        self.provider.restore(learnt["fields"])
        self._price_as(learnt["priced as"])
        self.note_reasoning()

    def connection(self) -> Connection:
        if not self._open or self._open[0] is not asyncio.get_running_loop():
            session = _new_session(self.provider, self._timeout)
            connection = Connection(self.provider.endpoint, session, self.provider.headers)
            self._open = asyncio.get_running_loop(), session, connection
        return self._open[2]

    async def disconnect(self) -> None:
        if self._open:
            await self._open[1].close()
            self._open = None

    def _usual_prices(self) -> Prices:
        self._prices = self._prices or (
            FREE if self.provider.is_free else self._listed(self._priced_as) or ASSUMED
        )
        return self._prices

    def _price_as(self, name: str | None) -> None:
        """A deployment or a proxy's alias is priced as the model that answers."""
        if (
            name
            and name != self._priced_as
            and not (self.given_price or self.provider.is_free)
            and self._listed(name)
        ):
            self._priced_as, self._prices = name, None

    def _listed(self, name: str) -> Prices | None:
        return listed_prices(name, str(self.provider.endpoint.url), self.provider.price_id)


def batch_backend(backend: Backend) -> tuple[ServedBackend, BatchApi]:
    assert isinstance(backend, ServedBackend) and backend.provider.batch_api, "`check` has seen to that"
    return backend, backend.provider.batch_api(backend.connection())


def interpret(
    provider: Provider, status: int, body: Any, headers: Mapping[str, str], sent: Json, call: Hashable = None
) -> Reply:
    """The reply in a response, or else its error. For a batch, `sent` is any one of its requests."""
    if status == 200 and isinstance(body, str):
        page = " ".join(provider.endpoint.redact(body).split())[:200]
        raise TryAgain(Cause.REJECTED, f"HTTP 200, but not JSON: {page}")
    try:
        if status == 200 and (error := _error_inside(body)):
            code = error.get("code") if isinstance(error, dict) else None
            status, body = code if isinstance(code, int) and code != 200 else 500, error
        if status != 200 and isinstance(provider, OpenAI) and ran_out_of_room(status, body):
            status, body = 200, cut_off_body(sent)
        if status == 200:
            reply = provider.reply(body)
            provider.optional.accepted(sent, call)
            return reply
    except AttributeError, LookupError, TypeError:
        shown = provider.endpoint.redact(str(body))[:200]
        raise TryAgain(Cause.DROPPED, f"the response is no chat reply: {shown}") from None
    fault = error_of(status, body, headers, provider.endpoint.redact)
    if isinstance(fault, BadRequest):
        complaint = complaint_in(body)
        for name in provider.endpoint.extra:
            if name in sent and is_named(name, complaint):
                raise JobStopped(f"the model does not take the extra field {name} ({fault})")
        if provider.optional.rejected(sent, call, complaint):
            raise TryAgain(Cause.PARAMETER, str(fault))
    raise fault


def _error_inside(body: Json) -> Any:
    """OpenRouter reports a failure inside a 200. One that follows some text is an interrupted reply."""
    choice = (body.get("choices") or [{}])[0]
    if choice.get("error") and not (choice.get("message") or {}).get("content"):
        return choice["error"]
    return body.get("error")


def _new_session(provider: Provider, timeout: float) -> aiohttp.ClientSession:
    url = provider.endpoint.url
    # aiohttp's trust_env would look the proxy up for every request, and send what is in .netrc too.
    bypass = url.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.host or "")
    proxy = None if bypass else urllib.request.getproxies().get(url.scheme)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=provider.headers(provider.endpoint.key.fixed()),
        proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
        timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=30),
    )


def _sockets_allowed(wanted: int) -> int:
    """Raise the open-file limit as far as is needed and allowed, and say how many calls then fit."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted + _SPARE_FILES
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
    return max(1, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES)
