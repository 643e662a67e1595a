"""Nearest neighbours by Euclidean distance, through HNSW: a graph that finds them without a full scan."""

from contextlib import suppress
from pathlib import Path

import hnswlib
import numpy as np
from numpy.typing import NDArray

from code4uie.errors import InputError

Vectors = NDArray[np.float32]
Positions = NDArray[np.int64]

_LINKS_PER_NODE = 16
_EF_CONSTRUCTION = 100
_EF_SEARCH = 40
_EXACT_UP_TO = 500  # A small pool is quicker to scan, and a graph may fail to reach all of it.


class Graph:
    def __init__(self, folder: Path) -> None:
        self.vectors: Vectors = np.asarray(np.load(folder / "vectors.npy", mmap_mode="r"))
        self._index = hnswlib.Index(space="l2", dim=self.vectors.shape[1])
        self._index.load_index(str(folder / "graph.hnsw"))
        self._index.set_ef(_EF_SEARCH)

    @staticmethod
    def write(vectors: Vectors, folder: Path) -> None:
        index = hnswlib.Index(space="l2", dim=vectors.shape[1])
        index.init_index(len(vectors), M=_LINKS_PER_NODE, ef_construction=_EF_CONSTRUCTION)
        # One thread gives the same graph each time, so a resumed job rebuilds the prompts that it paid for.
        index.add_items(vectors, num_threads=1)
        index.save_index(str(folder / "graph.hnsw"))
        np.save(folder / "vectors.npy", vectors)

    def nearest(self, queries: Vectors, count: int) -> Positions:
        if (given := queries.shape[1]) != (expected := self.vectors.shape[1]):
            raise InputError(f"the input's vectors have {given} numbers, the examples' {expected}")
        if len(self.vectors) > _EXACT_UP_TO:
            with suppress(RuntimeError):  # Many equal vectors can leave fewer than `count` within reach.
                return np.asarray(self._index.knn_query(queries, count, num_threads=1)[0], dtype=np.int64)
        return self.exact(queries, count)

    def exact(self, queries: Vectors, count: int) -> Positions:
        distances = (np.square(self.vectors - query).sum(axis=1) for query in queries)
        return np.stack([np.argsort(row, kind="stable")[:count] for row in distances])
