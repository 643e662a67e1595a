"""An encoder, with heads that score spans of words and then links between spans."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad, silu

from code4uie.compute.device import best_device
from code4uie.student.labels import FILLER, Labels
from code4uie.student.links import Links
from code4uie.student.windows import LENGTH_STEP, SHAPES, Window
from code4uie.student.words import SPAN, WORD, Words, table

Node = tuple[int, int, int]
"""One end of a link: its first and last word in the batch, and its column (`FILLER`, or a trigger's)."""

_RARE = -5.0  # The logit that every label starts at, as nearly all spans are nothing.
_LAYERS_ATTENDED = 3


class Heads(nn.Module):
    def __init__(self, encoder: Any, labels: Labels, widest: int) -> None:
        super().__init__()
        self.widest = widest
        self.dropout = nn.Dropout(0.1)
        self.shape = table(SHAPES, encoder.get_input_embeddings().embedding_dim)
        self.word = nn.Linear(2 * encoder.config.hidden_size, WORD)
        self.shared_sides = table(4, WORD)
        self.parts = nn.Linear(3 * WORD, 5 * SPAN)
        self.width = table(widest, SPAN)
        self.span_labels = nn.Linear(SPAN, len(labels.span_columns))
        nn.init.constant_(self.span_labels.bias[: labels.triggers.stop], _RARE)
        self.edges = nn.Linear(WORD, 3 * labels.triggers.stop)
        """Whether a word starts, ends or is in a span of each type. Only training asks, to learn sooner."""
        nn.init.constant_(self.edges.bias, _RARE + 2)
        if labels.has_links:
            layers = min(encoder.config.num_hidden_layers, _LAYERS_ATTENDED)
            self.links = Links(labels, layers * encoder.config.num_attention_heads)

    def words(self, states: Tensor, attentions: Sequence[Tensor], windows: Sequence[Window]) -> Words:
        counts = [len(window.words) for window in windows]
        window = torch.arange(len(windows)).repeat_interleave(torch.tensor(counts)).to(states.device)
        places = torch.tensor([word for each in windows for word in each.words], device=states.device)
        tokens = (places[:, :2] + window[:, None] * states.shape[1]).flatten()
        states = layer_norm(states.flatten(0, 1).index_select(0, tokens), states.shape[-1:])
        vectors = _padded(self.word, self.dropout(states.view(len(places), -1)))
        vectors = silu(vectors + self.shared_sides(places[:, 2]))
        adjacent = (window[1:] == window[:-1])[:, None]
        before, after = pad(vectors[:-1] * adjacent, (0, 0, 1, 0)), pad(vectors[1:] * adjacent, (0, 0, 0, 1))
        parts = _padded(self.parts, torch.cat([before, vectors, after], 1))
        first, last, inside = torch.split(parts, 2 * SPAN, 1)
        total = inside.cumsum(0)
        as_first, as_last = torch.cat([first, total - inside], 1), torch.cat([last, total], 1)
        offsets = [0, *np.cumsum(counts).tolist()]
        return Words(vectors, as_first, as_last, window, places[:, 0], offsets, attentions)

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
        spans = self.spans(words, nodes)
        types = self.span_labels(spans).detach().sigmoid()
        logits: Tensor = self.links(words, nodes, spans, types, ends, fillers)
        return logits


class Network(nn.Module):
    def __init__(self, encoder: Any, labels: Labels, widest: int) -> None:
        super().__init__()
        self.encoder, self.heads = encoder, Heads(encoder, labels, widest)
        # Words that the examples lack must stay comparable with those that they have.
        encoder.get_input_embeddings().requires_grad_(False)
        self.device, self.has_bfloat16 = best_device()
        self._has_links = labels.has_links
        self.to(self.device)

    def forward(self, windows: Sequence[Window], hidden_share: float = 0) -> Words:
        """Hiding a share of the tokens teaches the network to tell a name by its context."""
        length = _rounded(
            max(len(window.tokens) for window in windows), LENGTH_STEP if self.has_bfloat16 else 1
        )
        rows = np.full((2, len(windows), length), -1)
        for row, window in enumerate(windows):
            rows[:, row, : len(window.tokens)] = window.tokens, window.shapes
        padded = torch.from_numpy(rows).to(self.device)
        tokens, shapes = padded.clamp(min=0)
        embedded = self.encoder.get_input_embeddings()(tokens)
        if hidden_share:
            shown = (torch.rand(shapes.shape, device=self.device) >= hidden_share) | (shapes == 0)
            embedded = embedded * shown[..., None]
        with torch.autocast(self.device, torch.bfloat16, enabled=self.has_bfloat16):
            output = self.encoder(
                inputs_embeds=(embedded + self.heads.shape(shapes)).to(embedded.dtype),
                attention_mask=(padded[0] >= 0).long(),
                output_hidden_states=True,
                output_attentions=self._has_links,
            )
            # The last layer alone has lost too much of what sets a word apart from its sentence.
            layers = output.hidden_states[len(output.hidden_states) // 2 :]
            states = torch.stack([layer_norm(layer, layer.shape[-1:]) for layer in layers]).sum(0)
            return self.heads.words(states, (output.attentions or ())[-_LAYERS_ATTENDED:], windows)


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


def _padded(layer: nn.Module, rows: Tensor) -> Tensor:
    count = _rounded(len(rows), 64 if torch.is_autocast_enabled("cpu") else 1)
    output: Tensor = layer(pad(rows, (0, 0, 0, count - len(rows))))
    return output[: len(rows)].float()


def _rounded(size: int, step: int) -> int:
    """A CPU compiles and keeps a bfloat16 kernel for each shape, so the shapes must be few."""
    return size + -size % step
