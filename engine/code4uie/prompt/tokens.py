"""Count tokens without the model's tokenizer, which hosted models do not ship."""

import re
from collections.abc import Callable

from code4uie.prompt.form import Prompt

TOKENS_A_MESSAGE = 4

# The pieces that byte-pair tokenizers tend to keep whole.
_PIECES = re.compile(
    r"[ _][a-z]{1,9}| ?[A-Z][a-z]{1,8}|[a-z]{1,4}| ?[A-Z]{1,3}(?![a-z])|\d{1,3}"
    r"| ?[!-/:-@\[-`{-~]{1,3}\n*|\s+|[\u0080-\u2e7f]{1,3}|."
)


def estimate_tokens(text: str) -> int:
    return len(_PIECES.findall(text))


def chat_tokens(prompt: Prompt, count: Callable[[str], int] = estimate_tokens) -> int:
    return sum(count(message) + TOKENS_A_MESSAGE for message in prompt.messages)
