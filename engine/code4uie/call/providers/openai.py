"""OpenAI's chat completions, and the many servers that speak them."""

import re
from typing import ClassVar

from code4uie.call.faults import Declined
from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Endpoint, Provider, last_shared, turns
from code4uie.prompt.form import Prompt
from code4uie.records import Json

_CAPS = ("max_tokens", "max_completion_tokens")


class OpenAI(Provider):
    path = "chat/completions"
    limit_headers: ClassVar = {
        unit: (f"x-ratelimit-limit-{unit}", f"x-ratelimit-remaining-{unit}")
        for unit in ("requests", "tokens", "project-tokens")
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.optional["temperature"] = 0
        self._cap = _CAPS[self._is_openai_model()]
        if self._is_openai_model() and not re.match(r"gpt-[34]", endpoint.model):
            self.optional["reasoning_effort"] = "none"
            if not re.match(r"o\d|gpt-5(\.[0-5])?(-|$)", endpoint.model):
                # Left to itself, a newer model pays to cache each whole prompt and never reads it.
                self.optional["prompt_cache_options"] = {"mode": "explicit"}

    def reply(self, body: Json) -> Reply:
        choice = body["choices"][0]
        counts = body.get("usage") or {}
        cached = counts.get("prompt_tokens_details") or {}
        given, written = counts.get("prompt_tokens") or 0, counts.get("completion_tokens") or 0
        # Some servers count reasoning in the total alone.
        written = max(written, (counts.get("total_tokens") or 0) - given)
        usage = Usage(given, written, cached.get("cached_tokens") or 0, cached.get("cache_write_tokens") or 0)
        message, ending = choice["message"], choice.get("finish_reason")
        if message.get("refusal") or ending == "content_filter":
            raise Declined(f"the model declined: {message.get('refusal') or ending}", usage)
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Reply(content, usage, ending == "length")

    def _is_openai_model(self) -> bool:
        endpoint = self.endpoint
        return endpoint.url.host == "api.openai.com" or bool(re.match(r"gpt-\d|o\d", endpoint.model))

    def _fields(self, prompt: Prompt, cache: bool) -> Json:
        messages: list[Json] = [{"role": "system", "content": prompt.header}, *turns(prompt)]
        if cache and "prompt_cache_options" in self.optional:
            shared = messages[last_shared(prompt)]
            mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
            shared["content"] = [{"type": "text", "text": shared["content"], **mark}]
        return {"messages": messages, self._cap: prompt.max_tokens}

    def _do_without(self, name: str, value: object) -> bool:
        if name in _CAPS:
            if not self._dropped.intersection(_CAPS):
                self._dropped.add(name)
                self._cap = _CAPS[name == _CAPS[0]]
            return name in self._dropped
        if name == "reasoning_effort" and value == "none":
            # This model always reasons, and so takes no temperature either.
            if self.optional.get(name) == "none":
                self.optional[name] = "low"
            return super()._do_without("temperature", 0)
        if name == "messages" and "prompt_cache_breakpoint" in str(value):
            name = "prompt_cache_options"
        return super()._do_without(name, value)


class Azure(OpenAI):
    def headers(self) -> dict[str, str]:
        return {"api-key": self.endpoint.key} if self.endpoint.key else {}

    def _is_openai_model(self) -> bool:
        return True


class OpenWeights(OpenAI):
    """vLLM and llama.cpp, where thinking is a switch in the chat template."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.optional["chat_template_kwargs"] = {"enable_thinking": False, "thinking": False}

    def _is_openai_model(self) -> bool:
        return False
