"""The head word of a span, for the paper's Argument Head F1."""

import re
from functools import lru_cache

from code4uie.errors import InputError, needs_extra
from code4uie.records import Mention
from code4uie.score.keys import HeadFinder

_ENDS_THE_PHRASE = re.compile(r"of|in|on|at|for|from|to|with|by|that|which|who|[,(]", re.IGNORECASE)


def head_finder(name: str) -> HeadFinder:
    return _by_rule if name == "rule" else _by_parser(name)


def _by_parser(name: str) -> HeadFinder:
    """As in Code4Struct: climb the dependency parse from the span's first token, while inside the span."""
    with needs_extra("spacy", "Finding head words with a parser"):
        import spacy
    try:
        pipeline = spacy.load(name)
    except OSError:
        raise InputError(f"spaCy has no model {name}. Install it, or give `rule` in its place") from None
    if not pipeline.has_pipe("parser"):
        raise InputError(f"the spaCy model {name} has no dependency parser")
    parse = lru_cache(maxsize=1)(pipeline.__call__)

    def head(text: str, mention: Mention) -> int:
        span = parse(text).char_span(mention.start, mention.end, alignment_mode="expand")
        if not span:
            return mention.start
        token = span[0]
        while token.head.i != token.i and span.start <= token.head.i < span.end:
            token = token.head
        return int(token.idx)

    return head


def _by_rule(text: str, mention: Mention) -> int:
    """For English, with no parser: the last word before a preposition, a relative clause or an aside."""
    head = None
    for word in re.finditer(r"\w[\w'-]*|[,(]", mention.text):
        if head is not None and _ENDS_THE_PHRASE.fullmatch(word[0]):
            break
        head = word.start()
    return mention.start + (head or 0)
