"""From `PROVIDER:NAME` to a provider, with its URL and the key that may go there."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from yarl import URL

from code4uie.call.providers.anthropic import Anthropic
from code4uie.call.providers.azure import Azure
from code4uie.call.providers.base import Endpoint, Provider
from code4uie.call.providers.deepseek import DeepSeek
from code4uie.call.providers.gemini import Gemini
from code4uie.call.providers.groq import Groq
from code4uie.call.providers.ollama import Ollama
from code4uie.call.providers.openai import OpenAI
from code4uie.call.providers.openrouter import OpenRouter
from code4uie.call.providers.vllm import Vllm
from code4uie.errors import InputError


class Service(NamedTuple):
    provider: type[Provider]
    url: str
    key_variable: str | None = None
    hosts: tuple[str, ...] = ()
    """The domains that are the provider's own, and so may be sent its key unasked."""


_OPENAI_STYLE = (Gemini, DeepSeek, OpenRouter, Groq)
_AZURE_HOSTS = ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com")
SERVICES = {
    "openai": Service(OpenAI, "https://api.openai.com/v1", "OPENAI_API_KEY", ("api.openai.com",)),
    "azure": Service(Azure, "", "AZURE_OPENAI_API_KEY", _AZURE_HOSTS),
    "anthropic": Service(
        Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", ("api.anthropic.com",)
    ),
    "ollama": Service(Ollama, "http://127.0.0.1:11434"),
    "vllm": Service(Vllm, "http://127.0.0.1:8000/v1"),
    "llamacpp": Service(Vllm, "http://127.0.0.1:9931/v1"),
}


def provider_for(
    service: str, model: str, base_url: str | None, api_key_env: str | None, extra: Mapping[str, Any]
) -> Provider:
    url = url_of(service, base_url)
    kind = SERVICES[service].provider
    if kind is OpenAI:
        by_host = [other for other in _OPENAI_STYLE if other.owns(url)]
        by_model = [other for other in _OPENAI_STYLE if other.models and other.models in model.lower()]
        kind = (*by_host, *by_model, OpenAI)[0]
    return kind(Endpoint(model, url, _key(SERVICES[service], url, api_key_env), extra))


def url_of(service: str, base_url: str | None) -> URL:
    given = base_url or SERVICES[service].url or os.environ.get("AZURE_OPENAI_ENDPOINT")
    if not given:
        raise InputError("azure needs --base-url https://RESOURCE.openai.azure.com, or AZURE_OPENAI_ENDPOINT")
    try:
        url = URL(given.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("the base URL must start with http:// or https:// and name a host")
    path = url.path.rstrip("/").removesuffix(f"/{SERVICES[service].provider.path}")
    if service == "ollama":
        path = path.removesuffix("/v1")
    elif not path:
        path = "/openai/v1" if service == "azure" else "/v1"
    return url.with_path(path).with_query(url.query)


def _key(service: Service, url: URL, named: str | None) -> str | None:
    is_own_host = url.scheme == "https" and any(f".{url.host}".endswith(f".{host}") for host in service.hosts)
    variable = named or (service.key_variable if is_own_host else None)
    if variable is None:
        return None
    if not (key := os.environ.get(variable, "").strip()):
        # What was given as a name may be the key itself, which must not be printed.
        shown = variable if variable.isidentifier() and variable.isupper() else "that --api-key-env names"
        raise InputError(f"the environment variable {shown} is not set: put the API key in it")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key in {variable} holds a line break or another character that no key has")
    if url.user:
        raise InputError("give either a key or a user and password in the base URL, not both")
    return key
