"""From `PROVIDER:NAME` to a provider, with its URL and the key that may go there."""

from collections.abc import Mapping
from typing import Any

from code4uie.call.endpoint import ApiKey, Endpoint, KeySource
from code4uie.call.providers.anthropic import Anthropic
from code4uie.call.providers.azure import Azure
from code4uie.call.providers.base import Provider
from code4uie.call.providers.deepseek import DeepSeek
from code4uie.call.providers.gemini import Gemini
from code4uie.call.providers.groq import Groq
from code4uie.call.providers.llamacpp import LlamaCpp
from code4uie.call.providers.ollama import Ollama
from code4uie.call.providers.openai import OpenAI
from code4uie.call.providers.openrouter import OpenRouter
from code4uie.call.providers.vllm import Vllm
from code4uie.errors import InputError

PROVIDERS: dict[str, type[Provider]] = {
    kind.prefix: kind for kind in (OpenAI, Azure, Anthropic, Gemini, Ollama, Vllm, LlamaCpp)
}
# These are told by their host, or behind a gateway by their models' names, when given as `openai:`.
_OPENAI_STYLE = (OpenAI, Gemini, DeepSeek, OpenRouter, Groq)


def provider_for(
    prefix: str,
    model: str,
    base_url: str | None = None,
    api_key_env: str | None = None,
    extra: Mapping[str, Any] | None = None,
    api_key: KeySource = None,
) -> Provider:
    """No key is read until `endpoint.check_key()` or a connection needs it."""
    kind = PROVIDERS[prefix]
    url = kind.base_url(base_url)
    if kind is OpenAI:
        by_host = [other for other in _OPENAI_STYLE if other.owns(url)]
        by_model = [other for other in _OPENAI_STYLE if other.models and other.models in model.lower()]
        kind = (*by_host, *by_model, OpenAI)[0]
    if api_key is not None and (api_key_env or not (isinstance(api_key, str) or callable(api_key))):
        raise InputError("api_key is a key, or a function that returns one, and goes without api_key_env")
    own_key = kind.key_variable if api_key is None and url.scheme == "https" and kind.owns(url) else None
    provider = kind(Endpoint(model, url, ApiKey(api_key, api_key_env or own_key), extra or {}))
    if not kind.owns(url):  # A gateway's Batch API is its own, whichever model is behind it.
        provider.batch_api = PROVIDERS[prefix].batch_api
    return provider
