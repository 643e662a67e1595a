"""A model behind HTTP: one attempt at one request."""

import sys
import urllib.request
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

import aiohttp
import orjson

from code4uie.call.connection import Connection
from code4uie.call.faults import Cause, TryAgain
from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Provider
from code4uie.call.providers.ollama import was_truncated
from code4uie.call.providers.openai import OpenAI
from code4uie.call.providers.optional import is_named
from code4uie.call.responses import (
    BadRequest,
    RateLimit,
    complaint_in,
    cut_off_body,
    error_of,
    ran_out_of_room,
)
from code4uie.errors import JobStopped, PromptTooLong
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens, estimate_tokens
from code4uie.records import Json

_SPARE_FILES = 64


class HttpModel:
    def __init__(
        self, provider: Provider, connection: Connection, on_limits: Callable[[Iterable[RateLimit]], None]
    ) -> None:
        self._provider, self._connection, self._on_limits = provider, connection, on_limits
        self._url = provider.endpoint.url_of(provider.path)

    async def complete(self, prompt: Prompt) -> Reply:
        sent = self._provider.request(prompt, call=prompt.messages)
        connection, content = self._connection, orjson.dumps(sent)
        async with connection.request("POST", self._url, lambda: connection.as_json(content)) as response:
            status, body, headers = response.status, await connection.read(response), response.headers
        self._on_limits(self._provider.rate_limits(headers))
        reply = interpret(self._provider, status, body, headers, sent, prompt.messages)
        if not reply.usage.input:  # Limits and the budget need a figure, even from a server that gives none.
            output = prompt.max_tokens if reply.cut_off else estimate_tokens(reply.text)
            return replace(reply, usage=Usage(chat_tokens(prompt), reply.usage.output or output))
        if status == 200 and was_truncated(prompt, body, reply.usage):
            raise PromptTooLong("Ollama cut the prompt to fit its context")
        return reply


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


@asynccontextmanager
async def open_session(provider: Provider, timeout: float) -> AsyncIterator[Connection]:
    provider.endpoint.check_key()
    url = provider.endpoint.url
    # aiohttp's trust_env would look the proxy up for every request, and send what is in .netrc too.
    bypass = url.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.host or "")
    proxy = None if bypass else urllib.request.getproxies().get(url.scheme)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=provider.headers(provider.endpoint.key.fixed()),
        proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
        timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=30),
    ) as session:
        yield Connection(provider.endpoint, session, provider.headers)


def sockets_allowed(wanted: int) -> int:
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
