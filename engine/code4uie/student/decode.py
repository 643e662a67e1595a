"""From the network's outputs to guesses: the items that may be in a text, each with its evidence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations, product
from math import prod
from typing import Any

import numpy as np
import torch

from code4uie.records import Argument, Attributes, EventMention, Mention, Record, RelationMention
from code4uie.schema.model import Class, Role
from code4uie.student.labels import Labels
from code4uie.student.manifest import Settings
from code4uie.student.network import Network, Node, expected_fillers, filler_chances, likely_fillers
from code4uie.student.windows import Window
from code4uie.student.words import Words

_FLOOR = 0.02
"""Less likely items are not worth calibrating."""


@dataclass(slots=True)
class Guess:
    measure: str
    item: Any
    evidence: list[float]
    """Chances whose product is the network's own confidence."""
    arguments: list[Guess] = field(default_factory=list)


def guesses(
    network: Network, labels: Labels, settings: Settings, windows: Sequence[Window], pieces: Sequence[Record]
) -> Iterator[tuple[Window, list[Guess]]]:
    batch = _Batch(network, labels, settings, windows, pieces)
    for window, found in zip(windows, batch.decode(), strict=True):
        yield window, [guess for guess in found if window.owns(*_centre(guess.item))]


class _Batch:
    def __init__(
        self,
        network: Network,
        labels: Labels,
        settings: Settings,
        windows: Sequence[Window],
        pieces: Sequence[Record],
    ) -> None:
        self._heads, self._labels, self._settings, self._windows = network.heads, labels, settings, windows
        self._pieces = [pieces[window.piece] for window in windows]
        self._words: Words = network(windows)
        self._spans, self._logits = network.heads.all_spans(self._words)
        self._span_logits = self._logits.cpu().numpy()
        self._window_of = self._words.window.tolist()

    def decode(self) -> list[list[Guess]]:
        labels = self._labels
        entities = self._found("entities", labels.entities if "entities" in labels.task.kinds else range(0))
        events = self._given() if labels.task.events_given else self._found("triggers", labels.triggers)
        found = [[guess for _, guess in (*some, *more)] for some, more in zip(entities, events, strict=True)]
        if labels.has_links:
            for items, relations in zip(found, self._link(events), strict=True):
                items += relations
        return found

    def _found(self, measure: str, columns: range) -> list[list[tuple[Node, Guess]]]:
        chances = self._logits[:, columns.start : columns.stop].sigmoid()
        hits = (chances > _FLOOR).nonzero()
        rows, types = hits.T
        found: list[list[tuple[Node, Guess]]] = [[] for _ in self._windows]
        for (row, at), (first, last), chance in zip(
            hits.tolist(), self._spans[rows].tolist(), chances[rows, types].tolist(), strict=True
        ):
            node, cls = (first, last, columns[at]), self._labels.span_classes[columns[at]]
            item = (
                self._entity(node, cls, self._span_logits[row])
                if measure == "entities"
                else EventMention(
                    cls.label, self._mention(node), (), self._values(cls, self._span_logits[row])
                )
            )
            found[self._window_of[first]].append((node, Guess(measure, item, [chance])))
        clash = _CLASHES[self._settings.overlaps.get(measure, "none")]
        return [_winners(rivals, clash) for rivals in found]

    def _given(self) -> list[list[tuple[Node, Guess]]]:
        found: list[list[tuple[Node, Guess]]] = [[] for _ in self._windows]
        for at, (window, piece) in enumerate(zip(self._windows, self._pieces, strict=True)):
            for cls, event in self._labels.known("events", piece.events):
                if event.trigger and window.owns(*_centre(event)):
                    first, last = (word + self._words.offsets[at] for word in window.nearest(event.trigger))
                    span = torch.tensor([[first, last]], device=self._spans.device)
                    logits = self._heads.span_labels(self._heads.spans(self._words, span))[0].cpu()
                    item = EventMention(event.type, event.trigger, (), self._values(cls, logits.numpy()))
                    found[at].append(
                        ((first, last, self._labels.column(cls)), Guess("triggers", item, [1.0]))
                    )
        return found

    def _link(self, events: list[list[tuple[Node, Guess]]]) -> Iterator[list[Guess]]:
        """Gives each window's relations, and fills in its events' arguments."""
        labels = self._labels
        may_fill = filler_chances(labels, self._logits)
        fillers = [dict(some) for some in likely_fillers(self._words, self._spans, may_fill, _FLOOR)]
        self._rows = {node: row for some in fillers for node, row in some.items()}
        pairs = [pair for some in fillers for pair in permutations(some, 2)] if labels.relations else []
        between_fillers = len(pairs)
        for some, triggers in zip(fillers, events, strict=True):
            pairs += product(dict(triggers), some)
        links: dict[Node | int, list[tuple[Any, Guess]]] = {}
        if pairs:
            expected = expected_fillers(self._words, self._spans, may_fill)
            scored = self._heads.link_logits(self._words, pairs, expected).cpu()
            logits, chances = scored.numpy(), scored.sigmoid().numpy()
            for row, column in np.argwhere(
                chances[:between_fillers, : len(labels.relations)] > _FLOOR
            ).tolist():
                (head, tail), cls = pairs[row], labels.relations[column]
                one, sure = self._filler(cls, cls.roles[0], head)
                other, also_sure = self._filler(cls, cls.roles[1], tail)
                relation = RelationMention(cls.label, one, other, self._values(cls, logits[row]))
                guess = Guess("relations", relation, [float(chances[row, column]), (sure * also_sure) ** 0.5])
                links.setdefault(self._window_of[head[0]], []).append(((column, head, tail), guess))
            for (trigger, filler), row_chances in zip(
                pairs[between_fillers:], chances[between_fillers:].tolist(), strict=True
            ):
                cls = labels.span_classes[trigger[2]]
                for role in cls.roles:
                    if (chance := row_chances[column := labels.role_column(role)]) > _FLOOR:
                        mention, sure = self._filler(cls, role, filler)
                        guess = Guess("arguments", Argument(role.label, mention), [chance, sure**0.5])
                        links.setdefault(trigger, []).append(((column, trigger, filler), guess))
        for at, triggers in enumerate(events):
            for trigger, event in triggers:
                event.arguments = [
                    Guess(guess.measure, guess.item, [*guess.evidence, event.evidence[0] ** 0.5])
                    for _, guess in _winners(links.get(trigger, []), _same_link)
                ]
            yield [guess for _, guess in _winners(links.get(at, []), _same_link)]

    def _filler(self, owner: Class, role: Role, node: Node) -> tuple[Mention, float]:
        """The span with its likeliest type of those that the role admits, and the chance that it is one."""
        labels, logits = self._labels, self._span_logits[self._rows[node]]
        chance = float(np.exp(-np.logaddexp(0, -logits[labels.fillers[owner.kind]])))
        admitted = [labels.column(cls) for cls in labels.schema.fillers(role)]
        if not admitted or f"{owner.name}.{role.name}" in self._settings.untyped:
            return self._mention(node), chance
        cls = labels.span_classes[max(admitted, key=logits.__getitem__)]
        fit = np.exp(np.logaddexp.reduce(logits[admitted]) - np.logaddexp.reduce(logits[labels.entities]))
        return self._entity(node, cls, logits), chance * float(fit)

    def _entity(self, node: Node, cls: Class, logits: Any) -> Mention:
        return self._mention(node, cls.label, self._values(cls, logits), cls.key)

    def _mention(self, node: Node, *details: Any) -> Mention:
        at = self._window_of[node[0]]
        window, offset = self._windows[at], self._words.offsets[at]
        start, end = window.starts[node[0] - offset], window.ends[node[1] - offset]
        return Mention(self._pieces[at].text[start:end], start, end, *details)

    def _values(self, cls: Class, logits: Any) -> Attributes | None:
        options = {attribute.label: self._labels.choices(cls, attribute) for attribute in cls.attributes}
        return {
            label: values[max(values, key=logits.__getitem__)]
            if values and f"{cls.label}.{label}" not in self._settings.untaught
            else None
            for label, values in options.items()
        } or None


