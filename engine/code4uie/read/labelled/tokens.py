"""Text from tokens, tokens' offsets in text, and spans from IOB tags."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

_UNSPACED = re.compile("[\u3001-\u30ff\u3400-\u9fff\uff00-\uffef\U00020000-\U0003ffff]")
TAG = re.compile(r"O|([BIESULM])[-_](\S.*)")
TAG_COLUMNS = ("ner_tags", "ner", "tags", "labels")
_NEARBY = 40


def join(tokens: Sequence[str]) -> str:
    """With spaces, except in Chinese and Japanese."""
    spaced = " ".join(tokens)
    if spaced.isascii() or not _UNSPACED.search(spaced):
        return spaced
    if all(len(token) == 1 for token in tokens):
        return "".join(tokens)
    return tokens[0] + "".join(
        token if _UNSPACED.match(before[-1:]) and _UNSPACED.match(token) else " " + token
        for before, token in pairwise(tokens)
    )


def align(tokens: Sequence[str], text: str) -> list[tuple[int, int]] | None:
    """Each token's offsets, or None if the text does not have them all in order."""
    places, end = [], 0
    for token in tokens:
        if (start := text.find(token, end)) < 0:
            return None
        end = start + len(token)
        places.append((start, end))
    return places


def align_loosely(tokens: Sequence[str], text: str) -> list[tuple[int, int] | None]:
    """The offsets of tokens that were lower-cased or rewritten, and None for each that is not found."""
    lower = "".join(character.lower()[0] for character in text)  # One for one, so offsets hold.
    places: list[tuple[int, int] | None] = []
    at = missed = 0
    for token in tokens:
        start = lower.find(token.lower(), at, at + missed + len(token) + _NEARBY)
        # It may skip punctuation, and as many letters as the tokens that were not found.
        if start < 0 or sum(map(str.isalnum, lower[at:start])) > missed:
            places.append(None)
            missed = min(missed + len(token), _NEARBY)
        else:
            at, missed = start + len(token), 0
            places.append((start, at))
    return places


def tagged_spans(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """(first token, token after the last, type) from IO, IOB1, IOB2, IOBES, BILOU or BMES tags."""
    first, open_type = 0, None
    for at, tag in enumerate((*tags, "O")):
        if tag == "O" and open_type is None:
            continue
        parts = TAG.fullmatch(tag)
        mark, kind = parts.groups() if parts else ("I", tag)
        if open_type and (kind != open_type or mark in ("B", "S", "U")):
            yield first, at, open_type
            open_type = None
        if kind and open_type is None:
            first, open_type = at, kind
        if mark in ("E", "L", "S", "U"):
            yield first, at + 1, kind
            open_type = None
