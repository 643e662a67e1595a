"""Anthropic's Messages API."""

import re
from collections.abc import Iterator, Mapping

from code4uie.call.batch.anthropic import AnthropicBatches
from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Provider, Reasoning, last_shared, turns
from code4uie.call.responses import RateLimit, number, reply_of
from code4uie.prompt.form import Prompt
from code4uie.records import Json


class Anthropic(Provider):
    prefix = price_id = "anthropic"
    default_url = "https://api.anthropic.com/v1"
    path = "messages"
    key_variable = "ANTHROPIC_API_KEY"
    hosts = ("api.anthropic.com",)
    batch_api = AnthropicBatches

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2026-10-21"} | ({"x-api-key": key} if key else {})

    def rate_limits(self, headers: Mapping[str, str]) -> Iterator[RateLimit]:
        # Beside the separate limits, `tokens` only repeats whichever of them is tightest.
        is_split = "anthropic-ratelimit-input-tokens-limit" in headers
        for unit in ("requests", "output-tokens", "input-tokens" if is_split else "tokens"):
            if limit := number(headers.get(f"anthropic-ratelimit-{unit}-limit")):
                left = number(headers.get(f"anthropic-ratelimit-{unit}-remaining"))
                yield RateLimit(unit, limit, None if left is None else limit - left)

    def reply(self, body: Json) -> Reply:
        counts = body["usage"]
        read, written = (counts.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        usage = Usage(counts["input_tokens"] + read + written, counts["output_tokens"], read, written)
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        return reply_of(text, usage, body.get("stop_reason"), body.get("model"))

    def _less_reasoning(self) -> Reasoning:
        model, low = self.endpoint.model, [{"output_config": {"effort": "low"}}]
        if re.search(r"fable|mythos|opus-5-[56]\b|sonnet-5-6\b", model):
            return Reasoning(low=low)
        kinds = ["between_tools"] if "sonnet-5-5" in model else ["disabled", "between_tools"]
        return Reasoning([{"thinking": {"type": kind}} for kind in kinds], low)

    def _fields(self, prompt: Prompt, optional: Json, cache: bool) -> Json:
        messages: list[Json] = [{"content": prompt.header}, *turns(prompt)]
        if cache:
            shared = messages[last_shared(prompt)]
            mark = {"cache_control": {"type": "ephemeral"}}
            shared["content"] = [{"type": "text", "text": shared["content"], **mark}]
        return {"system": messages[0]["content"], "messages": messages[1:], "max_tokens": prompt.max_tokens}
