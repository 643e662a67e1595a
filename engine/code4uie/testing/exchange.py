"""A request, and what can come of it, in no wire's own form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

Json = dict[str, Any]
DROPPED = 0


@dataclass(slots=True)
class Block:
    """One piece of a prompt: a whole message, or a part of one."""

    role: str
    text: str
    breakpoint: bool
    message: int


@dataclass(slots=True)
class Request:
    """One call to the model, online or as an item of a batch."""

    wire: str
    body: Json
    headers: Mapping[str, str]
    blocks: list[Block] = field(repr=False)
    batched: bool = False
    time: float = field(default_factory=monotonic)

    @property
    def text(self) -> str:
        """The whole prompt, with a line break between messages."""
        messages: dict[int, str] = {}
        for block in self.blocks:
            messages[block.message] = messages.get(block.message, "") + block.text
        return "\n".join(messages.values())

    @property
    def question(self) -> str:
        """The text of the last user message."""
        last = next((block.message for block in reversed(self.blocks) if block.role == "user"), None)
        return "".join(block.text for block in self.blocks if block.message == last)


@dataclass(eq=False)
class Fault(Exception):
    """An error for `answer` to raise or return. Each wire renders it in its own shape."""

    status: int
    code: str | int | None = None
    type: str | None = None
    message: str = "A simulated fault."
    headers: Mapping[str, str] = field(default_factory=dict)
    param: str | None = None

    @classmethod
    def dropped(cls) -> Fault:
        """The connection closes with no response."""
        return cls(DROPPED, message="The connection was dropped.")

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"


class Raw(Fault):
    """A response sent as it is, and not billed: text as an HTML page, and anything else as JSON."""

    def __init__(self, body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, headers=headers or {})
        self.body = body


class Ending(NamedTuple):
    """A reply whose finish reason is the test's choice, in the wire's own words."""

    text: str
    reason: str | None


@dataclass(slots=True)
class Call:
    """What a request asks of the reply, and then the reply. `input` includes both cache figures."""

    request: Request
    cap: int | None
    stops: list[str]
    thinks: bool
    room: int | None = None
    """The tokens of context left for the reply."""
    cache_keys: tuple[int, ...] = ()
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    """A part of `output`."""
    text: str = ""
    end: str | None = None
    """The finish reason, in the wire's words."""
    stop: str | None = None
