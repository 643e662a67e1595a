"""The student of a running job: when it is trained again, on what, and how it reads a piece."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from code4uie.answer.annotator import Annotator
from code4uie.answer.training import train_apart
from code4uie.errors import Code4UIEError
from code4uie.records import Record
from code4uie.schema.model import Schema
from code4uie.split import cut, join, spans_of
from code4uie.student import Earlier, Student
from code4uie.task import Task

log = logging.getLogger("code4uie")

MOST_LEARNT = 20_000
"""The most answers, and the most examples, that one training reads."""
_WARM_UP, _LEAST_WARM_UP = 1_500, 300
_GROWTH = 1.6
_PASSES_EACH, _MOST_PASSES = 4, 20_000
"""The sentences that a training reads: so many for each that is new to the student, and at most."""
_FEW_OF_A_TYPE = 10
_GOOD_ENOUGH = 0.1
"""A student that leaves the LLM less than this share has too little to gain from more training."""


@dataclass(frozen=True, kw_only=True)
class Course:
    """What all the students of an extractor's jobs have in common."""

    schema: Schema
    task: Task
    examples: Sequence[Record]
    first: Student | None
    """One to start with, from an earlier job or from `train`."""
    host: Callable[[Student], Annotator]

    @property
    def warm_up(self) -> int:
        """The sentences that the LLM answers before any student does."""
        return _LEAST_WARM_UP if self.first else max(_LEAST_WARM_UP, _WARM_UP - len(self.examples))


@dataclass
class Schedule:
    """It counts sentences given to the LLM, not seconds, so the share saved is the same at any speed."""

    next_training: int
    asked: int = 0
    version: int = 0
    learnt: int = 0
    """What `asked` was when the student last trained."""
    last_due: tuple[int, int] = (0, 0)
    """What `asked` was when a training was last due, and all the sentences that were answered by then."""


class Pupil:
    """One version of the student."""

    def __init__(self, student: Student, version: int, course: Course) -> None:
        self.student, self.source = student, f"student {version}"
        self.annotator = course.host(student)

    async def annotate(self, piece: Record) -> tuple[Record, float]:
        """A passage is read a sentence at a time, as it was learnt."""
        spans = spans_of(piece, "sentence")
        found = await asyncio.gather(*map(self.annotator.annotate, cut(piece, spans)))
        parts = [(start, result) for (start, _), (result, _) in zip(spans, found, strict=True)]
        return join(piece, parts, self.student.task.kinds), sum(risk for _, risk in found)

    def knows(self, result: Record) -> bool:
        """Whether it has seen enough of each type in the result for its confidence to mean much."""
        schema, seen = self.student.schema, self.student.report.mentions
        classes = (schema.find(kind, item.type) for kind in result.labelled for item in getattr(result, kind))
        return all(cls and seen.get(cls.name, 0) >= _FEW_OF_A_TYPE for cls in classes)


class Tutor:
    def __init__(self, course: Course, schedule: Schedule, folder: Path) -> None:
        self._course, self.schedule, self._folder = course, schedule, folder
        latest = self._folder_of(schedule.version)
        student = Student(latest) if latest.exists() else course.first
        if schedule.version and not latest.exists():  # The user has moved it away, to keep it.
            schedule.next_training = schedule.asked
        self.pupil = Pupil(student, schedule.version, course) if student else None
        self.share_trained: float | None = None

    @property
    def is_due(self) -> bool:
        return self.schedule.asked >= self.schedule.next_training

    @property
    def is_overdue(self) -> bool:
        """Calls go on while the next student trains, until they would be wasted on what it could answer."""
        return self.schedule.asked >= self.schedule.next_training * (1.1 if self.pupil else 1)

    def excuse_if_good(self, answered: int) -> None:
        """Put off a training that is due, if few of the sentences since the last one needed the LLM."""
        schedule = self.schedule
        asked, before = schedule.last_due
        if schedule.version and self.pupil and schedule.asked - asked < _GOOD_ENOUGH * (answered - before):
            schedule.next_training = round(_GROWTH * schedule.asked)
            schedule.last_due = schedule.asked, answered

    async def train(self, answers: Sequence[Record], answered: int) -> None:
        """If it fails, the job goes on as it was, and tries again with more answers."""
        course, schedule = self._course, self.schedule
        drawn = Random(0).sample(range(len(course.examples)), min(len(course.examples), MOST_LEARNT))
        sentences = [course.examples[at] for at in sorted(drawn)]
        sentences += [part for answer in answers for part in cut(answer, spans_of(answer, "sentence"))]
        folder, asked = self._folder_of(schedule.version + 1), schedule.asked
        new = asked - schedule.learnt if self.pupil else len(sentences)
        log.info("Training a student on %s sentences", f"{len(sentences):,}")
        try:
            await train_apart(
                sentences,
                # A student from elsewhere may have the same classes in another order.
                self.pupil.student.schema if self.pupil else course.schema,
                course.task,
                folder,
                earlier=Earlier(self.pupil.student.folder, new) if self.pupil else None,
                passes=min(_PASSES_EACH * new, _MOST_PASSES),
                on_progress=lambda share: setattr(self, "share_trained", share),
            )
        except Code4UIEError as error:
            log.warning("No new student was trained, so the LLM goes on answering: %s", error)
        else:
            schedule.version, schedule.learnt = schedule.version + 1, asked
            schedule.last_due = asked, answered
            self.pupil = Pupil(Student(folder), schedule.version, course)
            # The one before may still be reading a batch, or be what a crash resumes with.
            shutil.rmtree(self._folder_of(schedule.version - 2), ignore_errors=True)
        finally:
            self.share_trained = None
        schedule.next_training = round(_GROWTH * schedule.asked + (_GROWTH - 1) * len(drawn))

    def _folder_of(self, version: int) -> Path:
        return self._folder / f"student-{version}"
