"""Training a student, from Python."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from code4uie import student
from code4uie.answer.training import open_training_set
from code4uie.options import TaskName, check_choice
from code4uie.retrieve.index import Examples
from code4uie.schema import SchemaSource


def train(
    examples: Examples,
    output: str | os.PathLike[str],
    *,
    schema: SchemaSource | None = None,
    task: TaskName | None = None,
    base: str | None = None,
    minutes: float | None = None,
    seed: int = 0,
    on_progress: Callable[[student.Progress], None] | None = None,
) -> student.Report:
    """Train a student on labelled examples or a job's results, for use as `model="student:OUTPUT"`.

    The same call again goes on from where a killed one stopped, and returns at once if that one finished.
    """
    check_choice("task", task or "ner", TaskName)
    started = time.monotonic()
    found = open_training_set(examples, schema, task)
    found.check()
    return student.train(
        found.pool,
        found.schema,
        found.task,
        Path(output),
        base=base,
        minutes=minutes,
        seed=seed,
        on_progress=on_progress,
        started=started,
    )
