"""DeepSeek, which thinks unless told not to."""

from code4uie.call.providers.base import Reasoning
from code4uie.call.providers.openai import OpenAI


class DeepSeek(OpenAI):
    price_id = "deepseek"
    hosts = ("api.deepseek.com",)
    models = "deepseek"

    def _less_reasoning(self) -> Reasoning:
        return Reasoning([{"thinking": {"type": "disabled"}}])
