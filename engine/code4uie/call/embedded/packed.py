"""One forward pass over chunks of many sequences, laid end to end so that none needs padding.

Only attention mixes tokens, so only attention has to know where one chunk ends and the next begins.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

ARCHITECTURES = frozenset(
    {"gemma3_text", "gpt_neox", "granite", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3"}
)
"""Those whose attention is exactly what `_attend` computes. The tests compare each with `generate`."""


@dataclass(eq=False)
class KVCache:
    """The keys and values of one sequence's first `length` tokens, with room for the rest."""

    capacity: int
    prefix: KVCache | None = None
    length: int = 0
    _layers: dict[int, Tensor] = field(default_factory=dict)

    def store(self, layer: int, new: Tensor) -> Tensor:
        """Put `new`, shaped (key or value, head, token, feature), after what is held, and return it all."""
        if layer not in self._layers:
            self._layers[layer] = new.new_empty(2, new.shape[1], self.capacity, new.shape[3])
            if self.prefix and self.prefix.length:
                self._layers[layer][:, :, : self.prefix.length] = self.prefix._layers[layer]
        held = self._layers[layer][:, :, : self.length + new.shape[2]]
        held[:, :, self.length :] = new
        return held


@dataclass(eq=False)
class Chunk:
    """Tokens that continue a sequence. The last `outputs` of them get logits."""

    cache: KVCache
    tokens: list[int]
    outputs: int = 0
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, like: Tensor) -> Tensor:
        if window not in self._masks:
            positions = torch.arange(self.cache.length + len(self.tokens), device=like.device)
            back = positions[self.cache.length :, None] - positions
            hidden = (back < 0) | (back >= (window or len(positions)))
            mask = like.new_zeros(back.shape).masked_fill(hidden, -torch.inf)
            self._masks[window] = mask.repeat(like.shape[2] // len(self.tokens), 1)
        return self._masks[window]


def forward(network: PreTrainedModel, chunks: list[Chunk]) -> tuple[Tensor, ...]:
    """Add each chunk to its cache, and return each chunk's logits."""
    tokens: list[int] = []
    positions: list[int] = []
    wanted: list[int] = []
    for chunk in chunks:
        tokens += chunk.tokens
        positions += range(chunk.cache.length, chunk.cache.length + len(chunk.tokens))
        wanted += range(len(tokens) - chunk.outputs, len(tokens))
    logits: Tensor = network(
        input_ids=torch.tensor([tokens], device=network.device),
        position_ids=torch.tensor([positions], device=network.device),
        logits_to_keep=torch.tensor(wanted, dtype=torch.long, device=network.device),
        use_cache=False,
        chunks=chunks,
    ).logits[0]
    for chunk in chunks:
        chunk.cache.length += len(chunk.tokens)
    return logits.split_with_sizes([chunk.outputs for chunk in chunks])


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _mask: object,
    *,
    chunks: list[Chunk],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    sizes = [len(chunk.tokens) for chunk in chunks]
    queries, news = query.split_with_sizes(sizes, 2), torch.cat([key, value]).split_with_sizes(sizes, 2)
    outputs = []
    for chunk, own, new in zip(chunks, queries, news, strict=True):
        held = chunk.cache.store(module.layer_idx, new)
        # Heads that share keys are stacked as if they were more tokens, so the keys are read once.
        stacked = own.reshape(1, key.shape[1], -1, key.shape[3])
        output = torch.nn.functional.scaled_dot_product_attention(
            stacked, held[:1], held[1:], chunk.mask(sliding_window, stacked), scale=scaling
        )
        outputs.append(output.reshape(own.shape).transpose(1, 2))
    return torch.cat(outputs, 1), None


ATTENTION = "code4uie_packed"
AttentionInterface.register(ATTENTION, _attend)
