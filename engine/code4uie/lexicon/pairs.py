"""Which entities are related, going by their types, the words between them and their names."""

from collections import Counter
from collections.abc import Collection, Container, Hashable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from code4uie.lexicon.spans import Labels
from code4uie.lexicon.tally import Observation, Tally
from code4uie.lexicon.words import Run, Words, shared

Pair = tuple[Run, Run]
Links = Mapping[Pair, Collection[str]]
"""The names of the relations between a head and a tail."""

_REACH = 60
"""Words between two entities, beyond which only the model can relate them."""
_SHORT_GAP = 3
_NAMED_ODDS = 8
"""How much likelier a relation is for the model's having named it."""


def nearby(runs: Collection[Run]) -> Iterator[Pair]:
    ordered = sorted(runs, key=lambda run: run.start)
    for at, one in enumerate(ordered):
        later = (ordered[other] for other in range(at + 1, len(ordered)))
        for other in takewhile(lambda run: run.start - one.stop <= _REACH, later):  # noqa: B023
            if shared(one, other) <= 0:
                yield from ((one, other), (other, one))


def names(words: Words, pair: Pair) -> tuple[str, str]:
    return words.phrase(pair[0]).lower(), words.phrase(pair[1]).lower()


def observe(
    words: Words, entities: Labels, links: Links, ever_related: Container[tuple[str, str]]
) -> Iterator[Observation]:
    for pair in {*nearby(entities), *links}:
        by_type, by_gap, by_names = _contexts(words, entities, pair)
        for context in filter(None, (by_type, by_gap, names(words, pair) in ever_related and by_names)):
            yield context, frozenset(links.get(pair, ())) or None


def chances(
    tally: Tally, words: Words, entities: Labels, pair: Pair, named: Collection[str]
) -> dict[str, float]:
    """Of each relation between a head and a tail. `named` are those that the model gave them."""
    counts: list[Counter[Any]] = [tally[context] for context in _contexts(words, entities, pair)]
    chances = {}
    for relation in sorted({*named, *(name for outcome in counts[0] for name in outcome or ())}):
        chance = 0.5 * (relation in named)
        for outcomes in counts:
            hits = sum(count for outcome, count in outcomes.items() if relation in (outcome or ()))
            chance = (hits + chance) / (outcomes.total() + 1)
            if outcomes is counts[0] and relation in named:
                chance = _NAMED_ODDS * chance / (_NAMED_ODDS * chance + 1 - chance)
        chances[relation] = chance
    return chances


def _contexts(words: Words, entities: Labels, pair: Pair) -> tuple[Hashable, Hashable, Hashable]:
    head, tail = pair
    types = entities[head], entities[tail]
    gap = Run(min(head.stop, tail.stop), max(head.start, tail.start))
    by_gap = ("gap", types, head.start < tail.start, words.phrase(gap)) if len(gap) <= _SHORT_GAP else None
    return ("types", types), by_gap, ("names", names(words, pair))
