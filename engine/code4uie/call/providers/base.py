"""What a provider does: put a prompt into its wire form, and say what a response means."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from itertools import cycle
from time import time
from typing import Any, ClassVar, NamedTuple

from yarl import URL

from code4uie.call.faults import Cause, NotFound, TryAgain
from code4uie.call.model import Reply
from code4uie.errors import CallFailed, JobStopped, PromptTooLong
from code4uie.prompt.form import Prompt
from code4uie.records import Json

_TOO_LONG = re.compile(
    r"context_length_exceeded|prompt is too long|maximum context length|context length|exceed_context_size"
    r"|input token count|request too large|request_too_large|max_(completion_)?tokens.{0,20}(too large|>)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|billing_not_active|spend_limit_(exceeded|reached)|API usage limits"
)


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: URL
    key: str | None = field(repr=False)
    extra: Mapping[str, Any]
    """The user's own request fields, which win over ours. None removes one."""


class Allowance(NamedTuple):
    """One rate limit as a response's headers state it."""

    unit: str
    per_minute: float
    remaining: float | None


class Provider(ABC):
    path: ClassVar[str]
    limit_headers: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For each unit, the headers with its limit and what remains of it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.optional: Json = {}
        """Fields that help where the model takes them, and are dropped when it says that it does not."""
        self._dropped: set[str] = set()

    @abstractmethod
    def reply(self, body: Json) -> Reply: ...

    @abstractmethod
    def _fields(self, prompt: Prompt, cache: bool) -> Json: ...

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    def url(self, path: str) -> URL:
        base = self.endpoint.url
        return base.with_path(f"{base.path.rstrip('/')}/{path}").with_query(base.query)

    def request(self, prompt: Prompt, *, cache: bool = True) -> Json:
        body = {"model": self.endpoint.model, **self._fields(prompt, cache and prompt.header_is_shared)}
        body |= self.optional
        if self.endpoint.extra:
            return merged(body, self.endpoint.extra)
        return body

    def allowances(self, headers: Mapping[str, str]) -> Iterator[Allowance]:
        for unit, (limit, remaining) in self.limit_headers.items():
            if limit in headers and (per_minute := _number(headers[limit])):
                yield Allowance(unit, per_minute, _number(headers.get(remaining)))

    def error(self, status: int, body: Any, headers: Mapping[str, str], sent: Json) -> Exception:
        """Sort a failure into: try again, fail this item, or stop the job."""
        details = _diagnosis(body)
        message = f"HTTP {status}: {self.redact(_message(body))[:300]}"
        after = _retry_after(headers)
        if _NO_CREDIT.search(details) or (status == 402 and after is None):
            return JobStopped(f"the account is out of credit ({message})")
        if status in (400, 413, 422, 429) and (status == 413 or _TOO_LONG.search(details)):
            return PromptTooLong(message)
        if (
            status in (401, 404, 405, 407)
            or 300 <= status < 400
            or (status == 403 and "moderation" not in details)
        ):
            return (NotFound if status == 404 else JobStopped)(
                f"the endpoint refused the key, the model's name or the URL ({message})"
            )
        retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
        if retry or (retry is None and (status in (402, 408, 409, 429) or status >= 500)):
            return TryAgain(Cause.QUOTA if status in (402, 429) else Cause.SERVER, message, after)
        for name in sent if status in (400, 422) else ():
            if not re.search(rf"\b{re.escape(name)}\b", details):
                continue
            if name in self.endpoint.extra:
                return JobStopped(f"the model does not take the extra field {name} ({message})")
            if self._do_without(name, sent[name]):
                return TryAgain(Cause.PARAMETER, message)
        return CallFailed(message)

    def redact(self, text: str) -> str:
        url = self.endpoint.url
        for secret in (
            self.endpoint.key,
            url.password,
            *(v for k, v in url.query.items() if "key" in k.lower()),
        ):
            text = text.replace(secret, "[key]") if secret else text
        return text

    def _do_without(self, name: str, value: object) -> bool:
        """Leave a refused field out of later requests. False if it cannot be spared."""
        if self.optional.pop(name, None) is not None:
            self._dropped.add(name)
        return name in self._dropped


def turns(prompt: Prompt) -> list[Json]:
    """The messages after the system's."""
    roles = cycle(("user", "assistant"))
    return [{"role": role, "content": text} for role, text in zip(roles, prompt.messages[1:], strict=False)]


def last_shared(prompt: Prompt) -> int:
    """The place in `prompt.messages` of the last one that other prompts repeat."""
    return 2 * len(prompt.shots) if prompt.shots_are_shared else 0


def merged(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Json:
    body = dict(ours)
    for name, value in theirs.items():
        both = isinstance(value, Mapping) and isinstance(body.get(name), Mapping)
        body[name] = merged(body[name], value) if both else value
    return {name: value for name, value in body.items() if value is not None}


def _diagnosis(body: Any) -> str:
    """What an error says of itself, without any input that it echoes."""
    if isinstance(body, list):
        return " ".join(map(_diagnosis, body))
    if not isinstance(body, dict):
        return str(body)
    names = ("error", "type", "code", "param", "message", "details", "error_code", "detail", "loc", "msg")
    return " ".join(_diagnosis(body[name]) for name in names if body.get(name))


def _message(body: Any) -> str:
    for name in ("error", "message"):
        if isinstance(body, dict) and body.get(name):
            return _message(body[name])
    return " ".join(str(body).split())


def _number(text: str | None) -> float | None:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    if (seconds := _number(given := headers.get("retry-after"))) is not None or not given:
        return seconds
    try:
        return max(0.0, parsedate_to_datetime(given).timestamp() - time())
    except ValueError:
        return None
