"""Ollama's own chat API, the only one of its APIs that can refuse a prompt rather than cut it."""

from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Provider, Reasoning, turns
from code4uie.call.providers.responses import reply_of
from code4uie.prompt.form import Prompt
from code4uie.records import Json


class Ollama(Provider):
    path = "api/chat"

    def reply(self, body: Json) -> Reply:
        usage = Usage(body.get("prompt_eval_count", 0), body.get("eval_count", 0))
        ending = body.get("done_reason") if body.get("done") is not False else None
        return reply_of(body["message"]["content"], usage, ending, body.get("model"))

    def _less_reasoning(self) -> Reasoning:
        if "gpt-oss" in self.endpoint.model.lower():  # It ignores false.
            return Reasoning(low=[{"think": "low"}])
        return Reasoning([{"think": False}])

    def _fields(self, prompt: Prompt, optional: Json, cache: bool) -> Json:
        return {
            "messages": [{"role": "system", "content": prompt.header}, *turns(prompt)],
            "options": {"temperature": 0, "num_predict": prompt.max_tokens},
            "stream": False,
            "truncate": False,
            "shift": False,
        }
