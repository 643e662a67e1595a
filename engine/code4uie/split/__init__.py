"""Cut documents into pieces that fit a prompt, and join the pieces' results again."""

from code4uie.split.boundaries import MAX_SENTENCE, Span, halves, sentences
from code4uie.split.pieces import MAX_PASSAGE, cut, join, spans_of

__all__ = ["MAX_PASSAGE", "MAX_SENTENCE", "Span", "cut", "halves", "join", "sentences", "spans_of"]
