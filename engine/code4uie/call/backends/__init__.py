"""From what the user gives as the model to its back end."""

from collections.abc import Mapping
from typing import Any

from code4uie.call.backends.base import Backend
from code4uie.call.backends.custom import CustomBackend
from code4uie.call.backends.local import LocalBackend
from code4uie.call.endpoint import KeySource
from code4uie.call.model import Model
from code4uie.errors import InputError


def backend_for(
    model: str | Model,
    base_url: str | None,
    api_key_env: str | None,
    api_key: KeySource,
    fields: Mapping[str, Any],
    timeout: float,
) -> Backend:
    if not isinstance(model, str):
        return CustomBackend(model)
    prefix, _, name = model.partition(":")
    if prefix == LocalBackend.prefix:
        if base_url or fields:
            raise InputError(
                "a base URL or extra fields need a model on a server, such as --model openai:NAME"
            )
        return LocalBackend(name)
    from code4uie.call.backends.served import ServedBackend
    from code4uie.call.providers import PROVIDERS, provider_for

    if prefix not in PROVIDERS or not name:
        known = ", ".join((LocalBackend.prefix, *PROVIDERS))
        raise InputError(f"a model is local, or PROVIDER:NAME with one of {known}; not {model!r}")
    return ServedBackend(model, provider_for(prefix, name, base_url, api_key_env, fields, api_key), timeout)
