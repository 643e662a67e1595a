"""Groq, whose request limit has OpenAI's header but counts a day."""

from code4uie.call.providers.openai import OpenAI


class Groq(OpenAI):
    price_id = "groq"
    hosts = ("api.groq.com",)

    def _counts_a_day(self, limit: float, taken: float | None, reset: str | None) -> bool:
        return True
