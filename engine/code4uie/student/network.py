"""An encoder, with heads that score spans of words and then links between spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad, silu

from code4uie.compute.device import best_device
from code4uie.student.labels import FILLER, Labels
from code4uie.student.windows import SHAPES, Window

Node = tuple[int, int, int]
"""One end of a link: its first and last word in the batch, and its column (`FILLER`, or a trigger's)."""

_WORD, _SPAN, _LINK, _QUERY = 256, 128, 256, 64
_RARE = -5.0  # The logit that every label starts at, as nearly all spans and pairs are nothing.
_DISTANCES = [-64, -32, -20, -12, -8, -5, -3, -2, -1, 0, 1, 2, 3, 4, 6, 9, 13, 21, 33, 65]
_MOST_BETWEEN = 6


@dataclass(frozen=True)
class Words:
    """The words of a batch, one window's after another's."""

    vectors: Tensor
    as_first: Tensor
    as_last: Tensor
    """What a word adds to a span that it starts, and to one that it ends."""
    window: Tensor
    offsets: list[int]
    """Where each window's words begin, and where the last one's end."""


class Heads(nn.Module):
    def __init__(self, encoder: Any, labels: Labels, widest: int) -> None:
        super().__init__()
        self.widest = widest
        self.dropout = nn.Dropout(0.1)
        self.shape = _zeros(SHAPES, encoder.get_input_embeddings().embedding_dim)
        self.word = nn.Linear(2 * encoder.config.hidden_size, _WORD)
        self.shared_sides = _zeros(4, _WORD)
        self.parts = nn.Linear(3 * _WORD, 5 * _SPAN)
        self.width = _zeros(widest, _SPAN)
        self.span_labels = nn.Linear(_SPAN, len(labels.span_columns))
        nn.init.constant_(self.span_labels.bias[: labels.triggers.stop], _RARE)
        if labels.has_links:
            self.links = _Links(labels)

    def words(self, states: Tensor, windows: Sequence[Window]) -> Words:
        counts = [len(window.words) for window in windows]
        window = torch.arange(len(windows)).repeat_interleave(torch.tensor(counts)).to(states.device)
        table = torch.tensor([word for each in windows for word in each.words], device=states.device)
        tokens = (table[:, :2] + window[:, None] * states.shape[1]).flatten()
        states = layer_norm(states.flatten(0, 1).index_select(0, tokens), states.shape[-1:])
        vectors = _padded(self.word, self.dropout(states.view(len(table), -1)))
        vectors = silu(vectors + self.shared_sides(table[:, 2]))
        adjacent = (window[1:] == window[:-1])[:, None]
        before, after = pad(vectors[:-1] * adjacent, (0, 0, 1, 0)), pad(vectors[1:] * adjacent, (0, 0, 0, 1))
        parts = _padded(self.parts, torch.cat([before, vectors, after], 1))
        first, last, inside = torch.split(parts, 2 * _SPAN, 1)
        total = inside.cumsum(0)
        as_first, as_last = torch.cat([first, total - inside], 1), torch.cat([last, total], 1)
        return Words(vectors, as_first, as_last, window, [0, *np.cumsum(counts).tolist()])

    def all_spans(self, words: Words) -> tuple[Tensor, Tensor]:
        """The first and last word of every span that is narrow enough, in reading order, and its logits."""
        device = words.window.device
        limits = torch.tensor(words.offsets[1:], device=device)[words.window]
        lasts = torch.arange(len(limits), device=device)[:, None] + torch.arange(self.widest, device=device)
        spans = (lasts < limits[:, None]).nonzero().cumsum(1)
        with torch.no_grad():
            # A part at a time stays in the processor's cache.
            return spans, torch.cat(
                [self.span_labels(self.spans(words, part)) for part in torch.split(spans, 512)]
            )

    def spans(self, words: Words, spans: Tensor) -> Tensor:
        firsts, lasts = spans[:, 0], spans[:, 1]
        first, left, before = words.as_first.index_select(0, firsts).chunk(3, 1)
        last, right, through = words.as_last.index_select(0, lasts).chunk(3, 1)
        gaps = lasts - firsts
        mean = (through - before) / (gaps[:, None] + 1)
        return silu(first + last + left * right + mean + self.width(gaps.clamp(max=self.widest - 1)))

    def link_logits(self, words: Words, pairs: Sequence[tuple[Node, Node]], fillers: Tensor) -> Tensor:
        """`fillers` is how many fillers are expected to start at each word."""
        numbers = {node: at for at, node in enumerate(dict.fromkeys(node for pair in pairs for node in pair))}
        nodes = torch.tensor(list(numbers), device=fillers.device)
        ends = torch.tensor([(numbers[head], numbers[tail]) for head, tail in pairs], device=fillers.device)
        vectors = torch.cat([words.vectors[nodes[:, :2]].flatten(1), self.spans(words, nodes)], 1)
        logits: Tensor = self.links(words, nodes, vectors, ends, fillers)
        return logits


class _Links(nn.Module):
    """Scores a pair from its ends, the words between them, and the words that the pair attends to."""

    def __init__(self, labels: Labels) -> None:
        super().__init__()
        self.node = nn.Linear(2 * _WORD + _SPAN, _LINK)
        self.column = _zeros(labels.triggers.stop, _LINK)
        self.head, self.tail = nn.Linear(_LINK, 2 * _LINK + _QUERY), nn.Linear(_LINK, 2 * _LINK + _QUERY)
        self.key = nn.Linear(_WORD, _QUERY)
        self.context = nn.Linear(2 * _WORD, _LINK)
        self.distance = _zeros(len(_DISTANCES) + 1, _LINK)
        self.crowd = _zeros(_MOST_BETWEEN + 1, _LINK)
        self.labels = nn.Sequential(
            nn.LayerNorm(_LINK), nn.SiLU(), nn.Dropout(0.1), nn.Linear(_LINK, _LINK), nn.SiLU()
        )
        self.output = nn.Linear(_LINK, len(labels.link_columns))
        nn.init.constant_(self.output.bias, _RARE + 1)

    def forward(self, words: Words, nodes: Tensor, vectors: Tensor, ends: Tensor, fillers: Tensor) -> Tensor:
        vectors = self.node(vectors) + self.column(nodes[:, 2])
        head, left, asks = self.head(vectors).index_select(0, ends[:, 0]).split(_LINK, 1)
        tail, right, also_asks = self.tail(vectors).index_select(0, ends[:, 1]).split(_LINK, 1)
        firsts, lasts = nodes[ends, 0], nodes[ends, 1]
        gap_start, gap_end = lasts.amin(1, keepdim=True), firsts.amax(1, keepdim=True)
        position = torch.arange(len(fillers), device=nodes.device)
        between = ((gap_start < position) & (position < gap_end)).float()
        attention = (asks + also_asks) @ self.key(words.vectors).T / _QUERY**0.5 + between
        attention = attention.masked_fill(words.window[gap_end] != words.window, -torch.inf).softmax(1)
        mean = between / between.sum(1, keepdim=True).clamp(min=1)
        context = self.context(torch.cat([mean @ words.vectors, attention @ words.vectors], 1))
        distance = (gap_end - gap_start).flatten().clamp(min=0) * (firsts[:, 1] - firsts[:, 0]).sign()
        bucket = torch.bucketize(distance, torch.tensor(_DISTANCES, device=nodes.device), right=True)
        crowd = (between * fillers).sum(1).round().long().clamp(max=_MOST_BETWEEN)
        hidden = head + tail + left * right + context + self.distance(bucket) + self.crowd(crowd)
        logits: Tensor = self.output(self.labels(hidden))
        return logits


class Network(nn.Module):
    def __init__(self, encoder: Any, labels: Labels, widest: int) -> None:
        super().__init__()
        self.encoder, self.heads = encoder, Heads(encoder, labels, widest)
        # Words that the examples lack must stay comparable with those that they have.
        encoder.get_input_embeddings().requires_grad_(False)
        self.device, self.has_bfloat16 = best_device()
        self.to(self.device)

    def forward(self, windows: Sequence[Window], hidden_share: float = 0) -> Words:
        """Hiding a share of the tokens teaches the network to tell a name by its context."""
        table = np.full((2, len(windows), max(window.padded_length for window in windows)), -1)
        for row, window in enumerate(windows):
            table[:, row, : len(window.tokens)] = window.tokens, window.shapes
        padded = torch.from_numpy(table).to(self.device)
        tokens, shapes = padded.clamp(min=0)
        embedded = self.encoder.get_input_embeddings()(tokens)
        if hidden_share:
            embedded = (
                embedded
                * ((torch.rand(shapes.shape, device=shapes.device) >= hidden_share) | (shapes == 0))[
                    ..., None
                ]
            )
        embedded = (embedded + self.heads.shape(shapes)).to(embedded.dtype)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.has_bfloat16):
            states = self.encoder(inputs_embeds=embedded, attention_mask=(padded[0] >= 0).long())[0]
            return self.heads.words(states, windows)


