"""What a student learns from, and training one in a process of its own."""

import asyncio
import logging
import os
import pickle
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

from filelock import FileLock

from code4uie.answer.examples import check_examples
from code4uie.errors import Code4UIEError, InputError, JobStopped
from code4uie.options import TaskName
from code4uie.records import Record
from code4uie.retrieve.index import Examples, open_pool
from code4uie.retrieve.pool import Pool
from code4uie.schema import SchemaSource, load_schema
from code4uie.schema.labels import infer_schema
from code4uie.schema.model import Schema
from code4uie.split import cut, spans_of
from code4uie.student import Progress, train
from code4uie.task import Task, task_for

log = logging.getLogger("code4uie")

_PARTIAL_ANSWERS = ("unreadable", "cut-off", "declined")


@dataclass(frozen=True)
class TrainingSet:
    pool: Pool
    schema: Schema
    task: Task

    def check(self) -> None:
        """Says what in the examples does not fit the schema."""
        check_examples(self.pool, self.schema, self.task)


def open_training_set(examples: Examples, schema: SchemaSource | None, task: TaskName | None) -> TrainingSet:
    declared = None if schema is None else load_schema(schema)
    pool = open_pool(examples, for_training=fit_to_learn_from)
    declared = declared or infer_schema(pool.uses)
    return TrainingSet(pool, declared, task_for(task, declared))


def fit_to_learn_from(records: Iterable[Record]) -> Iterator[Record]:
    """A job's results may hold a student's own answers, and sentences whose reply was lost."""
    left_out: Counter[str] = Counter()
    by_student = "documents that a student answered"
    for record in records:
        gaps = [problem for problem in record.problems if problem.kind in _PARTIAL_ANSWERS]
        items = (*(record.entities or ()), *(record.relations or ()), *(record.events or ()))
        arguments = (argument for event in record.events or () for argument in event.arguments)
        if any(item.source == "student" for item in (*items, *arguments)):
            left_out[by_student] += 1
        elif left_out[by_student] and not (items or gaps):  # Only an item says who gave it.
            left_out["empty documents among a student's"] += 1
        elif gaps:
            spans = spans_of(record, "sentence")
            for (start, end), sentence in zip(spans, cut(record, spans), strict=True):
                if any(gap.start < end and start < gap.end for gap in gaps):
                    left_out["sentences with no whole answer"] += 1
                else:
                    yield sentence
        else:
            yield record
    for what, count in left_out.items():
        log.warning("A student does not learn from %s: %s are left out", what, f"{count:,}")


async def train_apart(
    examples: Sequence[Record],
    schema: Schema,
    task: Task,
    folder: Path,
    *,
    on_progress: Callable[[float], object],
    **options: Any,
) -> None:
    """Calls go on meanwhile, and cancelling is prompt.

    `on_progress` gets the share that is done, and the `options` go to `train`.
    """
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the job to handle.
    )
    assert child.stdin and child.stdout
    refusal = None
    try:
        source = examples.folder if isinstance(examples, Pool) else examples
        child.stdin.write(pickle.dumps((source, schema, task, folder, options)))
        async for line in child.stdout:
            match line.decode().rstrip().partition(" "):
                case "done", _, share:
                    on_progress(float(share))
                case "refused", _, why:
                    refusal = InputError(why)
        if await child.wait():
            raise refusal or JobStopped(f"training the student ended with status {child.returncode}")
    finally:
        child.stdin.close()


def _train_for_parent() -> None:
    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    def report(progress: Progress) -> None:
        print("done", progress.done, flush=True)

    source, schema, task, folder, options = pickle.load(sys.stdin.buffer)
    Thread(target=end_with_parent, daemon=True).start()
    examples = Pool(source) if isinstance(source, Path) else source
    try:
        with FileLock(f"{folder}.lock"):  # Another job may be training the same student.
            train(examples, schema, task, folder, on_progress=report, **options)
    except Code4UIEError as error:
        print("refused", *str(error).split())
        sys.exit(2)


if __name__ == "__main__":
    _train_for_parent()
