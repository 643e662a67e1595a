"""Pay for each distinct request once."""

import asyncio
import hashlib
from typing import Protocol

from code4uie.call.model import Reply
from code4uie.errors import CallFailed
from code4uie.job.state import JobState
from code4uie.parse import is_blank, is_visibly_whole
from code4uie.prompt.form import Prompt

_MOST_KEYS_LOADED = 50_000
ATTEMPTS = 3
"""How often a run asks for one reply before its document fails."""


class Sender(Protocol):
    async def complete(self, prompt: Prompt, *, urgent: bool = False) -> Reply: ...


def key_of(model: str, prompt: Prompt) -> bytes:
    request = "\0".join((model, str(prompt.max_tokens), *prompt.messages))
    return hashlib.sha256(request.encode()).digest()[:16]


def why_no_answer(reply: Reply) -> str | None:
    """Such a reply is never kept, and is asked for again."""
    if is_blank(reply.text):
        return "the model thought until it had no room to answer" if reply.cut_off else "the reply was empty"
    if reply.interrupted and not is_visibly_whole(reply.text):
        return "the reply was interrupted"
    return None


class _KeyFilter:
    """A bit for each key, so that a new request, as nearly all are, needs no look in the store."""

    def __init__(self, keys: list[bytes]) -> None:
        # Reading every key of a large job would hold up its resumption, so then any key may be there.
        self._bits = bytearray(b"\xff" if len(keys) > _MOST_KEYS_LOADED else b"\0") * 2**21
        for key in keys:
            self.add(key)

    def add(self, key: bytes) -> None:
        self._bits[int.from_bytes(key[:3]) >> 3] |= 1 << (key[2] & 7)

    def may_hold(self, key: bytes) -> bool:
        return bool(self._bits[int.from_bytes(key[:3]) >> 3] & 1 << (key[2] & 7))


class Replies:
    def __init__(self, state: JobState, model: str, sender: Sender) -> None:
        self._state = state
        self._model = model
        self._sender = sender
        self._asked = _KeyFilter(state.store.reply_keys(_MOST_KEYS_LOADED + 1))
        self._twins: dict[bytes, list[asyncio.Future[Reply | Exception]]] = {}

    async def ask(self, prompt: Prompt, *, urgent: bool) -> Reply:
        key = key_of(self._model, prompt)
        outcome: Reply | Exception
        if key in self._twins:
            self._twins[key].append(twin := asyncio.get_running_loop().create_future())
            outcome = await twin
        elif self._asked.may_hold(key) and (kept := self._state.store.reply(key)):
            return kept
        else:
            outcome = await self._send(key, prompt, urgent)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def ask_again_next_run(self, prompt: Prompt) -> None:
        self._state.store.db.execute("REPLACE INTO unreadable VALUES (?)", (key_of(self._model, prompt),))

    async def _send(self, key: bytes, prompt: Prompt, urgent: bool) -> Reply | Exception:
        self._twins[key] = []
        self._asked.add(key)
        outcome: Reply | Exception
        try:
            for attempt in range(ATTEMPTS):
                outcome = await self._sender.complete(prompt, urgent=urgent or attempt > 0)
                if not (why := why_no_answer(outcome)):
                    break
            else:
                raise CallFailed(f"{why}, {ATTEMPTS} times")
            self._state.store.add_reply(key, outcome)
            self._state.commit_soon()
        except Exception as error:
            outcome = error
        for twin in self._twins.pop(key):
            if not twin.done():
                twin.set_result(outcome)
        return outcome
