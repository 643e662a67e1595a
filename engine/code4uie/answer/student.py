"""A student as an answerer: one that the user trained, or one that is trained on first use."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from pathlib import Path

from code4uie.answer.annotator import Annotator
from code4uie.answer.base import Activity, Answer, Answerer, Estimate, Session
from code4uie.answer.splitter import Splitter
from code4uie.answer.training import TrainingSet, train_apart
from code4uie.call.backends.local import LocalBackend
from code4uie.call.limits.budget import Budget
from code4uie.errors import InputError
from code4uie.options import Split
from code4uie.records import Json, Problem, Record
from code4uie.retrieve.folders import cache_folder
from code4uie.schema.model import Schema, fingerprint
from code4uie.store.state import JobState
from code4uie.student import DEFAULT_MINUTES, Student
from code4uie.student.manifest import NAME, VERSION, read_manifest
from code4uie.task import Task

log = logging.getLogger("code4uie")

PREFIX = "student"
_CHARS_A_SECOND = 40_000
"""For a forecast: the default encoder on two cores."""


class StudentAnswerer(Answerer):
    endpoint = PREFIX

    def __init__(
        self,
        folder: Path,
        identity: Json,
        schema: Schema,
        task: Task,
        split: Split | None,
        host: Callable[[Student], Annotator],
    ) -> None:
        """`identity` tells this student from others in a job's settings, and `host` puts it to work."""
        self.schema, self.task, self.budget = schema, task, Budget(None)
        self.splitter = Splitter(split or "sentence", task.events_given)
        self._folder, self._identity, self._host = folder, identity, host
        self._annotator: Annotator | None = None

    def settings(self) -> Json:
        return {"model": PREFIX, "task": astuple(self.task), "split": self.splitter.split} | self._identity

    def check(self, *, batch_api: bool) -> None:
        if batch_api:
            raise InputError("the Batch API needs an openai or anthropic model")

    def session(
        self, state: JobState | None, *, batch_api: bool = False, cancel_batches: bool = False
    ) -> Session:
        return _StudentSession(self, is_interactive=not state)

    async def load(self) -> None:
        await (await self.annotator()).annotate_all([Record("", "Loading.", events=())])

    async def annotator(self) -> Annotator:
        self._annotator = self._annotator or self._host(Student(self._folder))
        return self._annotator

    def seconds_to_train(self) -> float:
        return 0

    def close(self) -> None:
        self._annotator = None


class DefaultStudent(StudentAnswerer):
    """It is trained on the examples when it is first needed, and cached."""

    def __init__(
        self,
        examples: TrainingSet,
        split: Split | None,
        host: Callable[[Student], Annotator],
        embedded_llm: Callable[[str], Answerer],
    ) -> None:
        # Not its weights: they vary with the machine's speed, and a job must go on if the cache is lost.
        identity = {
            "schema": fingerprint(examples.schema.classes),
            "examples": examples.pool.fingerprint[:12],
        }
        folder = cache_folder([PREFIX, VERSION, identity, examples.task])
        super().__init__(folder, identity | {"student": None}, examples.schema, examples.task, split, host)
        self._examples, self._embedded_llm = examples, embedded_llm
        self._llms: dict[str, Answerer] = {}
        self._training: asyncio.Task[None] | None = None

    def resuming(self, settings: Json) -> Answerer:
        if settings["model"].partition(":")[0] != LocalBackend.prefix:
            return self
        log.info("This job goes on with its own model, %s", settings["model"])
        if (name := settings["model"]) not in self._llms:
            self._llms[name] = self._embedded_llm(name)
        return self._llms[name].resuming(settings)

    def close(self) -> None:
        super().close()
        for llm in self._llms.values():
            llm.close()

    async def annotator(self) -> Annotator:
        if not self._annotator:
            if not self._training or self._training.done():
                self._training = asyncio.create_task(self._train())
            await asyncio.shield(self._training)  # Other requests may be waiting for it too.
        return await super().annotator()

    def seconds_to_train(self) -> float:
        return 0 if (self._folder / NAME).exists() else 60 * DEFAULT_MINUTES

    async def _train(self) -> None:
        about = f"a student of the {len(self._examples.pool):,} example sentences"
        if self.seconds_to_train():
            self._examples.check()
            log.info("Training %s, once, for at most %d minutes", about, DEFAULT_MINUTES)
            await train_apart(
                self._examples.pool, self.schema, self.task, self._folder, on_progress=_Tenths()
            )
        report = read_manifest(self._folder).report
        if report.finds_nothing:
            shutil.rmtree(self._folder)  # A busy machine may be the cause, so the next run tries again.
            raise InputError(f"{about} finds nothing. Give more examples, or name an LLM with --model")
        held_out = (
            ", ".join(f"{name} {score.f1:.1f}" for name, score in report.measures.items()) or "not known"
        )
        log.info("Answering with %s (held-out F1: %s), cached in %s", about, held_out, self._folder)
        log.info("--model names an LLM in its place, such as the embedded one: --model local")


class _Tenths:
    """Logs each tenth of a training."""

    logged = 0

    def __call__(self, share: float) -> None:
        if (tenths := int(10 * share)) > self.logged:
            self.logged = tenths
            log.info("Training: %d%%", 10 * tenths)


class _StudentSession(Session):
    def __init__(self, answerer: StudentAnswerer, *, is_interactive: bool) -> None:
        self._answerer, self._is_interactive = answerer, is_interactive
        self._width = 1

    @property
    def width(self) -> int:
        return self._width

    async def answer(self, piece: Record, prepared: None) -> Answer:
        annotator = await self._answerer.annotator()
        self._width = annotator.width
        result, _ = await annotator.annotate(piece, urgent=self._is_interactive)
        unknown = [
            event for event in piece.events or () if not self._answerer.schema.find("events", event.type)
        ]
        problems = tuple(Problem("unknown-class", event.type, 0, len(piece.text)) for event in unknown)
        return Answer(replace(result, problems=problems) if problems else result, PREFIX)

    def estimate(self, pieces: Sequence[Record], prepared: Sequence[None], scale: float) -> Estimate:
        seconds = scale * sum(len(piece.text) for piece in pieces) / _CHARS_A_SECOND
        training = self._answerer.seconds_to_train()
        basis = "for a student on two cores" + (", with training it for the longest" if training else "")
        return Estimate(seconds=seconds + training, time_basis=basis)

    def checkpoint(self) -> Activity:
        return Activity(concurrency=self._width)
