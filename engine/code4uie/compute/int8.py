"""Linear layers in 8-bit integers, which an x86 CPU multiplies twice as fast as floats.

A few huge activations would use up the integers' range, so inputs and weights are first rotated by a Hadamard
matrix, which spreads them out and leaves the product as it was. Each token has its own scale and integer sums
are exact, so a token's result does not depend on the rest of the batch.
"""

import weakref
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor, nn

_ROTATION = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 6) / 8
_BLOCK = len(_ROTATION)
_INPUT_OFFSET = 128  # The fast kernel takes unsigned inputs.


def is_supported() -> bool:
    return torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}


def quantize(network: nn.Module) -> None:
    """Replace the linear layers in place."""
    for parent in list(network.modules()):
        inputs = _InputQuantizer()
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.in_features % _BLOCK == 0:
                setattr(parent, name, _Linear(child, inputs))


def _rotated(rows: Tensor) -> Tensor:
    return (rows.reshape(-1, _BLOCK) @ _ROTATION).view(rows.shape)


def _scales(rows: Tensor) -> Tensor:
    return rows.abs().amax(-1, keepdim=True).clamp_(min=1e-12).div_(127)


class _InputQuantizer:
    """Quantizes an input once for sibling layers that all read it, such as the query, key and value."""

    def __init__(self) -> None:
        self._last: Callable[[], Tensor | None] = lambda: None

    def quantize(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if rows is not self._last():
            rotated = _rotated(rows)
            scales = _scales(rotated)
            self._quantized = rotated.div_(scales).add_(_INPUT_OFFSET + 0.5).to(torch.uint8), scales
            self._last = weakref.ref(rows)
        return self._quantized


class _Linear(nn.Module):
    def __init__(self, linear: nn.Linear, inputs: _InputQuantizer) -> None:
        super().__init__()
        weights = _rotated(linear.weight.detach().float())
        # AVX2 adds neighbouring products in 16 bits, so the sum of two neighbours must fit in a byte too.
        scales = torch.maximum(_scales(weights), _scales(weights[:, ::2] + weights[:, 1::2]))
        weights, scales = weights.div_(scales).round_(), scales.flatten()
        # torch has no public int8 product for CPUs, so this calls the oneDNN operators that it registers.
        packed = torch.ops.onednn.qlinear_prepack(weights.to(torch.int8), None)
        # The kernel could undo the inputs' offset itself, but would sum the weights anew in every call.
        correction = -_INPUT_OFFSET * weights.sum(1) * scales
        self._operands = packed, scales, torch.zeros_like(scales, dtype=torch.long), correction
        self._inputs, self._width = inputs, linear.out_features
        self.bias = linear.bias

    def forward(self, rows: Tensor) -> Tensor:
        integers, scales = self._inputs.quantize(rows)
        output: Tensor = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 0, *self._operands, 1.0, 0, torch.float32, "none", [], ""
        )
        # The kernel drops a dimension when there are no rows.
        output = output.view(*rows.shape[:-1], self._width).mul_(scales)
        return output if self.bias is None else output.add_(self.bias)
