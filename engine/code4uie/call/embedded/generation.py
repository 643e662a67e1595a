"""The text side of decoding: a prompt becomes tokens, and tokens become a reply."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from transformers import AutoTokenizer

from code4uie.call.model import Reply, Usage
from code4uie.errors import InputError, PromptTooLong
from code4uie.prompt.form import Prompt

_LONGEST_DRAFT = 4
_REPEATS = re.compile(r"(.{8,}?)\1{3,}", re.DOTALL)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the model '{name}'. Give a folder that holds a causal language model, or its name "
            "on the Hugging Face Hub, such as HuggingFaceTB/SmolLM2-1.7B-Instruct; the first use of a name "
            f"needs the network. The cause: {cause}"
        ) from error


class Tokenizer:
    def __init__(self, name: str) -> None:
        with loading(name):
            self._tokenizer = AutoTokenizer.from_pretrained(
                name, trust_remote_code=False, split_special_tokens=True
            )
        self._ids: dict[str, int] = self._tokenizer.get_vocab()
        self._spellings = sorted(self._ids)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, verbose=False))

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def extensions(self, token: int) -> list[int]:
        """The tokens that start as this one does, itself included."""
        start = str(self._tokenizer.convert_ids_to_tokens(token))
        later = self._spellings[bisect_left(self._spellings, start) :]
        return [self._ids[spelling] for spelling in takewhile(lambda s: s.startswith(start), later)]


class Generation:
    """The tokens of one prompt and of its reply so far. `reply` is set once it is complete."""

    def __init__(self, prompt: Prompt, tokenizer: Tokenizer, context: int, end_tokens: set[int]) -> None:
        self._prompt, self._tokenizer, self._end_tokens = prompt, tokenizer, end_tokens
        self.tokens = tokenizer.encode(prompt.code)
        self._input = len(self.tokens)
        if self._input + prompt.max_tokens > context:
            raise PromptTooLong(
                f"The prompt's {self._input:,} tokens and {prompt.max_tokens:,} for the reply "
                f"exceed the model's context of {context:,}."
            )
        # Some tokenizers decode a token differently at the start of a text, so decoding starts earlier.
        self._anchor = max(0, self._input - 4)
        self._anchor_length = len(tokenizer.decode(self.tokens[self._anchor :]))
        # The opening may stop inside a token (" [" of " []"), so the model chooses that token again.
        self.allowed = tokenizer.extensions(self.tokens.pop()) if prompt.opening else None
        """The tokens that may come next, or None for any."""
        self._start = len(self.tokens)
        self.limit = self._start + prompt.max_tokens
        pairs = zip(tokenizer.encode(prompt.shared_code), self.tokens[:-1], strict=False)
        self.prefix = tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        """The tokens that other prompts start with too, whose keys and values are computed once."""
        self.cached_tokens = 0
        self.reply: Reply | None = None

    def append(self, token: int) -> None:
        self.allowed = None
        ended = token in self._end_tokens
        if not ended:
            self.tokens.append(token)
        text = self._tokenizer.decode(self.tokens[self._anchor :])[self._anchor_length :]
        stops = [text.index(stop) for stop in self._prompt.stop if stop in text]
        finished = ended or bool(stops)
        if finished or len(self.tokens) >= self.limit or _is_looping(text, self._prompt.question):
            usage = Usage(self._input, len(self.tokens) - self._start + ended, cache_read=self.cached_tokens)
            text = self._prompt.opening + text[: min(stops, default=None)]
            self.reply = Reply(text, usage, cut_off=not finished)

    def draft(self) -> list[int]:
        """Guess the next tokens: replies mostly copy, so take what followed the last tokens earlier."""
        if self.allowed is not None:
            return []
        tokens, last = self.tokens, len(self.tokens) - 1
        longest, after = 0, 0
        for end in range(last):
            length = 0
            while length < min(end + 1, _LONGEST_DRAFT) and tokens[end - length] == tokens[last - length]:
                length += 1
            if length >= longest:
                longest, after = length, end + 1
        # A longer match earns a longer guess. A wrong guess costs as much as a token of the prompt.
        return tokens[after : after + min(longest, self.limit - len(tokens) - 1)]


def _is_looping(text: str, question: str) -> bool:
    """Whether the text ends by repeating itself more often than the question could explain."""
    if not (match := _REPEATS.match(text[::-1])):
        return False
    unit = match[1][::-1]
    explained = max(question.count(part) for part in [unit, *re.findall(r"\w+", unit)])
    return len(match[0]) // len(unit) > explained + 2
