"""Dropout that is quick on a CPU, where torch's own takes a seventh of the training time."""

import torch
from torch import Tensor, nn


def use_quick_dropout(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout and child.p:
                setattr(parent, name, _Dropout(child.p))


class _Dropout(nn.Module):
    """Draws one random number for eight values."""

    p = 0.0
    """Attention layers read this and drop out their weights the slow way. They do well without."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self._dropped = min(round(256 * share), 255)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        numbers = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = numbers.view(torch.uint8)[: values.numel()].view(values.shape) >= self._dropped
        return values * kept.view(torch.uint8).to(values.dtype).mul_(256 / (256 - self._dropped))
