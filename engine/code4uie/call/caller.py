"""Every online call goes through here: within the window, the budget and the quota, and with retries."""

import asyncio
import logging
import math
import random
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

from code4uie.call.backends.base import Backend
from code4uie.call.faults import Cause, Declined, TryAgain
from code4uie.call.limits.budget import Budget
from code4uie.call.limits.quota import Quota
from code4uie.call.limits.semaphore import FairSemaphore
from code4uie.call.limits.window import Window
from code4uie.call.model import Reply, Usage
from code4uie.call.requester import Requester
from code4uie.call.thinking import MOST_ROOM
from code4uie.errors import CallFailed, JobStopped, PromptTooLong
from code4uie.options import Limits
from code4uie.parse import is_blank
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import chat_tokens

log = logging.getLogger("code4uie")

FIRST_CONTACT_SECONDS = 10.0
"""An endpoint that has never been reached is more likely a wrong URL than an outage."""
PROBE = Prompt("Answer in one word.", (), 'text = "Hello."', 16, header_is_shared=False)
_REJECTION_SECONDS, _FIRST_REJECTION_SECONDS = 15.0, 2.0
"""How long even the probe may be rejected before a request stops: later on, and before any answer."""
_ERRORS_BEFORE_SUSPICION = 4
_STRIKES = 2
_SUCCESS_RATE_WEIGHT = 0.05
_ESTIMATE_MARGIN = 1.25
_LONGEST_BACKOFF = 15


@dataclass
class _Retry:
    """The history of one call that has failed."""

    requester: Requester
    fault: TryAgain
    failed_at: float
    was_sent: bool = True
    """Whether the fault is news."""
    errors: int = 0
    strikes: float = 0
    """Failures while other calls succeeded. Each counts for less where many calls fail."""


