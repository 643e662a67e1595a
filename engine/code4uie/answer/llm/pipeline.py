"""One piece of text through prompt, call, parse and ground, whatever the task and wherever the model is."""

import asyncio
import re
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

from code4uie.answer.base import Deferred
from code4uie.answer.llm.plan import Plan
from code4uie.answer.llm.replies import ReplyCache
from code4uie.call.model import Reply
from code4uie.errors import PromptTooLong
from code4uie.ground import ground
from code4uie.parse import parse, parse_imports
from code4uie.prompt.form import Prompt
from code4uie.records import LOOPED, Argument, EventMention, Problem, Record, loose
from code4uie.split import Passage, cut, halves, join

_MORE_ROOM = 4
_SHORTEST_TO_SPLIT = 200
_LONGER_THAN_ITS_EXAMPLES = 3_000


class _Asked(NamedTuple):
    prompt: Prompt
    reply: Reply
    needs_room: bool
    """Whether the reply was cut off, and not because it was going round in circles."""

    def explained(self, problems: tuple[Problem, ...]) -> tuple[Problem, ...]:
        return tuple(
            replace(p, detail=LOOPED) if p.kind == "cut-off" and not self.needs_room else p for p in problems
        )


class _Attempt(NamedTuple):
    piece: Record
    result: Record
    fault: str | None = None
    """Why a passage got no whole answer."""
    prompt: Prompt | None = None


