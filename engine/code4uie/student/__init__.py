"""A student: a small encoder, fine-tuned on examples, that gives items with their offsets and confidences."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from code4uie.errors import InputError, needs_extra
from code4uie.records import Record
from code4uie.schema.model import Schema
from code4uie.student.folders import Earlier
from code4uie.student.labels import Labels
from code4uie.student.limits import warn_of_reach, warn_of_training
from code4uie.student.manifest import Report, Settings
from code4uie.student.progress import Progress
from code4uie.student.student import Student
from code4uie.task import Task

__all__ = ["Earlier", "Progress", "Report", "Settings", "Student", "out_of_reach", "train"]

DEFAULT_MINUTES = 10


def out_of_reach(schema: Schema, task: Task) -> list[str]:
    """The classes, and the fields as `Class.field`, that only an LLM can give."""
    return Labels(schema, task).out_of_reach


def train(
    examples: Sequence[Record],
    schema: Schema,
    task: Task,
    folder: Path,
    *,
    base: str | None = None,
    minutes: float | None = None,
    seed: int = 0,
    passes: int | None = None,
    earlier: Earlier | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    clock: Callable[[], float] = time.monotonic,
    started: float | None = None,
) -> Report:
    """Train a student into `folder`, within `minutes` by `clock`. A small pool needs less, and ends sooner.

    The minutes count from `started`, an earlier reading of the clock, if it is given.
    `passes` is the most examples to read, repeats included. An `earlier` student takes the place of `base`.
    The same call again goes on from where a killed one stopped, and returns at once if that one finished.
    """
    start = clock() if started is None else started
    minutes = DEFAULT_MINUTES if minutes is None else minutes
    if not 0 < minutes < math.inf:
        raise InputError(f"minutes must be more than 0, not {minutes}")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    labels = Labels(schema, task)
    if labels.out_of_reach and not any(cls.kind in task.kinds for cls in labels.classes):
        names = ", ".join(labels.out_of_reach)
        raise InputError(f"a student cannot give events that have no trigger ({names}). Use an LLM")
    warn_of_reach(labels)
    with needs_extra("local", "a student"):
        from code4uie.student import training
    report = training.train(
        examples,
        labels,
        Path(folder).resolve(),
        base,
        minutes,
        seed,
        passes,
        earlier,
        lambda: clock() - start,
        on_progress or (lambda _: None),
    )
    warn_of_training(labels, report)
    return report