def filler_chances(labels: Labels, logits: Tensor) -> Tensor:
    return logits[:, : labels.entities.start].amax(1).sigmoid()


def expected_fillers(words: Words, spans: Tensor, chances: Tensor) -> Tensor:
    """How many fillers start at each word."""
    return chances.new_zeros(len(words.window)).index_add_(0, spans[:, 0], chances).clamp_(max=1)


def likely_fillers(
    words: Words, spans: Tensor, chances: Tensor, floor: float
) -> list[list[tuple[Node, int]]]:
    """For each window, the spans worth linking and their rows. Few are kept, as their pairs are squared."""
    rows = (chances > floor).nonzero().flatten()
    rows = rows[chances[rows].argsort(descending=True, stable=True)]
    found: list[list[tuple[Node, int]]] = [[] for _ in words.offsets[1:]]
    windows = words.window[spans[rows, 0]]
    for row, (first, last), at in zip(rows.tolist(), spans[rows].tolist(), windows.tolist(), strict=True):
        if len(found[at]) < 6 + (words.offsets[at + 1] - words.offsets[at]) // 3:
            found[at].append(((first, last, FILLER), row))
    return found


def _padded(layer: nn.Linear, rows: Tensor) -> Tensor:
    """A CPU compiles and keeps a bfloat16 kernel for each shape, so the shapes must be few."""
    output: Tensor = layer(pad(rows, (0, 0, 0, -len(rows) % 64)))
    return output[: len(rows)].float()


def _zeros(count: int, size: int) -> nn.Embedding:
    return nn.Embedding(count, size, _weight=torch.zeros(count, size))