class Caller:
    def __init__(self, backend: Backend, limits: Limits, budget: Budget, width: int | None = None) -> None:
        """With `width`, exactly that many calls are kept in flight, as a benchmark needs."""
        self.backend, self.limits, self.budget = backend, limits, budget
        ceiling = backend.most_in_flight(width or limits.concurrency)
        self.window = Window(ceiling, limits.timeout, adaptive=not (width or backend.width))
        self._quota = Quota(limits.rpm, limits.tpm)
        backend.on_rate_limits = self._quota.learn
        self._gate = FairSemaphore(1)
        self._in_flight = 0
        self._success_rate = 1.0
        self._answered_at = self._probed_at = -math.inf
        self._failing_since = self._rejected_since = math.inf
        self._was_reached = self._has_warned = False

    async def complete(
        self, prompt: Prompt, requester: Requester, *, urgent: bool = False, room: int = MOST_ROOM
    ) -> Reply:
        """An urgent call continues work that is paid for, and goes first. `room` is the most for thinking."""
        thinking = self.backend.thinking
        try:
            try:
                reply = await self._attempt(prompt, requester, urgent, room)
            except TryAgain as fault:
                self._success_rate *= 1 - _SUCCESS_RATE_WEIGHT * (fault.cause is not Cause.QUOTA)
                return await self._retry(prompt, room, _Retry(requester, fault, perf_counter()))
        except PromptTooLong:
            if not (given := min(room, thinking.room)):
                raise
            reply = await self.complete(prompt, requester, urgent=True, room=given // 2 if given > 256 else 0)
            if reply.cut_off and is_blank(reply.text):
                raise  # What fits leaves no room to think.
        self._success_rate += _SUCCESS_RATE_WEIGHT * (1 - self._success_rate)
        return reply

    async def _retry(self, prompt: Prompt, room: int, retry: _Retry) -> Reply:
        backoff = 0.2
        while True:
            await self._judge(retry)
            if retry.fault.cause is not Cause.PARAMETER:
                await asyncio.sleep(max(retry.fault.after or 0, random.uniform(0.05, backoff)))
                backoff = min(2 * backoff, _LONGEST_BACKOFF)
            # A call that may be billed and lost is not sent into an outage, where it would use up the budget.
            if retry.fault.may_be_billed and retry.errors > 2 and not await self._others_succeed(retry):
                retry.was_sent = False
                continue
            retry.requester.retries += 1
            try:
                return await self._attempt(prompt, retry.requester, True, room)
            except TryAgain as fault:
                retry.fault, retry.was_sent = fault, True

    async def _judge(self, retry: _Retry) -> None:
        """Fail a call that keeps failing while others succeed."""
        self._check_patience(retry)
        if not retry.was_sent:
            return
        cause = retry.fault.cause
        retry.errors += cause in (Cause.SERVER, Cause.DROPPED, Cause.TIMEOUT)
        is_suspect = cause in (Cause.TIMEOUT, Cause.REJECTED) or (
            retry.errors > _ERRORS_BEFORE_SUSPICION and cause is not Cause.QUOTA
        )
        if is_suspect and await self._others_succeed(retry):
            retry.strikes += self._success_rate**2
        retry.failed_at = perf_counter()
        if retry.strikes >= _STRIKES:
            raise CallFailed(f"{retry.fault} (on every attempt, while other calls succeeded)")

    async def _others_succeed(self, retry: _Retry) -> bool:
        """Tells a bad document from an outage. With no other call to go by, a tiny one is made."""
        now = perf_counter()
        is_due = now - self._probed_at > max(0.1, _seconds_since(self._failing_since, retry) / 5)
        if self._answered_at < retry.failed_at and is_due:
            self._probed_at = now
            try:
                with suppress(CallFailed):
                    await self._attempt(PROBE, retry.requester, True, MOST_ROOM)
            except TryAgain as fault:
                if fault.cause is Cause.REJECTED:
                    self._rejected_since = min(self._rejected_since, now)
        patience = _REJECTION_SECONDS if self._answered_at > -math.inf else _FIRST_REJECTION_SECONDS
        if _seconds_since(self._rejected_since, retry) > patience:
            raise JobStopped(
                f"every call is rejected, so check the key, the model and the URL ({retry.fault})"
            )
        return self._answered_at >= retry.failed_at

    def _check_patience(self, retry: _Retry) -> None:
        self._failing_since = min(self._failing_since, perf_counter())
        fault, waited = retry.fault, _seconds_since(self._failing_since, retry)
        patience = min(self.limits.patience, math.inf if self._was_reached else FIRST_CONTACT_SECONDS)
        if waited + (fault.after or 0) > patience:
            asked = f", and asks for a wait of {fault.after:.0f} s" if fault.after else ""
            raise JobStopped(f"the endpoint has not answered for {waited:.0f} s{asked}: {fault}")
        if waited > 5 and not self._has_warned:
            self._has_warned = True
            log.warning("No call is getting through (%s). Waiting for up to %.0f s", fault, patience)

    async def _attempt(self, prompt: Prompt, requester: Requester, urgent: bool, room: int) -> Reply:
        await self.window.acquire(requester, urgent=urgent)
        journal, reserved, unconfirmed = requester.journal, 0.0, 0.0
        try:
            prompt = self.backend.thinking.with_room(prompt, room)
            chars, prices = prompt.chars, self.backend.prices
            most = 0 if prices.is_free else prices.most(prompt)
            tokens = await self._admit(prompt, chars, most, requester)
            reserved = most
            # A crash must forget neither what was set aside, nor the reply of the call that had this place.
            await journal.committed()
            if requester.is_stopping:
                raise JobStopped("the job is stopping")
            unconfirmed = reserved
            try:
                reply = await self._send(prompt, requester)
            except (TryAgain, CallFailed, JobStopped) as error:
                # A call that timed out was still being written. One that was dropped had only been read.
                if not (isinstance(error, TryAgain) and error.may_be_billed):
                    unconfirmed = 0
                elif error.cause is Cause.DROPPED:
                    given = journal.ledger.tokens_in(chars) or chat_tokens(prompt)
                    unconfirmed = min(reserved, _ESTIMATE_MARGIN * prices.cost(Usage(given)))
                raise
            unconfirmed = 0
            self.backend.learn(reply)
            self.budget.charge(journal.ledger, reply.usage, chars, self.backend.prices)
            self._quota.settle(tokens, reply.usage, chars, prompt.max_tokens)
            return reply
        finally:
            if reserved:
                self.budget.release(journal.ledger, reserved, unconfirmed)
            journal.commit_soon()
            # A turn later, so that this piece's retry or second stage is first in line.
            asyncio.get_running_loop().call_soon(self.window.release, requester)

    async def _admit(self, prompt: Prompt, chars: int, most: float, requester: Requester) -> dict[str, float]:
        """Wait for the quota, and set `most` aside from the budget. Returns the tokens reserved."""
        await self._gate.acquire(requester)
        try:
            began_at = perf_counter()
            tokens = await self._quota.admit(chars, prompt.max_tokens)
            requester.seconds_for_quota += perf_counter() - began_at
            if most:
                await self.budget.wait_for_room(requester.journal.ledger, most)
                self.budget.reserve(requester.journal.ledger, most)
            return tokens
        finally:
            self._gate.release(requester)

    async def _send(self, prompt: Prompt, requester: Requester) -> Reply:
        sent_at = perf_counter()
        self._in_flight += 1
        requester.in_flight += 1
        try:
            reply = await self.backend.complete(prompt)
        except TryAgain as fault:
            self._was_reached |= fault.cause is not Cause.UNREACHABLE
            if fault.cause is Cause.QUOTA:
                self._quota.refused(sent_at, fault.after)
            if fault.cause is not Cause.PARAMETER:
                self.window.observe(sent_at, None, self._in_flight - 1)
            raise
        except Declined as refusal:
            reply = refusal.as_reply()
        except CallFailed:
            self._note_answer()
            raise
        finally:
            self._in_flight -= 1
            requester.in_flight -= 1
            if requester.is_stopping and not requester.in_flight:
                requester.all_back.set()
        self._note_answer()
        requester.latencies.append(self._answered_at - sent_at)
        self.window.observe(sent_at, self._answered_at - sent_at, self._in_flight)
        return reply

    def _note_answer(self) -> None:
        self._answered_at, self._was_reached, self._has_warned = perf_counter(), True, False
        self._failing_since = self._rejected_since = math.inf


def _seconds_since(moment: float, retry: _Retry) -> float:
    """Trouble from before a request began does not count against it."""
    return max(0, perf_counter() - max(moment, retry.requester.began_at))
