"""Whether a first call, which asks only which classes occur, saves enough tokens."""

from collections.abc import Iterator
from statistics import fmean

from code4uie.errors import InputError
from code4uie.options import Stages
from code4uie.prompt.form import Prompt
from code4uie.prompt.recipe import Recipe
from code4uie.prompt.tokens import chat_tokens, estimate_tokens
from code4uie.records import Record

_WORTH_A_SECOND_CALL = 0.8


def choose_stages(wanted: Stages, recipe: Recipe, k: int, header_is_free: bool, passage_size: int = 0) -> int:
    """For a sentence, or for a passage of that size."""
    if wanted == 2 and not recipe.task.allows_two_stages:
        raise InputError("ed and eae have one stage only")
    if wanted != "auto":
        return wanted
    if not recipe.task.allows_two_stages:
        return 1
    costs = _sample_costs(recipe, k, header_is_free, passage_size)
    one, two = map(fmean, zip(*costs, strict=True))
    return 2 if two < _WORTH_A_SECOND_CALL * one else 1


def _sample_costs(recipe: Recipe, k: int, header_is_free: bool, length: int) -> Iterator[tuple[float, float]]:
    """The tokens of one stage and of two, for some of the examples taken as input."""
    size = len(recipe.pool)

    def tokens(prompt: Prompt) -> float:
        free = header_is_free and prompt.header_is_shared and len(prompt.header) < 12_000
        return chat_tokens(prompt) - free * estimate_tokens(prompt.header)

    for at in range(0, size, size // 8 + 1) if size else [0]:
        picks = [(at + step) % size for step in range(k)]
        text = recipe.example(at).text if size else "A sentence of the usual length. " * 4
        piece = Record("", text * (length // len(text) or 1))
        classes = recipe.classes_in(picks if length else picks[:2]) or recipe.classes[-2:]
        two = tokens(recipe.first_stage(piece, picks)) + tokens(recipe.second_stage(piece, picks, classes))
        yield tokens(recipe.extraction(piece, picks)), two
