"""A job on a Batch API. Each pass over the input queues the requests that have no reply yet.

A batch is written down before it is submitted. If its creation is then lost to a crash or the network,
it is looked for among the account's batches, and so is never submitted twice.
"""

import asyncio
import logging
import math
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import tenacity

from code4uie.answer.base import Deferred
from code4uie.answer.llm.replies import ATTEMPTS, request_key, why_no_answer
from code4uie.call.backends.served import batch_backend, interpret
from code4uie.call.batch.base import BatchTooLarge, Outcome
from code4uie.call.caller import PROBE, Caller
from code4uie.call.faults import Cause, Declined, NotFound, TryAgain
from code4uie.call.limits.budget import OverBudget
from code4uie.call.model import Reply
from code4uie.call.prices import BATCH_DISCOUNT, dollars
from code4uie.errors import CallFailed, JobStopped
from code4uie.prompt.form import Prompt
from code4uie.records import Json
from code4uie.store.batches import Batch
from code4uie.store.state import JobState

log = logging.getLogger("code4uie")

_MAX_BYTES = 100_000_000  # A batch is held in memory until it is sent.
_FRUITLESS_ROUNDS = 5
_FULL_QUEUE_ROUNDS = 20


class _Request(NamedTuple):
    line: bytes
    prompt_chars: int
    most_cost: float


