"""vLLM, where thinking is a switch in the chat template."""

from code4uie.call.providers.base import Reasoning
from code4uie.call.providers.openai import OpenAI


class Vllm(OpenAI):
    prefix = "vllm"
    default_url = "http://127.0.0.1:8000/v1"
    is_free = True
    price_id = batch_api = None

    def _is_openai_model(self) -> bool:
        return False

    def _less_reasoning(self) -> Reasoning:
        if "gpt-oss" in self.endpoint.model.lower():
            low = {"reasoning_effort": "low"}  # Some servers read it only as a variable of the template.
            return Reasoning(low=[{**low, "chat_template_kwargs": low}, low])
        return Reasoning([{"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}])
