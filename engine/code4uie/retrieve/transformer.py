"""A sentence-transformers model, run as cheaply as the hardware allows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from code4uie.compute import int8
from code4uie.compute.device import best_device
from code4uie.errors import InputError
from code4uie.retrieve.graph import Vectors

_BATCH_TOKENS = {"cpu": 512, "mps": 4_096, "cuda": 16_384}


@cache
def load_encoder(name: str) -> Callable[[Sequence[str]], Vectors]:
    device, has_bfloat16 = best_device()
    try:
        model = SentenceTransformer(name, device=device)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the encoder {name}: {str(error).splitlines()[0]}") from None
    if has_bfloat16:
        model.to(torch.bfloat16)
    elif device == "cpu" and int8.is_supported():
        int8.quantize(model)

    def encode(texts: Sequence[str]) -> Vectors:
        lengths = model.preprocess(list(texts))["attention_mask"].sum(dim=1).tolist()
        vectors: dict[int, object] = {}
        for batch in _batches_by_length(lengths, _BATCH_TOKENS[device]):
            found = model.encode([texts[at] for at in batch], batch_size=len(batch), show_progress_bar=False)
            vectors.update(zip(batch, found, strict=True))
        return np.array([vectors[at] for at in range(len(texts))], dtype=np.float32)

    return encode


def _batches_by_length(lengths: list[int], most_tokens: int) -> Iterator[list[int]]:
    """Texts of nearly one length in tokens, so that next to nothing is spent on padding."""
    batch: list[int] = []
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[at] > most_tokens:
            yield batch
            batch = []
        batch.append(at)
    yield batch
