"""Text as the network reads it: windows of tokens, and the words that spans start and end on."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import regex

from code4uie.records import Mention

Span = tuple[int, int]
"""The first and the last word."""

SHAPES = 8
LENGTH_STEP = 4
"""A window may be padded up to a multiple of this."""

# A name can end at any character in scripts that leave out spaces, and before a particle in Korean.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}]"
find_words = regex.compile(rf"(?V1)[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+|(?![\s\p{{C}}])\X").finditer


@dataclass(frozen=True, slots=True)
class Window:
    piece: int
    """Which of the texts it is from."""
    tokens: list[int]
    shapes: list[int]
    """For each token, how its word is written, which an uncased encoder could not see."""
    starts: list[int]
    ends: list[int]
    """For each word, its offsets in the text."""
    words: list[tuple[int, int, int]]
    """For each word: its first token, its last, and on which sides it shares a token with a neighbour."""
    core: tuple[int, int]
    """Windows overlap. Each answers for the items centred between these offsets."""

    def owns(self, start: int, end: int) -> bool:
        return self.core[0] <= (start + end) / 2 < self.core[1]

    def nearest(self, mention: Mention) -> Span:
        """The words that a mention touches."""
        first = min(bisect_right(self.ends, mention.start), len(self.ends) - 1)
        return first, max(first, bisect_left(self.starts, mention.end) - 1)

    def holds(self, mention: Mention) -> bool:
        inner_start = mention.end - len(mention.text.lstrip())
        inner_end = mention.start + len(mention.text.rstrip())
        return self.starts[0] <= inner_start < inner_end <= self.ends[-1]


class Reader:
    """Cuts texts into windows of at most `size` tokens, with a Hugging Face tokenizer."""

    def __init__(self, tokenizer: Any, size: int) -> None:
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text.
        sample = self._tokenizer.encode("a")
        inner = [at for at, sequence in enumerate(sample.sequence_ids) if sequence is not None]
        self._opening, self._closing = sample.ids[: inner[0]], sample.ids[inner[-1] + 1 :]
        self._room = size - size % LENGTH_STEP - len(self._opening) - len(self._closing)

    def windows(self, texts: Sequence[str]) -> list[Window]:
        encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        return [
            window
            for piece, (text, encoding) in enumerate(zip(texts, encodings, strict=True))
            for window in self._cut(piece, text, encoding.ids, encoding.offsets)
        ]

    def _cut(self, piece: int, text: str, tokens: list[int], offsets: list[Span]) -> Iterator[Window]:
        spans = [word.span() for word in find_words(text)]
        if not (tokens and spans):
            return
        token_starts, token_ends = zip(*offsets, strict=True)
        shapes = [0] * len(tokens)
        words: list[tuple[int, int, int]] = []
        for start, end in spans:
            first = min(bisect_right(token_ends, start), len(tokens) - 1)
            last = max(first, bisect_left(token_starts, end) - 1)
            shapes[first : last + 1] = [_shape(text, start, end)] * (last + 1 - first)
            shared = bool(words) and words[-1][1] == first
            words.append((first, last, shared + 2 * (token_ends[last] > end)))
        firsts = [first for first, _, _ in words]
        spare = max(0, len(tokens) - self._room)
        lefts = [*range(0, spare, self._room // 2), spare]
        # A border lies in the middle of an overlap, at the start of a word.
        middles = ((left + self._room + following) // 2 for left, following in pairwise(lefts))
        word_starts = [*(start for start, _ in spans), len(text)]
        borders = [word_starts[bisect_left(firsts, middle)] for middle in middles]
        for left, core in zip(lefts, pairwise([0, *borders, len(text)]), strict=True):
            right, shift = left + self._room, len(self._opening) - left
            inside = slice(bisect_left(firsts, left), bisect_left(firsts, right))
            if spans[inside]:
                yield Window(
                    piece,
                    self._opening + tokens[left:right] + self._closing,
                    [0] * len(self._opening) + shapes[left:right] + [0] * len(self._closing),
                    [start for start, _ in spans[inside]],
                    [end for _, end in spans[inside]],
                    [
                        (first + shift, min(last, right - 1) + shift, sides)
                        for first, last, sides in words[inside]
                    ],
                    core,
                )


def batches(windows: Sequence[Window], most_tokens: int, most_windows: int) -> list[list[Window]]:
    """Windows of nearly one length, so that next to nothing is spent on padding."""
    groups: list[list[Window]] = []
    for window in sorted(windows, key=lambda window: len(window.tokens)):
        if not groups or len(groups[-1]) >= min(most_windows, most_tokens // len(window.tokens)):
            groups.append([])
        groups[-1].append(window)
    return groups


def _shape(text: str, start: int, end: int) -> int:
    word = text[start:end]
    if word.isalnum():
        if word.islower():
            return 1
        return 2 if word.istitle() else 3 if word.isupper() else 4 if word.isdigit() else 5
    # Only a mark inside a word stands out, so that examples with spaced commas teach plain text too.
    return 6 if text[start - 1 : start].isalnum() and text[end : end + 1].isalnum() else 7
