"""Every model is called through here: within the window, the budget and the quota, and with retries."""

import asyncio
import logging
import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

import tenacity

from code4uie.call.cost import Budget
from code4uie.call.faults import Cause, Declined, TryAgain
from code4uie.call.limits.quota import Quota
from code4uie.call.model import Model, Reply
from code4uie.call.thinking import Thinking
from code4uie.call.window import Window
from code4uie.errors import CallFailed, JobStopped, PromptTooLong
from code4uie.prompt.form import Prompt

log = logging.getLogger("code4uie")

FIRST_CONTACT_SECONDS = 10.0
"""An endpoint that has never been reached is more likely a wrong URL than an outage."""
_REJECTION_SECONDS = {False: 2.0, True: 15.0}
"""How long even the probe may be rejected before the job stops, by whether any call has been answered."""
_FREE_ATTEMPTS = 4
_STRIKES = 2
_HEALTH_WEIGHT = 0.05
PROBE = Prompt("Answer in one word.", (), 'text = "Hello."', 16, header_is_shared=False)
_backoff = tenacity.wait_random_exponential(multiplier=0.2, min=0.05, max=15)


@dataclass
class _Case:
    """The history of one call that is being retried."""

    fault: TryAgain
    failed_at: float
    judged: bool = False
    errors: int = 0
    strikes: float = 0


