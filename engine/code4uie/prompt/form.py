"""A prompt, in a form that suits both a chat model and a model that continues code."""

from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple


class Shot(NamedTuple):
    """One worked example. A chat model sees it as a user's turn and its own answer."""

    question: str
    answer: str


@dataclass(frozen=True, slots=True)
class Prompt:
    header: str
    """The instruction and the classes. Many prompts share it, so it is worth caching."""
    shots: tuple[Shot, ...]
    question: str
    max_tokens: int
    opening: str = ""
    """The start of the answer, written for a model that continues code."""
    stop: tuple[str, ...] = ()
    """Where a model that continues code has finished its answer."""
    shots_are_shared: bool = False
    """Whether every prompt with this header has these shots too."""
    header_is_shared: bool = True
    """Whether the header comes back often enough to be worth paying to cache."""
    messages: tuple[str, ...] = field(init=False, repr=False, compare=False)
    """The system message, then the user's and the model's turns."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "messages", (self.header, *chain.from_iterable(self.shots), self.question))

    @property
    def chars(self) -> int:
        return sum(map(len, self.messages))

    @property
    def shared_code(self) -> str:
        """The start of `code` that other prompts repeat."""
        return self._code_with(self.shots if self.shots_are_shared else ())

    @property
    def code(self) -> str:
        return f"{self._code_with(self.shots)}{self.question}\n{self.opening}"

    def _code_with(self, shots: tuple[Shot, ...]) -> str:
        return f"{self.header}\n\n" + "".join([f"{question}\n{answer}\n\n" for question, answer in shots])
