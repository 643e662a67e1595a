"""What the encoder makes of a batch's words, which spans and links are both scored from."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

WORD, SPAN = 256, 128
"""The sizes of their vectors."""


@dataclass(frozen=True)
class Words:
    """One window's words come after another's."""

    vectors: Tensor
    as_first: Tensor
    as_last: Tensor
    """What a word adds to a span that it starts, and to one that it ends."""
    window: Tensor
    token: Tensor
    """Each word's window, and its first token there."""
    offsets: list[int]
    """Where each window's words begin, and where the last one's end."""
    attentions: Sequence[Tensor]
    """Those of the encoder's last layers, by window, head, token and token."""

    def attention_between(self, pairs: Tensor) -> Tensor:
        """How much each head attends from either word to the other, on a log scale around 0."""
        window, (one, other) = self.window[pairs[:, :1]], (self.token[pairs], self.token[pairs.flip(1)])
        weights = torch.cat([layer[window, :, one, other] for layer in self.attentions], 2)
        return ((weights.flatten(1).float() + 1e-4).log() + 4) / 3


def table(count: int, size: int) -> nn.Embedding:
    """Learnt vectors that add nothing at first."""
    return nn.Embedding(count, size, _weight=torch.zeros(count, size))
