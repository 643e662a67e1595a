"""Cut documents into pieces that fit a prompt, and join the pieces' results again."""

from code4uie.split.boundaries import MAX_SENTENCE, Span, halves, sentences
from code4uie.split.passages import Passage, passage, passages
from code4uie.split.pieces import cut, join, spans_of

__all__ = [
    "MAX_SENTENCE",
    "Passage",
    "Span",
    "cut",
    "halves",
    "join",
    "passage",
    "passages",
    "sentences",
    "spans_of",
]
