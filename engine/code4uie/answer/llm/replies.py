"""Pay for each distinct request once, and take only a real answer."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable

from code4uie.call.model import Reply
from code4uie.errors import CallFailed
from code4uie.parse import is_blank, is_visibly_whole
from code4uie.prompt.form import Prompt
from code4uie.store.replies import Replies

ATTEMPTS = 3
"""How often a run asks for one reply before its document fails."""


def request_key(model: str, prompt: Prompt) -> bytes:
    request = "\0".join((model, str(prompt.max_tokens), *prompt.messages))
    return hashlib.sha256(request.encode()).digest()[:16]


def why_no_answer(reply: Reply) -> str | None:
    """Such a reply is never kept, and is asked for again."""
    if is_blank(reply.text):
        return "the model thought until it had no room to answer" if reply.cut_off else "the reply was empty"
    if reply.interrupted and not is_visibly_whole(reply.text):
        return "the reply was interrupted"
    return None


class ReplyCache:
    def __init__(self, replies: Replies, model: str, send: Callable[..., Awaitable[Reply]]) -> None:
        self.send = send
        self._replies, self._model = replies, model
        self._identical: dict[bytes, list[asyncio.Future[Reply | Exception]]] = {}
        """For each request in flight, the identical ones that wait for its reply."""

    def kept(self, prompt: Prompt) -> Reply | None:
        return self._replies.get(request_key(self._model, prompt))

    def ask_again_next_run(self, prompt: Prompt) -> None:
        self._replies.mark_unreadable(request_key(self._model, prompt))

    async def ask(self, prompt: Prompt, *, urgent: bool) -> Reply:
        key = request_key(self._model, prompt)
        if key in self._identical:
            self._identical[key].append(waiter := asyncio.get_running_loop().create_future())
            outcome: Reply | Exception = await waiter
        else:
            outcome = self._replies.get(key) or await self._buy(key, prompt, urgent)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _buy(self, key: bytes, prompt: Prompt, urgent: bool) -> Reply | Exception:
        self._identical[key] = []
        outcome: Reply | Exception
        try:
            for attempt in range(ATTEMPTS):
                outcome = await self.send(prompt, urgent=urgent or attempt > 0)
                if not (why := why_no_answer(outcome)):
                    self._replies.add(key, outcome)
                    break
            else:
                raise CallFailed(f"{why}, {ATTEMPTS} times")
        except Exception as error:
            outcome = error
        for waiter in self._identical.pop(key):
            if not waiter.done():
                waiter.set_result(outcome)
        return outcome
