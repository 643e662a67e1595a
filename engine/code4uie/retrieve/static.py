"""Sentence vectors with no torch: the IDF-weighted sum of a small model's input embeddings."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from code4uie.errors import InputError
from code4uie.retrieve.graph import Vectors

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_DIMENSIONS = 64
_SAMPLE = 20_000
_MAX_CHARS = 2_000


class StaticEncoder:
    def __init__(self, folder: Path) -> None:
        self._tokens = _word_tokenizer(Tokenizer.from_file(str(folder / "tokenizer.json")))
        self._table: Vectors = np.asarray(np.load(folder / "static.npy", mmap_mode="r"))

    @staticmethod
    def write(model: str, texts: Sequence[str], folder: Path) -> None:
        """Fit the weights to the pool, and keep the directions along which its sentences differ most."""
        tokenizer, embeddings = _load(model)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        sample = list(map(_word_tokenizer(tokenizer), texts[:: 1 + len(texts) // _SAMPLE]))
        frequency = np.bincount([token for ids in sample for token in set(ids)], minlength=len(embeddings))
        weighted = embeddings * np.log((len(sample) + 1) / (frequency + 0.5)).astype(np.float32)[:, None]
        vectors = np.concatenate(
            [_pooled(weighted, sample[at : at + 512]) for at in range(0, len(sample), 512)]
        )
        directions = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))[1][:, -_DIMENSIONS:]
        np.save(folder / "static.npy", weighted @ directions.astype(np.float32))

    def encode(self, texts: Sequence[str]) -> Vectors:
        return _pooled(self._table, [self._tokens(text) for text in texts])


def _word_tokenizer(tokenizer: Tokenizer) -> Callable[[str], list[int]]:
    """Most words have been seen before, and looking one up is many times quicker than tokenizing it."""

    @lru_cache(maxsize=40_000)
    def of_word(word: str) -> tuple[int, ...]:
        return tuple(tokenizer.encode(word, add_special_tokens=False).ids)

    return lambda text: [*chain.from_iterable(map(of_word, text[:_MAX_CHARS].split()))] or [0]


def _pooled(table: Vectors, ids: list[list[int]]) -> Vectors:
    starts = np.cumsum([0, *map(len, ids[:-1])])
    sums: Vectors = np.add.reduceat(table[np.fromiter(chain.from_iterable(ids), np.int64)], starts)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + np.float32(1e-9)
    return sums


def _load(model: str) -> tuple[Tokenizer, NDArray[np.float32]]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    def fetch(name: str) -> str:
        return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)

    try:
        with safe_open(fetch("model.safetensors"), framework="numpy") as weights:
            tensors = weights.keys()
            names = [
                name for name in tensors if name.endswith("word_embeddings.weight") or name == "embeddings"
            ]
            if not names:
                raise ValueError("it has no table of word embeddings")
            return Tokenizer.from_file(fetch("tokenizer.json")), weights.get_tensor(names[0]).astype(
                np.float32
            )
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the encoder {model}: {str(error).splitlines()[0]}. "
            "Offline, give --encoder a folder that holds it, or use --retrieval fixed"
        ) from None
