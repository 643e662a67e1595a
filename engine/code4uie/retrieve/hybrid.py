"""The default retriever: examples that share the sentence's rare words, and its meaning.

Candidates come from HNSW and from a short list of examples for each word. They are picked one by one, and
a word counts for less once a pick has covered it, so that the picks together explain the whole sentence.
"""

import re
from array import array
from collections.abc import Sequence
from itertools import batched, repeat
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from code4uie.ground.words import UNSPACED
from code4uie.records import Record
from code4uie.retrieve.graph import Graph, Positions, Vectors
from code4uie.retrieve.static import StaticEncoder

_QUERY_WORDS = 12
_EXAMPLE_WORDS = 24
_POSTINGS_PER_WORD = 4
_NEIGHBOURS = 12
_BASE_WEIGHT = 0.15
"""The weight of a word that the pool never has inside a mention, beside 1.15 for one that always is."""
_COVERED_WEIGHT = 0.3
_SIMILARITY_WEIGHT = 0.2
"""What a perfect match in meaning is worth, beside 1 for sharing every word."""
_LENGTH_PENALTY = 0.1
"""Subtracted for a text of average length, on that same scale. Labels do not count as length, or
examples with nothing to find would crowd out the rest."""

_words = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+").findall
_NO_WORD = 0


class Hybrid:
    def __init__(self, folder: Path, encoder: str) -> None:
        """The folder holds all of the encoder that is needed, so a search downloads nothing."""
        self._encoder = StaticEncoder(folder)
        self.graph = Graph(folder)
        words = orjson.loads((folder / "words.json").read_bytes())
        self._ids: dict[str, int] = dict(zip(words, range(1, len(words) + 1), strict=True))
        self._weights, self._postings, self._example_words, self._lengths = (
            np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
            for name in ("weights", "postings", "example-words", "lengths")
        )

    @staticmethod
    def write(pool: Sequence[Record], encoder: str, folder: Path) -> None:
        texts = _write_words(pool, folder)
        StaticEncoder.write(encoder, texts, folder)
        encode = StaticEncoder(folder).encode
        Graph.write(np.concatenate([encode(chunk) for chunk in batched(texts, 1024, strict=False)]), folder)

    def encode(self, sentences: Sequence[Record]) -> Vectors:
        return self._encoder.encode([sentence.text for sentence in sentences])

    def search(self, sentences: Sequence[Record], count: int) -> list[list[int]]:
        texts = [sentence.text for sentence in sentences]
        rows = np.arange(len(texts))
        vectors = self.encode(sentences)
        words = self._query_words(texts)
        neighbours = self.graph.nearest(vectors, max(count, _NEIGHBOURS))
        candidates = np.sort(np.hstack([neighbours, self._postings[words].reshape(len(texts), -1)]), axis=1)

        scores = _SIMILARITY_WEIGHT * np.einsum("qcd,qd->qc", self.graph.vectors.take(candidates, 0), vectors)
        scores -= _LENGTH_PENALTY * self._lengths[candidates]
        scores[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -np.inf
        scores[candidates < 0] = -np.inf
        overlap = self._shared_words(words, candidates)
        weights = self._weights[words]
        weights /= weights.sum(axis=1, keepdims=True) + 1e-9

        picks = []
        for _ in range(min(count, len(self._example_words))):
            best = (np.einsum("qcw,qw->qc", overlap, weights) + scores).argmax(axis=1)
            picks.append(candidates[rows, best])
            scores[rows, best] = -np.inf
            weights *= 1 - (1 - _COVERED_WEIGHT) * overlap[rows, best]
        return list(np.stack(picks, axis=1).tolist())

    def _query_words(self, texts: Sequence[str]) -> Positions:
        """The ids of each text's highest-weighted words. Ids are in falling order of weight."""
        rows = []
        for text in texts:
            known = sorted(set(filter(None, map(self._ids.get, _words(text.lower())))))[:_QUERY_WORDS]
            rows.append([*known, *repeat(_NO_WORD, _QUERY_WORDS - len(known))])
        return np.array(rows)

    def _shared_words(self, words: Positions, candidates: Positions) -> NDArray[np.float32]:
        """For each query, candidate and query word: 1 where the candidate has that word."""
        # Queries are the last axis, so that numpy compares long contiguous rows.
        theirs = np.ascontiguousarray(self._example_words.take(candidates.T, 0).transpose(2, 0, 1))
        ours = np.ascontiguousarray(words.T, dtype=np.int32)
        return np.array([(theirs == word).any(axis=0) for word in ours]).T.astype(np.float32, order="C")


def _write_words(pool: Sequence[Record], folder: Path) -> list[str]:
    """Save each word's weight and examples, and each example's length and words. Returns the texts."""
    first_ids: dict[str, int] = {}
    texts, word_column, example_column, inside_column = [], array("i"), array("i"), array("b")
    for position, example in enumerate(pool):
        texts.append(example.text)
        inside = set(_words(" ".join(mention.text for mention in example.mentions()).lower()))
        present = dict.fromkeys(_words(example.text.lower()))
        word_column.extend(first_ids.setdefault(word, len(first_ids)) for word in present)
        inside_column.extend(word in inside for word in present)
        example_column.extend(repeat(position, len(present)))
    words, examples, is_inside = np.array(word_column), np.array(example_column), np.array(inside_column)

    frequency = np.bincount(words)
    weights = np.log(1 + len(texts) / frequency) * (_BASE_WEIGHT + np.bincount(words, is_inside) / frequency)
    by_weight = np.argsort(-weights, kind="stable")
    words = (np.argsort(by_weight) + 1)[words]
    spellings = list(first_ids)
    (folder / "words.json").write_bytes(orjson.dumps([spellings[word] for word in by_weight]))
    np.save(folder / "weights.npy", np.concatenate([[0], weights[by_weight]]).astype(np.float32))

    lengths = np.array([len(text) for text in texts], dtype=np.float32)
    np.save(folder / "lengths.npy", lengths / lengths.mean())
    # A word's best examples have it inside a mention, and cost few tokens.
    order = np.lexsort((lengths[examples], -is_inside, words))
    postings = _table(words[order], examples[order], len(weights) + 1, _POSTINGS_PER_WORD)
    np.save(folder / "postings.npy", postings)
    order = np.lexsort((words, examples))
    np.save(folder / "example-words.npy", _table(examples[order], words[order], len(texts), _EXAMPLE_WORDS))
    return texts


def _table(rows: Positions, values: Positions, height: int, width: int) -> NDArray[np.int32]:
    """The first few values of each row, padded with -1. `rows` is sorted."""
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = columns < width
    table = np.full((height, width), -1, dtype=np.int32)
    table[rows[kept], columns[kept]] = values[kept]
    return table