class Caller:
    def __init__(
        self, model: Model, window: Window, quota: Quota, budget: Budget, thinking: Thinking, patience: float
    ) -> None:
        self.window = window
        self.quota = quota
        self.latencies: deque[float] = deque(maxlen=10_000)
        self.retries = 0
        self._model = model
        self._budget = budget
        self._patience = patience
        self._thinking = thinking
        self._answered_at = self._probed_at = -math.inf
        self._trouble_since: float | None = None
        self._rejected_since: float | None = None
        self._reached = self._warned = False
        self._health = 1.0
        """The share of recent calls that succeeded at once."""
        self._halted = False
        self._sending = 0
        self._quiet = asyncio.Event()

    async def complete(self, prompt: Prompt, *, urgent: bool = False) -> Reply:
        """An urgent call continues work that is already paid for, and goes to the front."""
        most = self._thinking.most
        try:
            try:
                reply = await self._attempt(prompt, urgent)
            except TryAgain as fault:
                # Most calls succeed at once, and need not pay for setting up the retries.
                self._health *= 1 - _HEALTH_WEIGHT * (fault.cause is not Cause.QUOTA)
                return await self._retry(prompt, fault)
        except PromptTooLong:
            if not self._thinking.gives_way(most):
                raise
            return await self.complete(prompt, urgent=True)
        self._health += _HEALTH_WEIGHT * (1 - self._health)
        return reply

    async def halt(self, grace: float) -> None:
        """Send nothing more, and give the calls in flight, which will be billed, time to come back."""
        self._halted = True
        if self._sending:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._quiet.wait(), grace)

    async def _retry(self, prompt: Prompt, first: TryAgain) -> Reply:
        case = _Case(first, perf_counter())

        async def again() -> Reply:
            if case.judged:
                await self._check_worth_sending(case)
                self.retries += 1
                try:
                    return await self._attempt(prompt, urgent=True)
                except TryAgain as fault:
                    case.fault = fault
            await self._judge(case)
            raise case.fault

        def wait(state: tenacity.RetryCallState) -> float:
            return 0 if case.fault.cause is Cause.PARAMETER else max(case.fault.after or 0, _backoff(state))

        return await tenacity.AsyncRetrying(retry=tenacity.retry_if_exception_type(TryAgain), wait=wait)(
            again
        )

    async def _judge(self, case: _Case) -> None:
        """Fail a call that keeps failing while others succeed. If they fail too, that proves less."""
        self._check_patience(case.fault)
        cause = case.fault.cause
        case.errors += cause in (Cause.SERVER, Cause.DROPPED, Cause.TIMEOUT)
        is_suspect = cause in (Cause.TIMEOUT, Cause.REJECTED) or (
            case.errors > _FREE_ATTEMPTS and cause is not Cause.QUOTA
        )
        if is_suspect and await self._answers_others(since=case.failed_at):
            case.strikes += self._health**2
        case.failed_at, case.judged = perf_counter(), True
        if case.strikes >= _STRIKES:
            raise CallFailed(f"{case.fault} (on every attempt, while other calls succeeded)")

    async def _check_worth_sending(self, case: _Case) -> None:
        """A call that may be billed and lost is not sent into an outage, where it would use up the budget."""
        if (
            case.fault.may_be_billed
            and case.errors > 2
            and not await self._answers_others(since=case.failed_at)
        ):
            self._check_patience(case.fault)
            raise case.fault

    async def _answers_others(self, since: float) -> bool:
        """Tells a poison document from an outage. With no other call to go by, a tiny one is made."""
        now = perf_counter()
        is_due = now - self._probed_at > max(0.1, (now - (self._trouble_since or now)) / 5)
        if self._answered_at < since and is_due:
            self._probed_at = now
            try:
                with suppress(CallFailed):
                    await self._attempt(PROBE, urgent=True)
            except TryAgain as fault:
                if fault.cause is Cause.REJECTED:
                    self._check_rejection(fault, now)
        return self._answered_at >= since

    def _check_rejection(self, fault: TryAgain, now: float) -> None:
        self._rejected_since = self._rejected_since or now
        if now - self._rejected_since > _REJECTION_SECONDS[self._answered_at > -math.inf]:
            raise JobStopped(
                f"every call is rejected, so check the key, the model's name and the URL ({fault})"
            )

    def _check_patience(self, fault: TryAgain) -> None:
        now = perf_counter()
        self._trouble_since = self._trouble_since or now
        waited = now - self._trouble_since
        patience = self._patience if self._reached else min(self._patience, FIRST_CONTACT_SECONDS)
        if waited + (fault.after or 0) > patience:
            asked = f", and asks for a wait of {fault.after:.0f} s" if fault.after else ""
            raise JobStopped(f"the endpoint has not answered for {waited:.0f} s{asked}: {fault}")
        if waited > 5 and not self._warned:
            self._warned = True
            log.warning("No call is getting through (%s). Waiting for up to %.0f s", fault, patience)

    async def _attempt(self, prompt: Prompt, urgent: bool) -> Reply:
        await self.window.acquire(urgent=urgent)
        try:
            prompt = self._thinking.with_room(prompt)
            chars = prompt.chars
            tokens = await self.quota.admit(chars, prompt.max_tokens)
            reserved = await self._budget.reserve(prompt)
            unconfirmed = reserved
            try:
                if self._halted:
                    raise JobStopped("the job is stopping")
                reply = await self._send(prompt)
                unconfirmed = 0
            except (TryAgain, CallFailed, JobStopped) as error:
                # A call that timed out was still being written. One that was dropped had only been read.
                if not (isinstance(error, TryAgain) and error.may_be_billed):
                    unconfirmed = 0
                elif error.cause is Cause.DROPPED:
                    unconfirmed = self._budget.cost_of_input(prompt)
                raise
            finally:
                self._budget.release(reserved, unconfirmed)
            self.quota.settle(tokens, reply.usage, chars, prompt.max_tokens)
            self._thinking.learn(reply)
            return reply
        finally:
            # A place is given away only once its reply is on disk.
            self._budget.books.after_commit(self.window.release)

    async def _send(self, prompt: Prompt) -> Reply:
        sent_at = perf_counter()
        self._sending += 1
        try:
            reply = await self._model.complete(prompt)
        except TryAgain as fault:
            self._reached |= fault.cause is not Cause.UNREACHABLE
            if fault.cause is Cause.QUOTA:
                self.quota.refused(sent_at, fault.after)
            if fault.cause is not Cause.PARAMETER:
                self.window.observe(sent_at, None, self._sending - 1)
            raise
        except Declined as refusal:
            reply = refusal.as_reply()
        except CallFailed:
            self._note_answer()
            raise
        finally:
            self._sending -= 1
            if self._halted and not self._sending:
                self._quiet.set()
        self._note_answer()
        self.latencies.append(self._answered_at - sent_at)
        self.window.observe(sent_at, self._answered_at - sent_at, self._sending)
        self._budget.charge(reply.usage, prompt.chars * (prompt is not PROBE), reply.model)
        return reply

    def _note_answer(self) -> None:
        self._answered_at, self._trouble_since, self._rejected_since = perf_counter(), None, None
        self._reached, self._warned = True, False
