"""For each piece of a job, the choice between the student and the LLM."""

import asyncio
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from code4uie.answer.base import Activity, Answer, Deferred, Estimate, Session, WarmUp
from code4uie.answer.llm import LlmSession
from code4uie.answer.router.audit import Audit, Counts, Draw, Guess
from code4uie.answer.router.tutor import MOST_LEARNT, Course, Schedule, Tutor
from code4uie.records import KINDS, Problem, Record
from code4uie.score import measures_of
from code4uie.score.evaluation import overall_score
from code4uie.score.labels import labels_of
from code4uie.split import sentences
from code4uie.store.documents import Version
from code4uie.store.routes import Route, Routes
from code4uie.store.state import JobState

log = logging.getLogger("code4uie")

_ASKED_TWICE = 50
_POOR_SAVING = 0.3


@dataclass
class _Repeats:
    """Pieces that were asked twice, to see how far the LLM agrees with itself."""

    asked: int = 0
    pieces: int = 0
    labels: int = 0
    errors: int = 0


class RouterSession(Session):
    def __init__(
        self, llm: LlmSession, course: Course, promised: float, state: JobState, *, batch_api: bool
    ) -> None:
        self._llm, self._course, self._promised, self._batch_api = llm, course, promised, batch_api
        self._state, self._routes = state, Routes(state.db)
        saved = state.db.fact("router") or {}
        first_training = course.warm_up * (4 if course.first else 1)
        schedule = Schedule(**saved.get("schedule", {"next_training": first_training}))
        self._scratch = None if state.folder else TemporaryDirectory(ignore_cleanup_errors=True)
        self._tutor = Tutor(
            course, schedule, Path(self._scratch.name if self._scratch else str(state.folder))
        )
        self._audit = Audit(promised, Counts(**saved.get("counts", {})))
        self._repeats = _Repeats(**saved.get("repeats", {}))
        self._repeats.asked = self._repeats.pieces
        self._warmed_up_on = saved.get("warmed up on", 0)
        self._cost_before = saved.get("cost before", state.ledger.cost)
        """Of the runs with no student."""
        self._training: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._unanswered = 0
        """Sentences that are with the LLM, or wait for the next round of batches."""
        self._unaudited = 0.0
        """The student's sentences for which those stand in the audit."""
        self._has_deferred = self._is_warming_up = self._is_stopping = False

    @property
    def width(self) -> int:
        return self._llm.width + (self._tutor.pupil.annotator.width if self._tutor.pupil else 0)

    async def begin(self, warm_up: WarmUp) -> None:
        await self._llm.begin(warm_up)
        # A pilot is too small to count as the warm-up.
        if (left := self._course.warm_up - self._warmed_up_on) > self._course.warm_up / 2:
            self._is_warming_up = True
            await warm_up(left)
            self._is_warming_up, self._warmed_up_on = False, self._tutor.schedule.asked

    async def answer(self, piece: Record, prepared: Any) -> Answer:
        key, size = Version.of(piece).content, len(sentences(piece.text)) or 1
        if not (route := self._routes.get(key)):
            choice = await self._choose(piece, size)
            if isinstance(choice, Answer):
                return choice
            self._routes.add(key, route := choice)
            self._tutor.schedule.asked += size
            self._save()
        result = await self._ask(piece, prepared, size, route)
        if not (route.is_counted or result.unanswered(self._course.task.events_given)):
            result = self._learn(key, replace(result, text=piece.text), size, route)
            await self._check_teacher(piece, prepared, result)
        return Answer(_from_llm(result), "llm")

    def estimate(self, pieces: Sequence[Record], prepared: Sequence[Any], scale: float) -> Estimate:
        return self._llm.estimate(pieces, prepared, scale)

    def checkpoint(self) -> Activity:
        self._save()
        activity, counts = self._llm.checkpoint(), self._audit.counts
        by_llm = counts.sentences - counts.by_student
        return replace(
            activity,
            student_share=counts.by_student / (counts.sentences or 1),
            agreement=(agreement := self._audit.agreement()) and (*agreement,),
            saved=(self._state.ledger.cost - self._cost_before) * counts.by_student / (by_llm or 1),
            student=str(pupil.student.folder) if (pupil := self._tutor.pupil) and not self._scratch else None,
            reason=activity.reason or self._phase(),
        )

    async def needs_another_pass(self) -> bool:
        has_deferred, self._has_deferred = self._has_deferred, False
        self._unanswered, self._unaudited = 0, 0
        if await self._llm.needs_another_pass() or has_deferred:
            return True
        await self._end_training()
        return False

    async def stop(self, grace: float) -> None:
        self._is_stopping = True
        await self._end_training()
        await self._llm.stop(grace)

    def _phase(self) -> str | None:
        if (trained := self._tutor.share_trained) is not None:
            return f"training a student ({trained:.0%})"
        if self._is_warming_up:
            return f"warming up ({self._audit.counts.sentences:,} of {self._course.warm_up:,} sentences)"
        return None

    async def _choose(self, piece: Record, size: int) -> Answer | Route:
        """The student's answer, or else how the piece goes to the LLM."""
        while True:
            await self._wait_for_turn()
            if not (pupil := self._tutor.pupil) or self._tutor.schedule.asked < self._course.warm_up:
                return Route()
            result, risk = await pupil.annotate(piece)
            self._audit.see(guess := Guess(risk, size, self._compared(result, result)[0]))
            await asyncio.sleep(0)  # So that the threshold knows of the whole batch.
            await self._wait_for_turn()
            if pupil is self._tutor.pupil:
                break
        if not (self._audit.trusts(guess) and pupil.knows(result)):
            return Route()
        draw = self._audit.draw(guess)
        return Route(draw, result) if draw else Answer(result, pupil.source)

    async def _wait_for_turn(self) -> None:
        """Holds a piece while the next student is overdue, or the audit is far behind."""
        while True:
            if self._training and self._training.done():
                ended, self._training = self._training, None
                ended.result()
            if self._can_train:
                self._tutor.excuse_if_good(self._audit.counts.sentences)
            if self._can_train:
                self._training = asyncio.create_task(self._train())
            # A round of batches may take a day, so there the student runs further ahead.
            lead = max(100, self._audit.counts.sentences / (1 if self._batch_api else 10))
            if not (self._tutor.is_overdue or self._unaudited > lead):
                return
            if self._batch_api and not self._training:
                self._has_deferred = True
                raise Deferred
            await self._changed.wait()

    @property
    def _can_train(self) -> bool:
        if self._training or self._is_stopping:
            return False
        # Nearly all the answers are enough, so that one slow call holds nothing up.
        return self._tutor.is_due and self._unanswered <= self._tutor.schedule.asked / 10

    async def _train(self) -> None:
        try:
            await self._tutor.train(self._routes.latest_answers(MOST_LEARNT), self._audit.counts.sentences)
            self._audit.forget_guesses()
            self._save()
        finally:
            self._wake()

    async def _end_training(self) -> None:
        if training := self._training:
            training.cancel()
            await asyncio.wait([training])
            self._training = None

    async def _ask(self, piece: Record, prepared: Any, size: int, route: Route) -> Record:
        weight = size / Draw(*route.audit).chance if route.audit and not route.is_counted else 0
        self._unanswered += size
        self._unaudited += weight
        try:
            return (await self._llm.answer(piece, prepared)).result
        except Deferred:
            size, weight = 0, 0  # They stay counted until the round ends.
            raise
        finally:
            self._unanswered -= size
            self._unaudited -= weight
            if weight or self._can_train:
                self._wake()

    def _learn(self, key: bytes, result: Record, size: int, route: Route) -> Record:
        """Count the LLM's answer, and keep it for training. An audited one notes where the student erred."""
        labels, errors = self._compared(route.guess or result, result)
        is_partial = any(problem.kind in ("unreadable", "cut-off") for problem in result.problems)
        lesson = Record("", result.text) if is_partial else replace(result, id="", meta={}, problems=())
        if self._routes.set_answer(key, lesson):
            self._audit.count(size, labels)
            if route.audit:
                self._audit.correct(Draw(*route.audit), errors)
            self._save()
        if not errors:
            return result
        detail = f"the student was sure, and differs in {errors} of the labels"
        return replace(
            result, problems=(*result.problems, Problem("student-disagrees", detail, 0, len(result.text)))
        )

    async def _check_teacher(self, piece: Record, prepared: Any, first: Record) -> None:
        """When little is saved, find out if that is because the LLM's own answers vary."""
        repeats, counts, warm_up = self._repeats, self._audit.counts, self._course.warm_up
        routed = counts.sentences - warm_up
        saves_little = routed > 1_000 and counts.by_student < (1 - _POOR_SAVING) * routed
        if self._batch_api or repeats.asked >= _ASKED_TWICE or not (saves_little and self._tutor.pupil):
            return
        repeats.asked += 1
        if not (second := await self._llm.second_opinion(piece, prepared)):
            repeats.asked -= 1
            return
        repeats.pieces += 1
        repeats.labels += self._compared(first, first)[0] + self._compared(second, second)[0]
        repeats.errors += self._compared(first, second)[1]
        own = 100 * (1 - repeats.errors / (repeats.labels or 1))
        if repeats.pieces == _ASKED_TWICE and own < (100 + self._promised) / 2:
            log.warning(
                "Asked twice, the LLM agrees with itself at only %.0f F1, and no student can match the part "
                "that varies. --agreement %d would save more money",
                own,
                min(math.floor(own), math.ceil(self._promised) - 3),
            )

    def _compared(self, guess: Record, answer: Record) -> tuple[int, int]:
        """The number of the answer's labels, and of those that only one of the two has, as `evaluate` counts.

        A wrong value costs as much as a wrong type.
        """
        both = labels_of(guess, answer, (*measures_of(self._course.task), "attributes"))
        score, (ours, theirs) = overall_score(both), both.get("attributes", ({}, {}))
        wrong_values = {key[:2] for key in ours.keys() - theirs} & {key[:2] for key in theirs.keys() - ours}
        return score.gold, score.gold + score.predicted - 2 * score.correct + 2 * len(wrong_values)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _save(self) -> None:
        parts = {"schedule": self._tutor.schedule, "counts": self._audit.counts, "repeats": self._repeats}
        marks = {"warmed up on": self._warmed_up_on, "cost before": self._cost_before}
        self._state.db.set_fact("router", parts | marks)


def _from_llm(result: Record) -> Record:
    def marked(item: Any) -> Any:
        inner = {"arguments": tuple(map(marked, item.arguments))} if hasattr(item, "arguments") else {}
        return replace(item, source="llm", **inner)

    lists: dict[str, Any] = {
        kind: getattr(result, kind) and tuple(map(marked, getattr(result, kind))) for kind in KINDS
    }
    return replace(result, **lists)
