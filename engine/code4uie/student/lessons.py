"""The examples in the order of training, a lesson of a few hundred at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from code4uie.records import Record
from code4uie.split import join
from code4uie.student.labels import Labels
from code4uie.student.manifest import Settings
from code4uie.student.survey import Survey, is_empty

LESSON_SIZE = 256
_EMPTY_FOR_EACH_OTHER = 0.6
_JOINED_SHARE = 0.15
_BYTES_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Lesson:
    examples: list[Record]
    passes: int
    """How many of the pool's examples went into it."""
    seed: int


def lesson_for(
    number: int, pool: Sequence[Record], survey: Survey, labels: Labels, settings: Settings
) -> Lesson:
    """It depends only on the seed and its number, so that a resumed run is the same run."""
    lessons = -(-len(survey.positions) // LESSON_SIZE)
    epoch, part = divmod(number, lessons)
    positions = np.random.default_rng([settings.seed, epoch]).permutation(survey.positions)[part::lessons]
    random = np.random.default_rng([settings.seed, epoch, part + 1])
    # Empty sentences teach little, so most are skipped where they abound. Calibration makes up for it.
    kept = max(0.1, _EMPTY_FOR_EACH_OTHER * (1 - survey.empty_share) / max(survey.empty_share, 1e-9))
    usable = map(labels.conformed, filter(labels.teaches, map(pool.__getitem__, positions.tolist())))
    examples = [example for example in usable if not is_empty(example) or random.random() < kept]
    joined = int(_JOINED_SHARE * len(examples))
    passages = _passages(examples[:joined], _BYTES_A_TOKEN * settings.window)
    return Lesson([*passages, *examples[joined:]], len(examples), int(random.integers(2**32)))


def _passages(examples: list[Record], most_bytes: int) -> Iterator[Record]:
    """Examples run together, without which a student would be lost in text of several sentences."""
    while examples:
        passage = examples.pop()
        while examples and examples[-1].labelled == passage.labelled:
            text = f"{passage.text} {examples[-1].text}"
            if len(text.encode()) > most_bytes:
                break
            parts = [(0, passage), (len(passage.text) + 1, examples.pop())]
            passage = join(Record("", text), parts, passage.labelled)
        yield passage