class Pipeline:
    def __init__(self, plan: Plan, replies: ReplyCache) -> None:
        self._plan, self._replies = plan, replies
        self.seconds = {"prompt": 0.0, "parse": 0.0, "ground": 0.0}

    async def run(self, piece: Record, picks: Sequence[int]) -> Record:
        """A prompt that is too long sheds examples or is split, and so is a text whose answer is."""
        if problem := self._plan.unknown_event(piece):
            return replace(piece, problems=(problem,))
        if isinstance(piece, Passage):
            return await self._mended(await self._attempt(piece, picks), picks)
        can_split = len(piece.text) >= _SHORTEST_TO_SPLIT
        try:
            result, last = await self._extract(piece, picks)
        except PromptTooLong:
            if picks and len(piece.text) < _LONGER_THAN_ITS_EXAMPLES:
                return await self.run(piece, picks[: len(picks) // 2])
            if not can_split:
                raise
            return await self._in_halves(piece, picks)
        if last.needs_room and can_split and not piece.events:
            return await self._in_halves(piece, picks)
        if (lost := result.unanswered(self._plan.task.events_given)) and lost.kind != "declined":
            self._replies.ask_again_next_run(last.prompt)
        return result

    async def _attempt(self, piece: Record, picks: Sequence[int]) -> _Attempt:
        if not isinstance(piece, Passage):
            return _Attempt(piece, await self.run(piece, picks))
        try:
            result, last = await self._extract(piece, picks, may_grow=False)
        except PromptTooLong:
            return _Attempt(piece, piece, "too-long")
        lost = result.unanswered(self._plan.task.events_given)
        return _Attempt(piece, result, "cut-off" if last.reply.cut_off else lost and lost.kind, last.prompt)

    async def _mended(self, attempt: _Attempt, picks: Sequence[int]) -> Record:
        """A passage that got no whole answer is asked for in halves, down to the sentence to blame."""
        passage = attempt.piece
        if not (attempt.fault and isinstance(passage, Passage)):
            return attempt.result
        # The context may be what was refused.
        parts = passage.parts(with_context=attempt.fault == "cut-off")
        attempts = await _each(self._attempt(part, picks) for _, part in parts)
        if all(each.fault == "unreadable" for each in attempts):  # No one sentence is to blame.
            for each in attempts:
                assert each.prompt
                self._replies.ask_again_next_run(each.prompt)
            results = [each.result for each in attempts]
        else:
            results = await _each(self._mended(each, picks) for each in attempts)
        placed = [(start, result) for (start, _), result in zip(parts, results, strict=True)]
        return join(passage, placed, self._plan.task.kinds)

    async def _extract(
        self, piece: Record, picks: Sequence[int], *, may_grow: bool = True
    ) -> tuple[Record, _Asked]:
        plan, text, stages = self._plan, piece.text, self._plan.stages_for(piece)
        started = perf_counter()
        prompt = plan.first_prompt(piece, picks)
        self.seconds["prompt"] += perf_counter() - started
        asked = await self._ask(prompt, text, urgent=False, may_grow=may_grow or stages == 2)
        problems: tuple[Problem, ...] = ()
        if stages == 2 and not asked.reply.declined:
            classes, problems = parse_imports(
                asked.reply.text, text, plan.schema, plan.task, cut_off=asked.reply.cut_off
            )
            problems = asked.explained(problems)
            if not classes:
                return ground(self._nothing(piece, problems)), asked
            prompt = plan.recipe.second_stage(piece, picks, classes)
            asked = await self._ask(prompt, text, urgent=True, may_grow=may_grow)
        reply = asked.reply
        if reply.declined:
            return self._nothing(piece, (Problem("declined", reply.text, 0, len(text)),)), asked
        # So replies that came together are parsed together, and stored ones do not hog the loop.
        await asyncio.sleep(0)
        started = perf_counter()
        found = parse(reply.text, text, plan.schema, plan.task, cut_off=reply.cut_off)
        if problems or reply.cut_off:
            found = replace(found, problems=problems + asked.explained(found.problems))
        if piece.events:
            found = replace(found, events=self._filled(piece.events, found))
        parsed = perf_counter()
        result = ground(found, piece)
        self.seconds["parse"] += parsed - started
        self.seconds["ground"] += perf_counter() - parsed
        return result, asked

    def _nothing(self, piece: Record, problems: tuple[Problem, ...]) -> Record:
        lists: dict[str, Any] = {kind: getattr(piece, kind) or () for kind in self._plan.task.kinds}
        return Record(piece.id, piece.text, problems=problems, **lists)

    async def _ask(self, prompt: Prompt, text: str, *, urgent: bool, may_grow: bool = True) -> _Asked:
        reply = await self._replies.ask(prompt, urgent=urgent)
        needs_room = reply.cut_off and not _is_looping(reply.text, text)
        if needs_room and may_grow:
            with suppress(PromptTooLong):
                roomier = replace(prompt, max_tokens=prompt.max_tokens * _MORE_ROOM)
                return await self._ask(roomier, text, urgent=True, may_grow=False)
        return _Asked(prompt, reply, needs_room)

    async def _in_halves(self, piece: Record, picks: Sequence[int]) -> Record:
        spans = halves(piece.text)
        if piece.events:  # Only the text around the given trigger is of use.
            trigger, reach = piece.events[0].trigger, len(piece.text) // 4
            start, end = (trigger.start, trigger.end) if trigger else (0, len(piece.text))
            spans = [(max(0, start - reach), min(len(piece.text), end + reach))]
            if spans == [(0, len(piece.text))]:
                raise PromptTooLong("the event's text is too long for the model")
        parts = zip(spans, cut(piece, spans), strict=True)
        results = [(start, await self.run(half, picks)) for (start, _), half in parts]
        return join(piece, results, self._plan.task.kinds)

    def _filled(self, events: tuple[EventMention, ...], found: Record) -> tuple[EventMention, ...]:
        """The given events with the reply's arguments for them. The reply may hold other events too."""
        given, cls = events[0], self._plan.recipe.class_of(events[0])
        answers = [event for event in found.events or () if event.type == cls.label]
        if not (given.trigger and cls.has_trigger):
            filled = [
                replace(a, type=e.type, trigger=e.trigger) for e, a in zip(events, answers, strict=False)
            ]
            return (*filled, *events[len(filled) :])
        word = given.trigger.text
        answers = [
            event for event in answers if event.trigger and loose(event.trigger.text) == loose(word)
        ] or answers[:1]
        arguments = tuple(
            Argument(
                argument.role,
                replace(argument.mention, text=argument.mention.text.replace(f"**{word}**", word)),
            )
            for answer in answers[: 1 if found.text.count(word) > 1 else None]
            for argument in answer.arguments
        )
        return (replace(given, arguments=arguments, attributes=answers[0].attributes if answers else None),)


async def _each[T](steps: Iterable[Awaitable[T]]) -> list[T]:
    """Even those after a step that is deferred, so that one round of a Batch API has all their requests."""
    results, is_deferred = [], False
    for step in steps:
        try:
            results.append(await step)
        except Deferred:
            is_deferred = True
    if is_deferred:
        raise Deferred
    return results


def _is_looping(reply: str, text: str) -> bool:
    """Whether a reply ends in one stretch said over and over. It would fill any room that it was given."""
    reply = re.sub(r"\d+ = ", "", reply[-2_000:])
    for period in range(1, len(reply) // 3 + 1):
        stretch = reply[-max(3 * period, 60) :]
        if len(stretch) >= 60 and stretch[period:] == stretch[:-period]:
            # A text can really name one thing many times.
            strings = re.findall(r'[(\[ ]"([^"]+)"[,)\]]', stretch)
            return not strings or any(reply.count(f'"{string}"') > text.count(string) for string in strings)
    return False
