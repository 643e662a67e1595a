"""Sentence vectors with no torch: the IDF-weighted sum of a small model's input embeddings."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from tokenizers import Tokenizer

from code4uie.errors import InputError
from code4uie.retrieve.graph import Vectors

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_DIMENSIONS = 64
_SAMPLE = 20_000
_MAX_CHARS = 2_000
_is_word_table = re.compile(r".*word_embeddings\.weight|embeddings").fullmatch


class StaticEncoder:
    def __init__(self, folder: Path) -> None:
        self._tokens = _word_tokenizer(folder)
        self._table: Vectors = np.asarray(np.load(folder / "static.npy", mmap_mode="r"))

    @staticmethod
    def write(model: str, texts: Sequence[str], folder: Path) -> None:
        """Fit the weights to the pool, and keep the directions along which its sentences differ most."""
        tokenizer, embeddings = _load(model)
        # Edited as JSON, which every release of tokenizers reads alike, though their methods differ.
        unpadded = tokenizer | {"padding": None, "truncation": None}
        (folder / "tokenizer.json").write_bytes(orjson.dumps(unpadded))
        sample = list(map(_word_tokenizer(folder), texts[:: 1 + len(texts) // _SAMPLE]))
        frequency = np.bincount([token for ids in sample for token in set(ids)], minlength=len(embeddings))
        weighted = embeddings * np.log((len(sample) + 1) / (frequency + 0.5)).astype(np.float32)[:, None]
        vectors = np.concatenate([_pooled(weighted, chunk) for chunk in batched(sample, 512, strict=False)])
        directions = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))[1][:, -_DIMENSIONS:]
        np.save(folder / "static.npy", weighted @ directions.astype(np.float32))

    def encode(self, texts: Sequence[str]) -> Vectors:
        return _pooled(self._table, [self._tokens(text) for text in texts])


def _word_tokenizer(folder: Path) -> Callable[[str], list[int]]:
    """Most words have been seen before, and looking one up is many times quicker than tokenizing it."""
    tokenizer: Any = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
    if hasattr(tokenizer, "compile"):  # tokenizers 1 needs this step, and transformers still installs 0.x.
        tokenizer = tokenizer.compile()

    @lru_cache(maxsize=40_000)
    def of_word(word: str) -> tuple[int, ...]:
        return tuple(tokenizer.encode(word, add_special_tokens=False).ids)

    return lambda text: [*chain.from_iterable(map(of_word, text[:_MAX_CHARS].split()))] or [0]


def _pooled(table: Vectors, ids: Sequence[list[int]]) -> Vectors:
    """For each list of token ids, the sum of those rows of the table, scaled to length 1."""
    starts = np.cumsum([0, *map(len, ids[:-1])])
    sums: Vectors = np.add.reduceat(table.take(np.fromiter(chain.from_iterable(ids), np.int64), 0), starts)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + np.float32(1e-9)
    return sums


def _load(model: str) -> tuple[dict[str, Any], Vectors]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    def fetch(name: str) -> str:
        return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)

    try:
        with safe_open(fetch("model.safetensors"), framework="numpy") as weights:
            if not (names := [*filter(_is_word_table, weights.keys())]):
                raise ValueError("it has no table of word embeddings")
            tokenizer = orjson.loads(Path(fetch("tokenizer.json")).read_bytes())
            return tokenizer, weights.get_tensor(names[0]).astype(np.float32)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the encoder {model}: {str(error).splitlines()[0]}. "
            "Offline, give --encoder a folder that holds it, or use --retrieval fixed"
        ) from None
