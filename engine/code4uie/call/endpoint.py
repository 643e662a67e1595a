"""Where calls go, and with which key."""

import os
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any

from yarl import URL

from code4uie.compute.threads import Worker, on_users_loop
from code4uie.errors import InputError

KeySource = str | Callable[[], str | Awaitable[str]] | None


class ApiKey:
    """One that is given, read from the environment, or fetched again and again because it expires."""

    def __init__(self, source: KeySource, variable: str | None) -> None:
        self._source, self._variable = source, variable
        self.expires = callable(source)
        self.seen: deque[str] = deque(maxlen=100)
        """Its recent values, to be kept out of messages."""

    def fixed(self) -> str | None:
        """The key, if there is one and it does not expire."""
        if isinstance(self._source, str):
            return self._checked(self._source, "api_key")
        if not (variable := self._variable):
            return None
        if not (key := os.environ.get(variable, "")).strip():
            # What was given as a name may be the key itself, which must not be printed.
            shown = variable if variable.isidentifier() and variable.isupper() else "that --api-key-env names"
            raise InputError(f"the environment variable {shown} is not set: put the API key in it")
        return self._checked(key, f"the key in {variable}")

    async def fetch(self) -> str:
        assert callable(self._source)
        key = await Worker().run(self._source)  # It may block, as a call to a token service does.
        return self._checked(
            await on_users_loop(lambda: key) if isawaitable(key) else key, "what api_key returned"
        )

    def _checked(self, key: object, name: str) -> str:
        if not (isinstance(key, str) and (key := key.strip()) and key.isascii() and key.isprintable()):
            raise InputError(f"{name} must be text, with no line break or other character that no key has")
        if key not in self.seen:
            self.seen.append(key)
        return key


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: URL
    key: ApiKey
    extra: Mapping[str, Any]
    """The user's own request fields, which win over ours. None removes one."""

    def url_of(self, path: str) -> URL:
        return self.url.with_path(f"{self.url.path.rstrip('/')}/{path}").with_query(self.url.query)

    def check_key(self) -> None:
        if (self.key.fixed() or self.key.expires) and self.url.user:
            raise InputError("give either a key or a user and password in the base URL, not both")

    def redact(self, text: str) -> str:
        in_query = (value for name, value in self.url.query.items() if "key" in name.lower())
        for secret in sorted(filter(None, (*self.key.seen, self.url.password, *in_query)), key=len)[::-1]:
            text = text.replace(secret, "[key]")
        return text
