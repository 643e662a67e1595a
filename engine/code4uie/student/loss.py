"""How wrong the network is about a batch. Only what an example is labelled for counts."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations, product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from code4uie.records import Mention, Record
from code4uie.schema.model import Class
from code4uie.student.labels import FILLER, Labels, fillers_of
from code4uie.student.network import Network, Node, expected_fillers, filler_chances, likely_fillers
from code4uie.student.windows import Span, Window
from code4uie.student.words import Words

_UNKNOWN = -1.0
_HIDDEN_SHARE = 0.05
_EDGES_WEIGHT, _LINKS_WEIGHT = 0.5, 2
_SPANS_A_WORD = 3  # The other spans are so plainly nothing that they would teach nothing.
_LIKELY = 0.1


class _Targets:
    """The right outputs for the labelled spans and pairs of a batch, by column."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self.spans: defaultdict[Span, dict[int, bool]] = defaultdict(dict)
        self.links: defaultdict[tuple[Node, Node], dict[int, bool]] = defaultdict(dict)
        self.types: dict[Span, int] = {}

    def add(self, example: Record, window: Window, offset: int) -> list[Node]:
        """Gives the window's fillers and triggers."""
        labels = self._labels
        nodes: dict[Node, None] = {}

        def node(mention: Mention, *columns: int) -> Node:
            first, last = window.nearest(mention)
            span = first + offset, last + offset
            self.spans[span] |= dict.fromkeys(columns, True)
            column = columns[0] if columns[0] in labels.triggers else FILLER
            if column == FILLER and (cls := labels.schema.find("entities", mention.type)):
                self.types[span] = labels.column(cls) - labels.entities.start
                self.spans[span] |= self._values(cls, mention)
            nodes[*span, column] = None
            return *span, column

        for entity in filter(window.holds, example.entities or ()):
            node(entity, labels.column(labels.class_of("entities", entity)), *labels.fillers.values())
        for relation in example.relations or ():
            ends = [
                node(end, labels.fillers["relations"]) for end in relation.mentions() if window.holds(end)
            ]
            if len(ends) == 2:
                cls = labels.class_of("relations", relation)
                self.links[ends[0], ends[1]] |= {labels.column(cls): True} | self._values(cls, relation)
        for event in example.events or ():
            cls = labels.class_of("events", event)
            arguments = [
                (role, node(m, labels.fillers["events"]))
                for role, m in fillers_of(cls, event)
                if window.holds(m)
            ]
            if event.trigger and window.holds(event.trigger):
                trigger = node(event.trigger, labels.column(cls))
                self.spans[trigger[:2]] |= self._values(cls, event)
                for role, filler in arguments:
                    self.links[trigger, filler][labels.role_column(role)] = True
        return list(nodes)

    def _values(self, cls: Class, item: Any) -> dict[int, bool]:
        return {
            column: value == item.attributes[attribute.label]
            for attribute in cls.attributes
            for column, value in self._labels.choices(cls, attribute).items()
        }


def loss(network: Network, labels: Labels, windows: Sequence[Window], examples: Sequence[Record]) -> Tensor:
    """`examples` are conformed, and a window's `piece` is its place among them."""
    words: Words = network(windows, _HIDDEN_SHARE)
    examples = [examples[window.piece] for window in windows]
    targets = _Targets(labels)
    nodes = [targets.add(*each) for each in zip(examples, windows, words.offsets, strict=False)]
    spans, logits = network.heads.all_spans(words)
    total = _span_loss(network, labels, words, examples, targets, spans, logits)
    if not labels.has_links:
        return total

    chances = filler_chances(labels, logits)
    pairs: list[tuple[Node, Node]] = []
    for example, gold, likely in zip(
        examples, nodes, likely_fillers(words, spans, chances, _LIKELY), strict=True
    ):
        mistaken = [node for node, _ in likely if node not in gold][: 3 + len(gold) // 2]
        fillers = [node for node in gold if node[2] == FILLER] + mistaken
        pairs += permutations(fillers, 2) if example.relations is not None else ()
        pairs += product([node for node in gold if node[2] != FILLER], fillers)
    if not pairs:
        return total
    # The head of a pair tells which columns apply: the relations, or the roles of its event.
    blank = np.full((labels.triggers.stop, len(labels.link_columns)), _UNKNOWN, np.float32)
    blank[FILLER, : len(labels.relations)] = 0
    for column in {head[2] for head, _ in pairs} - {FILLER}:
        blank[column, [labels.role_column(role) for role in labels.span_classes[column].roles]] = 0
    logits = network.heads.link_logits(words, pairs, expected_fillers(words, spans, chances))
    rows = blank[[head[2] for head, _ in pairs]]
    return total + _LINKS_WEIGHT * _error(logits, rows, [targets.links[pair] for pair in pairs])


def _span_loss(
    network: Network,
    labels: Labels,
    words: Words,
    examples: Sequence[Record],
    targets: _Targets,
    spans: Tensor,
    logits: Tensor,
) -> Tensor:
    blank = np.full((len(examples), len(labels.span_columns)), _UNKNOWN, np.float32)
    for row, example in zip(blank, examples, strict=True):
        row[[column for kind, column in labels.fillers.items() if kind in example.labelled]] = 0
        row[labels.entities] = _UNKNOWN if example.entities is None else 0
        row[labels.triggers] = _UNKNOWN if example.events is None else 0
    known = torch.from_numpy(blank == 0).to(spans.device)[words.window[spans[:, 0]]]
    worst = (
        logits.masked_fill(~known, -torch.inf)
        .amax(1)
        .topk(min(len(spans), _SPANS_A_WORD * len(words.window)))
    )
    # The typed spans come first, so that their rows are known.
    chosen = list(dict.fromkeys([*targets.types, *targets.spans, *map(tuple, spans[worst.indices].tolist())]))
    spans = torch.tensor(chosen, device=spans.device)
    logits = network.heads.span_labels(network.heads.spans(words, spans))
    rows = blank[words.window[spans[:, 0]].tolist()]
    total = _error(logits, rows, [targets.spans.get(span, {}) for span in chosen])
    edges = blank[words.window.tolist(), : labels.triggers.stop]
    total = total + _EDGES_WEIGHT * _edge_error(network.heads.edges(words.vectors), edges, targets)
    if targets.types:
        # An end's type says which entity it is, even where the example does not list its entities.
        typed = logits[: len(targets.types), labels.entities.start : labels.entities.stop]
        types = torch.tensor(list(targets.types.values()), device=spans.device)
        total = total + cross_entropy(typed, types, reduction="sum")
    return total


def _edge_error(logits: Tensor, blank: Any, targets: _Targets) -> Tensor:
    starts, ends, insides = blank.copy(), blank.copy(), blank
    for (first, last), values in targets.spans.items():
        types = [column for column in values if column < blank.shape[1]]
        starts[first, types] = ends[last, types] = insides[first : last + 1, types] = 1
    return _error(logits, np.hstack([starts, ends, insides]))


def _error(logits: Tensor, blank: Any, labelled: Sequence[dict[int, bool]] = ()) -> Tensor:
    for row, values in enumerate(labelled):
        for column, value in values.items():
            blank[row, column] = value
    right = torch.from_numpy(blank).to(logits.device)
    return binary_cross_entropy_with_logits(
        logits, right.clamp(min=0), (right != _UNKNOWN).float(), reduction="sum"
    )
