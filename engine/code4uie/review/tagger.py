"""A tagger that learns from the results themselves, and judges each word by all the others.

It is a product of counts over the word, its shape and its neighbours. Taking a word's own label out of
those counts gives leave-one-out cross-validation, with no training.
"""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, in which each character is taken for a word."""
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
"""Accents and vowel signs, which \\w leaves out."""
_WORD = re.compile(rf"((?:[^\W{_UNSPACED}]++|[{_MARKS}])++|\S)")
_BETWEEN_TEXTS = "\n\0\n"
_SMOOTHING = 2
_WORDS_AT_ONCE = 300_000


class Words:
    """The words of many texts, laid end to end."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.text = _BETWEEN_TEXTS.join(texts) + _BETWEEN_TEXTS
        self.offsets = np.cumsum([0, *(len(text) + len(_BETWEEN_TEXTS) for text in texts)])
        parts = _WORD.split(self.text)
        edges = np.fromiter(map(len, parts), int).cumsum()
        self.starts, self.ends = edges[:-1:2], edges[1::2]
        self.documents = self.offsets.searchsorted(self.starts, "right") - 1
        words = parts[1::2]
        word, spellings = _numbered(words), dict.fromkeys(words)
        lower = _numbered(map(str.casefold, spellings))[word]
        ending = _numbered(each[-3:].casefold() for each in spellings)[word]
        self._shape = shape = _numbered(map(_shape, spellings))[word]
        before, after = np.roll(lower, 1), np.roll(lower, -1)
        self._features = [  # Each with the weight of its vote.
            (0.7, word),
            (0.3, lower),
            (0.3, _both(ending, shape)),
            (0.5, _both(_both(np.roll(shape, 1), shape), np.roll(shape, -1))),
            (0.4, _both(before, shape)),
            (0.4, _both(after, shape)),
            (0.3, _both(before, lower)),
            (0.3, _both(after, lower)),
        ]

    def judge(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each word, the chance that its label is wrong, and the likeliest label."""
        parts = [slice(at, at + _WORDS_AT_ONCE) for at in range(0, len(labels), _WORDS_AT_ONCE)]
        wrong, likeliest = zip(*(self._judge(labels[part], part) for part in parts), strict=True)
        return np.concatenate(wrong), np.concatenate(likeliest)

    def _judge(self, labels: np.ndarray, part: slice) -> tuple[np.ndarray, np.ndarray]:
        overall = ((np.bincount(labels) + 1e-3) / len(labels)).astype(np.float32)
        by_shape = _smoothed_counts(self._shape[part], labels, overall)
        by_shape /= by_shape.sum(axis=1, keepdims=True)
        votes = np.log(by_shape) * (1 - sum(weight for weight, _ in self._features))
        for weight, feature in self._features:
            votes += weight * np.log(_smoothed_counts(feature[part], labels, by_shape))
        odds = np.exp(votes - votes.max(axis=1, keepdims=True))
        return 1 - odds[np.arange(len(labels)), labels] / odds.sum(axis=1), odds.argmax(axis=1)


def _smoothed_counts(feature: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For each word, how often the other words with its value of the feature have each label."""
    table = np.zeros((feature.max() + 1, prior.shape[-1]), np.float32)
    np.add.at(table.ravel(), feature * prior.shape[-1] + labels, np.float32(1))
    counts: np.ndarray = table.take(feature, axis=0)
    counts[np.arange(len(labels)), labels] -= 1
    counts += _SMOOTHING * prior
    return counts


def _shape(word: str) -> str:
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word[:20])
    return re.sub(r"(.)\1+", r"\1\1", "".join(kinds))


def _numbered(values: Iterable[Hashable]) -> np.ndarray:
    """Equal values get equal numbers, in the order of their first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _both(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    pairs: np.ndarray = one * (other.max() + 1) + other
    return np.unique_inverse(pairs).inverse_indices
