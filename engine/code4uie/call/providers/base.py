"""What a provider does: put a prompt into its wire form, and say what a response means."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from itertools import cycle
from typing import Any, ClassVar, NamedTuple

from yarl import URL

from code4uie.call.batch.base import BatchApi
from code4uie.call.endpoint import Endpoint
from code4uie.call.model import Reply
from code4uie.call.providers.optional import Ladder, OptionalFields
from code4uie.call.responses import RateLimit
from code4uie.errors import InputError
from code4uie.prompt.form import Prompt
from code4uie.records import Json

_REASONING_FIELDS = {"reasoning_effort", "reasoning", "thinking", "think", "output_config"}


class Reasoning(NamedTuple):
    """The ways to ask a model for less reasoning, best first."""

    off: Ladder = ()
    low: Ladder = ()


class Provider(ABC):
    prefix: ClassVar[str]
    """What comes before the colon in `PROVIDER:NAME`."""
    default_url: ClassVar[str]
    base_path: ClassVar[str] = "/v1"
    """For a base URL that is given with no path."""
    path: ClassVar[str]
    key_variable: ClassVar[str | None] = None
    hosts: ClassVar[tuple[str, ...]] = ()
    """The domains that are the provider's own, and so are sent the key in `key_variable` unasked."""
    models: ClassVar[str | None] = None
    """A word in the names of its models, which tells them behind a gateway."""
    is_free: ClassVar[bool] = False
    price_id: ClassVar[str | None] = None
    """Its id in the genai-prices library."""
    batch_api: type[BatchApi] | None = None

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._reasoning = off, low = self._less_reasoning()
        users_choice = _REASONING_FIELDS.intersection(endpoint.extra)
        reasoning = [{}] if users_choice else [*off, *low, {}]
        self.optional = OptionalFields(self._ladders(reasoning), endpoint.extra)

    @classmethod
    def base_url(cls, given: str | None) -> URL:
        try:
            url = URL((given or cls.default_url).strip())
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("the base URL must start with http:// or https:// and name a host")
        path = url.path.rstrip("/").removesuffix(f"/{cls.path}")
        return url.with_path(path or cls.base_path).with_query(url.query)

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

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def request(self, prompt: Prompt, *, cache: bool = True, call: Hashable = None) -> Json:
        """`call` tells an online call from the others, so that it can try other optional fields alone."""
        optional = self.optional.of(call)
        fields = self._fields(prompt, optional, cache and prompt.header_is_shared)
        body = {"model": self.endpoint.model, **optional, **fields}
        return merged(body, self.endpoint.extra) if self.endpoint.extra else body

    def rate_limits(self, headers: Mapping[str, str]) -> Iterator[RateLimit]:
        return iter(())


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
