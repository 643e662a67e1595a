"""Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from code4uie.call.faults import Declined
from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Allowance, Endpoint, Provider, last_shared, turns
from code4uie.prompt.form import Prompt
from code4uie.records import Json


class Anthropic(Provider):
    path = "messages"
    limit_headers: ClassVar = {
        unit: (f"anthropic-ratelimit-{unit}-limit", f"anthropic-ratelimit-{unit}-remaining")
        for unit in ("requests", "tokens", "input-tokens", "output-tokens")
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.optional["thinking"] = {"type": "disabled"}

    def headers(self) -> dict[str, str]:
        key = {"x-api-key": self.endpoint.key} if self.endpoint.key else {}
        return {"anthropic-version": "2026-10-21", **key}

    def allowances(self, headers: Mapping[str, str]) -> Iterator[Allowance]:
        # Beside the separate limits, `tokens` only repeats whichever of them is tightest.
        split = self.limit_headers["input-tokens"][0] in headers
        return (found for found in super().allowances(headers) if not (split and found.unit == "tokens"))

    def reply(self, body: Json) -> Reply:
        counts = body["usage"]
        read, written = (counts.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        usage = Usage(counts["input_tokens"] + read + written, counts["output_tokens"], read, written)
        ending = body.get("stop_reason")
        if ending == "refusal":
            raise Declined("the model declined", usage)
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        return Reply(text, usage, ending in ("max_tokens", "model_context_window_exceeded"))

    def _fields(self, prompt: Prompt, cache: bool) -> Json:
        messages: list[Json] = [{"content": prompt.header}, *turns(prompt)]
        if cache:
            shared = messages[last_shared(prompt)]
            shared["content"] = [
                {"type": "text", "text": shared["content"], "cache_control": {"type": "ephemeral"}}
            ]
        return {"system": messages[0]["content"], "messages": messages[1:], "max_tokens": prompt.max_tokens}
