"""Ollama's own chat API, the only one of its APIs that can refuse a prompt rather than cut it."""

from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Endpoint, Provider, turns
from code4uie.prompt.form import Prompt
from code4uie.records import Json


class Ollama(Provider):
    path = "api/chat"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.optional["think"] = False

    def reply(self, body: Json) -> Reply:
        usage = Usage(body.get("prompt_eval_count", 0), body.get("eval_count", 0))
        return Reply(body["message"]["content"], usage, body.get("done_reason") == "length")

    def _fields(self, prompt: Prompt, cache: bool) -> Json:
        return {
            "messages": [{"role": "system", "content": prompt.header}, *turns(prompt)],
            "options": {"temperature": 0, "num_predict": prompt.max_tokens},
            "stream": False,
            "truncate": False,
            "shift": False,
        }