def _winners(rivals: list[tuple[Any, Guess]], clash: Callable[[Any, Any], bool]) -> list[tuple[Any, Guess]]:
    """The likeliest of guesses that cannot all be right. Its share among them is more evidence."""
    winners: list[tuple[Any, Guess]] = []
    totals: list[float] = []
    for place, guess in sorted(rivals, key=lambda rival: -prod(rival[1].evidence)):
        beaten_by = next((at for at, (other, _) in enumerate(winners) if clash(place, other)), None)
        if beaten_by is None:
            winners.append((place, guess))
            totals.append(prod(guess.evidence))
        else:
            totals[beaten_by] += prod(guess.evidence)
    return [
        (place, Guess(guess.measure, guess.item, [*guess.evidence, prod(guess.evidence) / (total or 1)]))
        for (place, guess), total in zip(winners, totals, strict=True)
    ]


def _overlap(one: Node, other: Node) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def _cross(one: Node, other: Node) -> bool:
    return one[0] < other[0] <= one[1] < other[1] or other[0] < one[0] <= other[1] < one[1]


def _same_link(one: tuple[int, Node, Node], other: tuple[int, Node, Node]) -> bool:
    return one[0] == other[0] and _overlap(one[1], other[1]) and _overlap(one[2], other[2])


_CLASHES: dict[str, Callable[[Node, Node], bool]] = {
    "none": _overlap,
    "nested": lambda one, other: _cross(one, other) or one[:2] == other[:2],
    "any": _cross,
}


def _centre(item: Any) -> tuple[int, int]:
    mentions = item.mentions()[:1] if isinstance(item, EventMention) else item.mentions()
    return min(mention.start for mention in mentions), max(mention.end for mention in mentions)
