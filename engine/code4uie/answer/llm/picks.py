"""Which of the examples that a search finds go into a prompt. No sentence is its own example."""

from collections.abc import Sequence
from dataclasses import dataclass

from code4uie.options import Retrieval
from code4uie.prompt.recipe import Recipe
from code4uie.records import Record
from code4uie.retrieve.index import Search
from code4uie.retrieve.pool import Pool
from code4uie.split import Passage

TOKENS_AN_EXAMPLE = 100
"""A passage's examples may take this many tokens on average."""
_ALWAYS_SHOWN = 2
_SAME_TYPE_REACH = 4
_OWN_SENTENCES = 64


@dataclass(frozen=True)
class Picker:
    pool: Pool
    recipe: Recipe
    search: Search
    retrieval: Retrieval
    k: int

    def picks(self, pieces: Sequence[Record]) -> list[list[int]]:
        """For each piece, positions in the pool, nearest first."""
        sentences = iter(self._for_sentences([p for p in pieces if not isinstance(p, Passage)]))
        passages = iter(self._for_passages([p for p in pieces if isinstance(p, Passage)]))
        return [next(passages if isinstance(piece, Passage) else sentences) for piece in pieces]

    @property
    def _by_type(self) -> bool:
        return self.recipe.task.events_given and self.retrieval == "hybrid"

    def _for_sentences(self, pieces: list[Record]) -> list[list[int]]:
        count = self.k * (_SAME_TYPE_REACH if self._by_type else 1) + 1
        found = zip(self.search.search(pieces, count) if pieces else (), pieces, strict=True)
        return [self._ranked(self.pool.without_text(picks, p.text), p)[: self.k] for picks, p in found]

    def _for_passages(self, passages: list[Passage]) -> list[list[int]]:
        count = self.k * (_SAME_TYPE_REACH if self._by_type else 2)
        chosen = []
        for passage, found in zip(
            passages, self.search.search(passages, count) if passages else (), strict=True
        ):
            picks = self._from_elsewhere(found, passage)
            if len(picks) < self.k and len(found) == count:  # The document is among the examples.
                picks = self._from_elsewhere(
                    self.search.search([passage], count + _OWN_SENTENCES)[0], passage
                )
            picks = self._ranked(picks, passage)
            chosen.append(picks[: self.k] if self.retrieval == "fixed" else self._within_budget(picks))
        return chosen

    def _from_elsewhere(self, picks: list[int], passage: Passage) -> list[int]:
        return [pick for pick in picks if self.recipe.example(pick).text not in passage.text]

    def _within_budget(self, picks: list[int]) -> list[int]:
        """The nearest, passing over those that are too long for what is left."""
        chosen: list[int] = []
        left = self.k * TOKENS_AN_EXAMPLE
        for pick in picks:
            if len(chosen) == self.k:
                break
            if (tokens := self.recipe.example_tokens(pick)) <= left or len(chosen) < _ALWAYS_SHOWN:
                chosen.append(pick)
                left -= tokens
        return chosen

    def _ranked(self, picks: list[int], piece: Record) -> list[int]:
        """For a given event, examples of its type come first."""
        if not self._by_type:
            return picks
        recipe = self.recipe
        wanted = [recipe.schema.find("events", event.type) for event in piece.events or ()]
        return sorted(picks, key=lambda at: all(c not in wanted for c, _ in recipe.items(recipe.example(at))))
