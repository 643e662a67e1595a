"""The prompts and replies behind a result. Prompts are not stored, so they are written again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from code4uie.answer.llm import Llm
from code4uie.answer.llm.pipeline import Pipeline
from code4uie.answer.llm.replies import ReplyCache, request_key
from code4uie.call.model import Reply
from code4uie.errors import CallFailed, PromptTooLong
from code4uie.prompt.form import Prompt
from code4uie.records import Record
from code4uie.store.replies import Replies


@dataclass(frozen=True)
class Exchange:
    prompt: Prompt
    reply: str
    cut_off: bool


async def exchanges_for(llm: Llm, stored: Replies, pieces: Sequence[Record]) -> list[Exchange]:
    exchanges, model = [], llm.caller.backend.identity

    async def replay(prompt: Prompt, *, urgent: bool) -> Reply:
        if not (reply := stored.get(request_key(model, prompt))):
            raise PromptTooLong  # As it may have been, in which case a shorter one follows.
        exchanges.append(Exchange(prompt, reply.text, reply.cut_off))
        return reply

    for piece, picks in zip(pieces, await llm.prepare(pieces), strict=True):
        with suppress(CallFailed):
            await Pipeline(llm.plan, ReplyCache(Replies(), model, replay)).run(piece, picks)
    return exchanges
