"""OpenRouter, which has one reasoning field for all its models."""

import re

from code4uie.call.providers.base import Reasoning
from code4uie.call.providers.openai import OpenAI


class OpenRouter(OpenAI):
    price_id = "openrouter"
    hosts = ("openrouter.ai",)

    def _less_reasoning(self) -> Reasoning:
        off, *low = ({"reasoning": {"effort": level}} for level in ("none", "minimal", "low"))
        always = re.search(r"gpt-oss|/o\d|gemini-(?!2\.\d-flash)", self.endpoint.model)
        return Reasoning(() if always else [off], low)