class BatchRounds:
    def __init__(self, caller: Caller, state: JobState, *, cancel: bool) -> None:
        self._backend, self._api = batch_backend(caller.backend)
        self._budget, self._state, self._cancel = caller.budget, state, cancel
        self._retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TryAgain),
            wait=tenacity.wait_random_exponential(multiplier=0.5, max=60),
            stop=tenacity.stop_after_delay(caller.limits.patience),
            reraise=True,
        )
        self.waiting_for: str | None = None
        self._unsent: dict[bytes, _Request] = {}
        self._unsent_bytes = self._submitted = self._fruitless = 0
        self._max_items, self._max_batches = self._api.max_items, math.inf
        self._unaffordable = 0.0
        """The most that those of this round's requests which the budget has no room for could cost."""
        self._had_partial_round = False
        self._attempts: Counter[bytes] = Counter()
        self._errors: dict[bytes, CallFailed] = {}
        self._stop: JobStopped | None = None

    async def queue(self, prompt: Prompt, *, urgent: bool) -> Reply:
        """Never returns: the request failed in an earlier round, or waits for the next."""
        key = request_key(self._backend.identity, prompt)
        if key in self._errors:
            raise self._errors[key]
        if (
            self._cancel
            or self._submitted >= self._max_batches
            or key in self._unsent
            or self._state.batches.holds(key)
        ):
            raise Deferred
        prompt = self._backend.thinking.with_room(prompt)
        most = BATCH_DISCOUNT * self._backend.prices.most(prompt)
        if not self._budget.has_room(self._state.ledger, most):
            self._unaffordable += most
            raise Deferred
        self._budget.in_batches[self] = self._budget.in_batches.get(self, 0) + most
        # A batch's requests run side by side, so many would pay to write the cache and few would read it.
        line = self._api.line(key.hex(), self._backend.provider.request(prompt, cache=False))
        self._unsent[key] = _Request(line, prompt.chars, most)
        self._unsent_bytes += len(line)
        if len(self._unsent) >= self._max_items or self._unsent_bytes >= min(
            _MAX_BYTES, self._api.max_bytes * 0.9
        ):
            await self._submit()
        raise Deferred

    async def finish_round(self) -> bool:
        """Submit what is queued and wait for it. Says whether there was anything."""
        if self._cancel:
            raise JobStopped("the batches are cancelled, and the replies that they had are kept")
        if self._unaffordable:
            needed = self._budget.spent(self._state.ledger) + self._unaffordable
            # What a round leaves of the budget would buy a smaller round, and so on for days.
            if self._had_partial_round or not (self._unsent or self._submitted):
                raise OverBudget(
                    f"a batch sets aside the most that it could cost, which passes {self._budget}", needed
                )
            self._had_partial_round = True
            log.warning("The budget has room for only part of this round. %s would cover it", dollars(needed))
        await self._submit()
        return await self.collect()

    def drop_unsent(self) -> None:
        self._unsent, self._unsent_bytes = {}, 0
        self._budget.in_batches.pop(self, None)

    async def collect(self) -> bool:
        """Wait for every open batch, and keep its replies. Says whether there were any batches."""
        batches = [await self._identified(batch) for batch in self._state.batches.open()]
        for batch in batches if self._cancel else ():
            await self._cancel_batch(batch)
        sent = self._backend.provider.request(PROBE, cache=False)
        settled, refused = 0, []
        for number, batch in enumerate(batches):
            items, count = sum(later.items for later in batches[number:]), len(batches) - number
            self.waiting_for = f"waiting for {items:,} requests in {count} batch{'es' * (count > 1)}"
            try:
                for batch_id in batch.ids if batch.state != "kept" else ():
                    pause = 0.1
                    while not (ended := await self._retried(self._api.ended, batch_id)):
                        await asyncio.sleep(pause := min(pause * 1.3, 60))
                    for path in ended.result_paths:
                        settled += await self._retried(self._keep_all, path, batch.token, sent)
                    if ended.queue_full:
                        refused.append(batch.items)
                    elif ended.failure:
                        self._stop = JobStopped(f"a batch failed: {ended.failure}")
            except NotFound as error:
                if not self._cancel:
                    raise JobStopped(f"a batch is gone ({error}). --cancel-batches gives it up") from None
            await self._discard(batch)
        self.waiting_for, self._unaffordable, self._submitted = None, 0, 0
        if batches:
            await self._learn_from_round(settled, len(batches), refused)
        return bool(batches)

    async def _submit(self) -> None:
        keys = list(self._unsent)
        while keys and self._submitted < self._max_batches:
            sent, rest = keys[: self._max_items], keys[self._max_items :]
            try:
                await self._create(sent)
                keys, self._submitted = rest, self._submitted + 1
            except CallFailed as refusal:
                # The size that an endpoint takes can be less than the provider's own.
                if len(sent) == 1 or not isinstance(refusal, BatchTooLarge):
                    raise JobStopped(f"a batch was refused: {refusal}") from None
                self._max_items = len(sent) // 2
        self.drop_unsent()

    async def _create(self, keys: list[bytes]) -> None:
        batch = self._state.batches.add(
            secrets.token_hex(12), ((key, self._unsent[key].prompt_chars) for key in keys)
        )
        self._budget.in_batches[batch.token] = sum(self._unsent[key].most_cost for key in keys)
        await self._state.sync()
        attempts = 0

        async def create_once() -> Batch:
            nonlocal attempts
            attempts += 1
            if attempts > 1 and (found := await self._find(batch)).ids:
                return found
            created = await self._api.create([self._unsent[key].line for key in keys], batch.token)
            return batch._replace(ids=[created], state="submitted")

        try:
            self._state.batches.save(await self._retrying.copy()(create_once))
        except (TryAgain, LookupError, TypeError, ValueError) as fault:
            raise JobStopped(f"the Batch API failed: {fault}") from None
        except CallFailed, JobStopped:
            if attempts == 1:  # The refusal is then certain.
                await self._discard(batch)
            raise
        finally:
            await self._state.committed()
        log.info("Submitted a batch of %s requests", f"{len(keys):,}")

    async def _identified(self, batch: Batch) -> Batch:
        return await self._retried(self._find, batch) if batch.state == "unconfirmed" else batch

    async def _find(self, batch: Batch) -> Batch:
        known = {id_ for other in self._state.batches.all() if other.state != "guessed" for id_ in other.ids}
        found = await self._api.find(batch.token, batch.items, batch.submitted_at)
        ids = [id_ for id_ in found if id_ not in known]
        return batch._replace(ids=ids, state="submitted" if self._api.finds_for_certain else "guessed")

    async def _cancel_batch(self, batch: Batch) -> None:
        for batch_id in batch.ids:
            if batch.state == "guessed":
                log.warning("Batch %s is left to finish, since it may not be this job's", batch_id)
            else:
                with suppress(JobStopped):  # It may have ended already.
                    await self._retried(self._api.cancel, batch_id)

    async def _discard(self, batch: Batch) -> None:
        """Users' text does not stay on the account, once its replies are safe on our disk."""
        batch = batch._replace(ids=[] if batch.state == "guessed" else batch.ids, state="kept")
        self._state.batches.save(batch)
        self._budget.in_batches.pop(batch.token, None)
        await self._state.sync()
        for batch_id in batch.ids:
            try:
                await self._retried(self._api.discard, batch_id)
            except JobStopped as error:
                log.warning("The files of batch %s could not be deleted: %s", batch_id, error)
        self._state.batches.save(batch._replace(state="collected"))
        await self._state.committed()

    async def _learn_from_round(self, settled: int, batches: int, refused: list[int]) -> None:
        """The provider's queue has a size that it does not state, and other jobs may be filling it."""
        if self._stop:
            raise self._stop
        self._max_batches = max(1, batches - len(refused)) if refused else 2 * self._max_batches
        self._fruitless = 0 if settled else self._fruitless + 1
        if self._fruitless >= (_FULL_QUEUE_ROUNDS if refused else _FRUITLESS_ROUNDS):
            raise JobStopped(f"{self._fruitless} rounds of batches in a row ended with no reply")
        if refused and not settled:
            self._max_items = max(1, min(refused) // 2)
            await asyncio.sleep(min(0.05 * 2**self._fruitless, 600))

    async def _keep_all(self, path: str, token: str, sent: Json) -> int:
        settled = 0
        async for outcome in self._api.outcomes(path):
            with suppress(ValueError):  # Not one of our ids, in a batch that only looked like ours.
                key = bytes.fromhex(outcome.custom_id)
                if (chars := self._state.batches.take(key, token)) is not None:
                    settled += self._keep(key, chars, outcome, sent)
                    self._state.commit_soon()
        return settled

    def _keep(self, key: bytes, chars: int, outcome: Outcome, sent: Json) -> bool:
        """Says whether the request is settled, or has taught us which fields the model takes."""
        try:
            reply = interpret(self._backend.provider, outcome.status, outcome.body, {}, sent)
        except Declined as refusal:
            reply = refusal.as_reply()
        except TryAgain as fault:
            self._backend.note_reasoning()
            return fault.cause is Cause.PARAMETER or self._count_attempt(key, str(fault))
        except CallFailed as error:
            self._errors[key] = error
            return True
        except JobStopped as error:
            self._stop = error
            return True
        self._backend.learn(reply)
        self._budget.charge(self._state.ledger, reply.usage, chars, self._backend.prices, BATCH_DISCOUNT)
        if why := why_no_answer(reply):
            return self._count_attempt(key, why)
        self._state.replies.add(key, reply)
        return True

    def _count_attempt(self, key: bytes, why: str) -> bool:
        self._attempts[key] += 1
        if self._attempts[key] == ATTEMPTS:
            self._errors[key] = CallFailed(f"{why}, {ATTEMPTS} times")
        return key in self._errors

    async def _retried[T](self, request: Callable[..., Awaitable[T]], *arguments: object) -> T:
        try:
            result: T = await self._retrying.copy()(request, *arguments)
        except (TryAgain, CallFailed, LookupError, TypeError, ValueError) as fault:
            raise JobStopped(f"the Batch API failed: {fault}") from None
        return result
