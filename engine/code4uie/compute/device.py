"""The device and precision in which torch runs a network."""

import torch


def best_device() -> tuple[str, bool]:
    """The device, and whether it computes in bfloat16."""
    if torch.cuda.is_available():
        return "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    if torch.backends.mps.is_available():
        return "mps", False
    return "cpu", torch.cpu.get_capabilities().get("avx512_bf16", False)
