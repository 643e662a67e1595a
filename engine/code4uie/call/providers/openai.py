"""OpenAI's chat completions, and the many servers that speak them."""

import re
from collections.abc import Iterator, Mapping
from math import isclose
from typing import ClassVar

from code4uie.call.batch.base import BatchApi
from code4uie.call.batch.openai import OpenAIBatches
from code4uie.call.faults import Declined
from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Provider, Reasoning, last_shared, turns
from code4uie.call.providers.optional import Ladder
from code4uie.call.responses import NORMAL_ENDINGS, RateLimit, duration, number, reply_of
from code4uie.prompt.form import Prompt
from code4uie.records import Json

_DAY = 86_400
# For each limit: its unit, and the headers with its size, what is left, its window and the time to refill.
_LIMIT_HEADERS = [
    (unit, *(f"x-ratelimit-{part}-{name}" for part in ("limit", "remaining", "renewalperiod", "reset")))
    for unit, names in {
        "requests": ("requests", "requests-minute", "req-minute"),
        "tokens": ("tokens", "tokens-minute"),
        "project-tokens": ("project-tokens",),
    }.items()
    for name in names
]


def efforts(*levels: str) -> Ladder:
    return [{"reasoning_effort": level} for level in levels]


class OpenAI(Provider):
    prefix = "openai"
    price_id: ClassVar[str | None] = "openai"
    default_url = "https://api.openai.com/v1"
    path = "chat/completions"
    key_variable: ClassVar[str | None] = "OPENAI_API_KEY"
    hosts: ClassVar[tuple[str, ...]] = ("api.openai.com",)
    batch_api: type[BatchApi] | None = OpenAIBatches

    def __init_subclass__(cls) -> None:
        """Other servers inherit this wire, but never OpenAI's key."""
        cls.key_variable, cls.hosts = vars(cls).get("key_variable"), vars(cls).get("hosts", ())

    def reply(self, body: Json) -> Reply:
        choice, usage = body["choices"][0], usage_in(body)
        message, ending = choice.get("message"), choice.get("finish_reason")
        if message is None:
            if ending is None or ending.lower() in NORMAL_ENDINGS:
                raise Declined("the provider blocked the prompt: its reply has no message", usage)
            message = {}
        if message.get("refusal"):
            raise Declined(f"the model declined: {message['refusal']}", usage)
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return reply_of(content, usage, ending, body.get("model"))

    def rate_limits(self, headers: Mapping[str, str]) -> Iterator[RateLimit]:
        for unit, size, remaining, window, reset in _LIMIT_HEADERS:
            if size in headers and (limit := number(headers[size])):
                left = number(headers.get(remaining))
                taken = None if left is None else limit - left
                seconds = number(headers.get(window))
                may_be_daily = not seconds and unit == "requests"
                if may_be_daily and self._counts_a_day(limit, taken, headers.get(reset)):
                    continue
                # A longer window sets no pace: spread over a day, 1,000 requests would be one in 86 s.
                if (seconds := seconds or 60) <= 60:
                    yield RateLimit(unit, limit * 60 / seconds, taken)

    def _counts_a_day(self, limit: float, taken: float | None, reset: str | None) -> bool:
        """A header may give a daily limit without saying so. The time that it takes to refill shows it."""
        seconds = duration(reset or "")
        return seconds > 120 or bool(taken and isclose(seconds * limit / taken, _DAY, rel_tol=0.02))

    def _is_openai_model(self) -> bool:
        return OpenAI.owns(self.endpoint.url) or bool(re.match(r"gpt-\d|o\d", self.endpoint.model))

    def _less_reasoning(self) -> Reasoning:
        model = self.endpoint.model.lower()
        if re.search(r"gpt-oss|^o\d", model):
            return Reasoning(low=efforts("low"))
        if re.match(r"gpt-5(-mini|-nano)?(-\d|$)", model):
            return Reasoning(low=efforts("minimal", "low"))
        if self._is_openai_model() and not re.match(r"gpt-[34]", model):
            return Reasoning(efforts("none"), efforts("minimal", "low"))
        return Reasoning(efforts("none")) if "qwen3" in model else Reasoning()

    def _ladders(self, reasoning: Ladder) -> dict[str, Ladder]:
        is_openais = self._is_openai_model()
        caps: Ladder = [{"max_tokens": ...}, {"max_completion_tokens": ...}]
        ladders = {"cap": caps[::-1] if is_openais else caps}
        ladders |= {"temperature": [{"temperature": 0}, {}], "reasoning": reasoning}
        if is_openais and not re.match(r"o\d|gpt-([34]|oss|5(\.[0-5])?(-|$))", self.endpoint.model):
            # Left to itself, a newer model pays to cache each whole prompt and never reads it.
            ladders["cache"] = [{"prompt_cache_options": {"mode": "explicit"}}, {}]
        return ladders

    def _fields(self, prompt: Prompt, optional: Json, cache: bool) -> Json:
        messages: list[Json] = [{"role": "system", "content": prompt.header}, *turns(prompt)]
        if cache and "prompt_cache_options" in optional:
            shared = messages[last_shared(prompt)]
            mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
            shared["content"] = [{"type": "text", "text": shared["content"], **mark}]
        cap = "max_tokens" if "max_tokens" in optional else "max_completion_tokens"
        return {"messages": messages, cap: prompt.max_tokens}


def usage_in(body: Json) -> Usage:
    counts = body.get("usage") or {}
    cached = counts.get("prompt_tokens_details") or {}
    given, written = counts.get("prompt_tokens") or 0, counts.get("completion_tokens") or 0
    # Some servers count reasoning in the total alone.
    written = max(written, (counts.get("total_tokens") or 0) - given)
    return Usage(given, written, cached.get("cached_tokens") or 0, cached.get("cache_write_tokens") or 0)
