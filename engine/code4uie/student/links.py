"""Scores pairs of spans: a relation's ends, or a trigger and an argument."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, silu

from code4uie.student.labels import Labels
from code4uie.student.words import SPAN, WORD, Words, table

_LINK, _QUERY = 256, 64
_RARE = -4.0  # The logit that every label starts at, as nearly all pairs are nothing.
_DISTANCES = [-64, -32, -20, -12, -8, -5, -3, -2, -1, 0, 1, 2, 3, 4, 6, 9, 13, 21, 33, 65]
_MOST_BETWEEN = 6


class Links(nn.Module):
    def __init__(self, labels: Labels, attention_maps: int) -> None:
        super().__init__()
        self.node = nn.Linear(2 * WORD + SPAN, _LINK)
        self.types = nn.Linear(len(labels.span_columns), _LINK, bias=False)
        self.column = table(labels.triggers.stop, _LINK)
        self.head, self.tail = nn.Linear(_LINK, 2 * _LINK + _QUERY), nn.Linear(_LINK, 2 * _LINK + _QUERY)
        self.key, self.cue = nn.Linear(WORD, _QUERY), nn.Linear(WORD, _LINK)
        self.context = nn.Linear(2 * WORD, _LINK)
        self.attention = nn.Linear(2 * attention_maps, _LINK)
        self.distance, self.crowd = table(len(_DISTANCES) + 1, _LINK), table(_MOST_BETWEEN + 1, _LINK)
        self.rivals = nn.Linear(3 * _LINK, _LINK)
        nn.init.zeros_(self.rivals.weight)
        self.labels = nn.Sequential(
            nn.LayerNorm(_LINK), nn.SiLU(), nn.Dropout(0.1), nn.Linear(_LINK, _LINK), nn.SiLU()
        )
        self.output = nn.Linear(_LINK, len(labels.link_columns))
        nn.init.constant_(self.output.bias, _RARE)

    def forward(
        self, words: Words, nodes: Tensor, spans: Tensor, types: Tensor, pairs: Tensor, fillers: Tensor
    ) -> Tensor:
        """Each node has a vector in `spans` and its chances in `types`. `pairs` number the nodes."""
        vectors = self.node(torch.cat([words.vectors[nodes[:, :2]].flatten(1), spans], 1))
        vectors = layer_norm(vectors + self.column(nodes[:, 2]) + self.types(types), [_LINK])
        head, left, asks = self.head(vectors).index_select(0, pairs[:, 0]).split(_LINK, 1)
        tail, right, also_asks = self.tail(vectors).index_select(0, pairs[:, 1]).split(_LINK, 1)
        firsts, lasts = nodes[pairs, 0], nodes[pairs, 1]
        gap_start, gap_end = lasts.amin(1), firsts.amax(1)
        position = torch.arange(len(fillers), device=nodes.device)
        between = ((gap_start[:, None] < position) & (position < gap_end[:, None])).float()
        distance = (gap_end - gap_start).clamp(min=0) * (firsts[:, 1] - firsts[:, 0]).sign()
        bucket = torch.bucketize(distance, torch.tensor(_DISTANCES, device=nodes.device), right=True)
        hidden = (
            (head + tail + left * right)
            + self.distance(bucket)
            + self.crowd((between @ fillers).round().long().clamp(max=_MOST_BETWEEN))
            + self._context(words, asks + also_asks, between, words.window[gap_end])
            + _strongest(self.cue(words.vectors).relu(), gap_start + 1, gap_end)
            + self.attention(words.attention_between(firsts))
        )
        logits: Tensor = self.output(self.labels(hidden + self._rivals(hidden, pairs, len(nodes))))
        return logits

    def _context(self, words: Words, query: Tensor, between: Tensor, window: Tensor) -> Tensor:
        """From the mean of the words between the ends, and from the words that the pair attends to."""
        attention = query @ self.key(words.vectors).T / _QUERY**0.5 + between
        attention = attention.masked_fill(window[:, None] != words.window, -torch.inf).softmax(1)
        mean = between / between.sum(1, keepdim=True).clamp(min=1)
        context: Tensor = self.context(torch.cat([mean @ words.vectors, attention @ words.vectors], 1))
        return context

    def _rivals(self, hidden: Tensor, pairs: Tensor, nodes: int) -> Tensor:
        """A pair sees the others with its head or its tail, so it knows if either has a better match."""
        own = silu(layer_norm(hidden, [_LINK]))
        best = [
            own.new_zeros(nodes, _LINK).scatter_reduce(0, end[:, None].expand_as(own), own, "amax")[end]
            for end in pairs.T
        ]
        seen: Tensor = self.rivals(torch.cat([own, *best], 1))
        return seen


def _strongest(cues: Tensor, starts: Tensor, stops: Tensor) -> Tensor:
    """The maximum over each range of words. Of a long range, only the eight words at each side count."""
    runs = [cues]  # The maximum of the 1, 2, 4 and 8 words from each word on.
    for shift in 1, 2, 4:
        runs.append(torch.maximum(runs[-1], runs[-1].roll(-shift, 0)))
    level = (stops - starts).clamp(1, 8).log2().long()
    maxima, sides = torch.stack(runs), torch.stack([starts, stops - 2**level]) % len(cues)
    return maxima[level, sides].amax(0) * (starts < stops)[:, None]
