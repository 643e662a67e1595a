"""Gemini, through its OpenAI-compatible endpoint."""

import re

from code4uie.call.faults import Declined
from code4uie.call.model import Reply
from code4uie.call.providers.base import Reasoning
from code4uie.call.providers.openai import OpenAI, efforts, usage_in
from code4uie.records import Json


class Gemini(OpenAI):
    prefix = "gemini"
    price_id = "google"
    base_path = "/v1beta/openai"
    default_url = f"https://generativelanguage.googleapis.com{base_path}"
    key_variable = "GEMINI_API_KEY"
    hosts = ("generativelanguage.googleapis.com",)
    models = "gemini-"
    batch_api = None

    def reply(self, body: Json) -> Reply:
        if "usage" in body and not body.get("choices"):
            raise Declined("the provider blocked the prompt: its reply has no message", usage_in(body))
        return super().reply(body)

    def _less_reasoning(self) -> Reasoning:
        # Only 2.5 Flash can stop. Some later models take "none", and then think as much as they like.
        always = re.search(r"gemini-(?!2\.\d-flash)", self.endpoint.model.lower())
        return Reasoning(() if always else efforts("none"), efforts("minimal", "low"))
