"""The paper's retrievers: the nearest sentence embeddings, of the text as it is or with entities masked."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from code4uie.errors import InputError, needs_extra
from code4uie.records import Record
from code4uie.retrieve.graph import Graph, Vectors

DEFAULT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
DEFAULT_ANONYMISER = "flair/ner-english-ontonotes-large"
COLUMN = "column:"

Encode = Callable[[Sequence[Record]], Vectors]


class Embedding:
    def __init__(self, folder: Path, encode: Encode) -> None:
        self.graph = Graph(folder)
        self.encode = encode

    @staticmethod
    def write(pool: Sequence[Record], encode: Encode, folder: Path) -> None:
        Graph.write(np.concatenate([encode(chunk) for chunk in batched(pool, 2048, strict=False)]), folder)

    def search(self, sentences: Sequence[Record], count: int) -> list[list[int]]:
        return list(self.graph.nearest(self.encode(sentences), count).tolist())


def encoder_for(name: str, anonymiser: str | None) -> Encode:
    """Loads the models now, so that a wrong name is known before any call."""
    if name.startswith(COLUMN):
        return lambda records: _from_column(records, name.removeprefix(COLUMN))
    # First, so that the extra named as missing is flair, which brings an encoder too.
    tagger = load_tagger(anonymiser) if anonymiser else None
    with needs_extra("local", "Retrieval by sentence embedding"):
        from code4uie.retrieve.transformer import load_encoder
    embed = load_encoder(name)

    def encode(records: Sequence[Record]) -> Vectors:
        texts = [record.text for record in records]
        return embed(anonymise(texts, tagger) if tagger else texts)

    return encode


def anonymise(texts: Sequence[str], tagger: Any) -> list[str]:
    """Replace each entity with `[TAG_n]`, where n tells apart the entities that have that tag."""
    from flair.data import Sentence

    sentences = {text: Sentence(text) for text in texts}
    tagger.predict(list(sentences.values()), mini_batch_size=32)
    masked = {}
    for text, sentence in sentences.items():
        names: dict[tuple[str, str], str] = {}
        seen, parts, at = Counter[str](), [], 0
        for span in sentence.get_spans(tagger.label_type):
            if (span.tag, span.text) not in names:
                names[span.tag, span.text] = f"[{span.tag}_{seen[span.tag]}]"
                seen[span.tag] += 1
            parts += [text[at : span.start_position], names[span.tag, span.text]]
            at = span.end_position
        masked[text] = "".join([*parts, text[at:]])
    return [masked[text] for text in texts]


def _from_column(records: Sequence[Record], column: str) -> Vectors:
    try:
        vectors = np.array([record.meta[column] for record in records], dtype=np.float32)
    except KeyError, ValueError, TypeError:
        vectors = np.empty(0, dtype=np.float32)
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        wanted = "a list of numbers, all of one length"
        raise InputError(f"each example and document needs {wanted}, in {column!r}")
    return vectors


@cache
def load_tagger(name: str) -> Any:
    with needs_extra("flair", "Anonymous retrieval"):
        import flair
        from flair.models import SequenceTagger
    flair.logger.disabled = True  # It logs to stdout, where results may be going.
    try:
        return SequenceTagger.load(name)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the anonymiser {name}: {str(error).splitlines()[0]}") from None
