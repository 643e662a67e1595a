"""One piece of text through prompt, call, parse and ground, whatever the task and wherever the model is."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

from code4uie.answer.llm.plan import Plan
from code4uie.answer.llm.replies import ReplyCache
from code4uie.call.model import Reply
from code4uie.errors import PromptTooLong
from code4uie.ground import ground
from code4uie.parse import parse, parse_imports
from code4uie.prompt.form import Prompt
from code4uie.records import LOOPED, Argument, EventMention, Problem, Record, loose
from code4uie.split import cut, halves, join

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


class Pipeline:
    def __init__(self, plan: Plan, replies: ReplyCache) -> None:
        self._plan, self._replies = plan, replies
        self.seconds = {"prompt": 0.0, "parse": 0.0, "ground": 0.0}

    async def run(self, piece: Record, picks: Sequence[int]) -> Record:
        """A prompt that is too long sheds examples or is split, and so is a text whose answer is."""
        if problem := self._plan.unknown_event(piece):
            return replace(piece, problems=(problem,))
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

    async def _extract(self, piece: Record, picks: Sequence[int]) -> tuple[Record, _Asked]:
        plan, text = self._plan, piece.text
        started = perf_counter()
        prompt = plan.first_prompt(piece, picks)
        self.seconds["prompt"] += perf_counter() - started
        asked = await self._ask(prompt, text, urgent=False)
        problems: tuple[Problem, ...] = ()
        if plan.stages == 2 and not asked.reply.declined:
            classes, problems = parse_imports(
                asked.reply.text, text, plan.schema, plan.task, cut_off=asked.reply.cut_off
            )
            problems = asked.explained(problems)
            if not classes:
                return ground(self._nothing(piece, problems)), asked
            asked = await self._ask(plan.recipe.second_stage(text, picks, classes), text, urgent=True)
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
        result = ground(found)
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
