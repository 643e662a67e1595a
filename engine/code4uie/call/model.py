"""What every model is to the engine: one async method."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from code4uie.prompt.form import Prompt


class Usage(NamedTuple):
    """Tokens billed. `input` includes both cache figures, and `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The whole answer: with the prompt's `opening`, where the model continued it."""
    usage: Usage
    cut_off: bool = False
    """Whether the model ran out of room before it finished."""
    interrupted: bool = False
    """Whether it ended in some other way that is not known to be normal."""
    declined: bool = False
    """Whether the provider refused the text. `text` is then its reason."""
    model: str | None = None
    """The model's name as the server gave it."""


class Model(Protocol):
    async def complete(self, prompt: Prompt) -> Reply:
        """Answer, or raise `PromptTooLong`, `CallFailed` or `JobStopped`."""
