"""What a provider does: put a prompt into its wire form, and say what a response means."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, ClassVar, NamedTuple

from yarl import URL

from code4uie.call.model import Reply
from code4uie.call.providers.optional import Ladder, OptionalFields
from code4uie.prompt.form import Prompt
from code4uie.records import Json

_REASONING_FIELDS = {"reasoning_effort", "reasoning", "thinking", "think", "output_config"}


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
    taken: float | None
    """How much of it is now used."""


class Reasoning(NamedTuple):
    """The ways to ask a model for less reasoning, best first."""

    off: Ladder = ()
    low: Ladder = ()


class Provider(ABC):
    path: ClassVar[str]
    hosts: ClassVar[tuple[str, ...]] = ()
    """The domains that are the provider's own."""
    models: ClassVar[str | None] = None
    """A word in the names of its models, which tells them behind a gateway."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._reasoning = off, low = self._less_reasoning()
        users_choice = _REASONING_FIELDS.intersection(endpoint.extra)
        reasoning = [{}] if users_choice else [*off, *low, {}]
        self.optional = OptionalFields(self._ladders(reasoning), endpoint.extra)

    @classmethod
    def owns(cls, url: URL) -> bool:
        return any(f".{url.host}".endswith(f".{host}") for host in cls.hosts)

    @abstractmethod
    def reply(self, body: Json) -> Reply: ...

    @abstractmethod
    def _fields(self, prompt: Prompt, optional: Json, cache: bool) -> Json: ...

    @abstractmethod
    def _less_reasoning(self) -> Reasoning: ...

    def _ladders(self, reasoning: Ladder) -> dict[str, Ladder]:
        return {"reasoning": reasoning}

    @property
    def reasons(self) -> bool:
        """Whether the model cannot stop reasoning, as its name or its rejections show."""
        (off, low), sent = self._reasoning, self.optional.of().items()
        return bool(low and not off) or any(step.items() <= sent for step in low)

    def learnt(self) -> Json:
        return self.optional.state() | {"host": self.endpoint.url.host_port_subcomponent}

    def restore(self, learnt: Json) -> None:
        # Fields that one server took may be rejected by the next.
        has_moved = learnt.get("host") != self.endpoint.url.host_port_subcomponent
        self.optional.restore(learnt | {"proven": False} if has_moved else learnt)

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    def url(self, path: str) -> URL:
        base = self.endpoint.url
        return base.with_path(f"{base.path.rstrip('/')}/{path}").with_query(base.query)

    def request(self, prompt: Prompt, *, cache: bool = True, call: Hashable = None) -> Json:
        """`call` tells an online call from the others, so that it can try other optional fields alone."""
        optional = self.optional.of(call)
        fields = self._fields(prompt, optional, cache and prompt.header_is_shared)
        body = {"model": self.endpoint.model, **optional, **fields}
        return merged(body, self.endpoint.extra) if self.endpoint.extra else body

    def allowances(self, headers: Mapping[str, str]) -> Iterator[Allowance]:
        return iter(())

    def redact(self, text: str) -> str:
        url = self.endpoint.url
        in_query = (value for name, value in url.query.items() if "key" in name.lower())
        for secret in filter(None, (self.endpoint.key, url.password, *in_query)):
            text = text.replace(secret, "[key]")
        return text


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
