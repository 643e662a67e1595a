"""A trained student. Torch and the weights are loaded only when it first annotates."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from code4uie.errors import InputError, needs_extra
from code4uie.records import Record
from code4uie.schema.model import Schema
from code4uie.student.labels import Labels
from code4uie.student.limits import warn_of_reach, warn_of_training
from code4uie.student.manifest import read_manifest
from code4uie.task import TASKS, Task

if TYPE_CHECKING:
    from code4uie.student.predict import Predictor

_PIECES_AT_ONCE = 4_096


class Student:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._manifest = manifest = read_manifest(self.folder)
        self.schema, self.task, self.report = manifest.schema, manifest.task, manifest.report
        self.fingerprint = manifest.fingerprint
        self._lock = Lock()
        labels = Labels(self.schema, self.task)
        warn_of_reach(labels)
        warn_of_training(labels, self.report)

    def check(self, schema: Schema, task: Task) -> None:
        """Refuse what the student was not trained for. Docstrings and the order of classes may differ."""
        if task != self.task:
            raise InputError(
                f"the student {self.folder} was trained for {_name(self.task)}, not for {_name(task)}. "
                "Ask for that task, or train another student"
            )
        known, asked = set(_outline(self.schema, task)), set(_outline(schema, task))
        differences = [
            f"{what} {', '.join(sorted(labels)):.300}"
            for what, labels in (("it never learnt", asked - known), ("the schema lacks", known - asked))
            if labels
        ]
        if differences:
            raise InputError(
                f"the student {self.folder} was trained for another schema: {', and '.join(differences)}. "
                "Leave out the schema to use the student's own, or train another student"
            )

    def annotate(self, pieces: Sequence[Record]) -> list[Record]:
        """A result for each piece. Many pieces at once are quicker, as they are batched by length."""
        return [result for result, _ in self.annotate_with_risk(pieces)]

    def annotate_with_risk(self, pieces: Sequence[Record]) -> list[tuple[Record, float]]:
        """Each result, with the number of its items that are expected to be wrong or missing."""
        with self._lock:
            return [
                self._predictor.result(piece, found, self._manifest.calibrations)
                for some in batched(pieces, _PIECES_AT_ONCE, strict=False)
                for piece, found in zip(some, self._predictor.guess(some), strict=True)
            ]

    @cached_property
    def _predictor(self) -> Predictor:
        with needs_extra("local", "a student"):
            from code4uie.student.weights import load
        if read_manifest(self.folder).fingerprint != self.fingerprint:
            raise InputError(f"the student {self.folder} was trained again after it was opened. Run again")
        return load(self.folder, self._manifest)


def _name(task: Task) -> str:
    return next((f"task {name}" for name, known in TASKS.items() if known == task), " and ".join(task.kinds))


def _outline(schema: Schema, task: Task) -> Iterator[str]:
    """All that a result can hold, in the spelling that it would have."""
    labels = Labels(schema, task)
    yield from labels.out_of_reach
    for cls in labels.classes:
        yield f"{cls.label} ({cls.kind})"
        for role in labels.roles(cls):
            types = (
                " | ".join(sorted(filler.label for filler in schema.fillers(role)))
                if role.types
                else "Entity"
            )
            yield f"{cls.label}.{role.label}: {types}"
        for attribute in cls.attributes:
            yield from (f"{cls.label}.{attribute.label}={value}" for value in attribute.choices)
