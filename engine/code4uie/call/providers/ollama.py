"""Ollama's own chat API, the only one of its APIs that can refuse a prompt rather than cut it."""

from yarl import URL

from code4uie.call.model import Reply, Usage
from code4uie.call.providers.base import Provider, Reasoning, turns
from code4uie.call.responses import reply_of
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens
from code4uie.records import Json


class Ollama(Provider):
    prefix = "ollama"
    default_url = "http://127.0.0.1:11434"
    path = "api/chat"
    is_free = True

    @classmethod
    def base_url(cls, given: str | None) -> URL:
        url = super().base_url(given)
        return url.with_path(url.path.removesuffix("/v1")).with_query(url.query)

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


def was_truncated(prompt: Prompt, body: Json, usage: Usage) -> bool:
    """Ollama's OpenAI-style API cuts a long prompt silently. Only its count of tokens shows it."""
    return body.get("system_fingerprint") == "fp_ollama" and usage.input < 0.8 * chat_tokens(prompt)
