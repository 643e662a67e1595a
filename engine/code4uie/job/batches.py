"""A job on a Batch API. Each pass over the input queues the requests that have no reply yet.

A batch is written down before it is submitted. If its creation is then lost to a crash or the network,
it is looked for among the account's batches, and so is never submitted twice.
"""

import asyncio
import logging
import math
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

import orjson
import tenacity

from code4uie.call.batch import BATCH_APIS
from code4uie.call.batch.base import BatchApi, BatchTooLarge, Ended, Outcome
from code4uie.call.caller import PROBE
from code4uie.call.cost import Budget, OverBudget
from code4uie.call.faults import Cause, Declined, NotFound, TryAgain
from code4uie.call.http import interpret, open_session
from code4uie.call.model import Reply
from code4uie.call.prices import dollars
from code4uie.call.target import Target
from code4uie.errors import CallFailed, JobStopped
from code4uie.job.replies import ATTEMPTS, key_of, why_no_answer
from code4uie.job.scheduler import Deferred
from code4uie.job.state import JobState
from code4uie.options import Limits
from code4uie.prompt.form import Prompt
from code4uie.records import Json

log = logging.getLogger("code4uie")

_MAX_BYTES = 100_000_000  # A batch is held in memory until it is sent.
_FRUITLESS_ROUNDS = {False: 5, True: 20}
"""By whether the provider's queue was full."""


class _Open(NamedTuple):
    token: str
    ids: list[str]
    items: int
    is_certain: bool


@asynccontextmanager
async def open_batches(target: Target, limits: Limits, state: JobState) -> AsyncIterator[Batches]:
    budget = Budget(state, target, limits.budget, batch_api=True)
    async with open_session(target.provider, limits.timeout) as session:
        api = BATCH_APIS[target.service](target.provider, session)
        yield Batches(api, target, state, budget, limits.patience)


class Batches:
    def __init__(
        self, api: BatchApi, target: Target, state: JobState, budget: Budget, patience: float
    ) -> None:
        self._api, self._state, self._budget = api, state, budget
        self._provider, self._model, self._thinking = target.provider, target.identity, target.thinking
        self._cancelled = False
        self._unaffordable = 0.0
        """The most that this round's requests which the budget has no room for could cost."""
        self._was_short = False
        self._db = state.store.db
        self._retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TryAgain),
            wait=tenacity.wait_random_exponential(multiplier=0.5, max=60),
            stop=tenacity.stop_after_delay(patience),
            reraise=True,
        )
        self._max_items = api.max_items
        self._lines: dict[bytes, tuple[bytes, int]] = {}
        """Each request that waits to be submitted, and the length of its prompt."""
        self._bytes = 0
        self._reserved = 0.0
        self._errors: dict[bytes, CallFailed] = {}
        self._attempts: Counter[bytes] = Counter()
        self._fruitless = self._submitted = 0
        self._most_batches = math.inf
        self._stop: JobStopped | None = None

    async def complete(self, prompt: Prompt, *, urgent: bool = False) -> Reply:
        """Never returns: the request failed in an earlier round, or waits for the next."""
        key = key_of(self._model, prompt)
        if key in self._errors:
            raise self._errors[key]
        if (
            self._cancelled
            or self._submitted >= self._most_batches
            or key in self._lines
            or self._db.execute("SELECT 1 FROM queued WHERE key = ?", (key,)).fetchone()
        ):
            raise Deferred
        if self._provider.reasons:
            self._thinking.expect()
        prompt = self._thinking.with_room(prompt)
        most = self._budget.most(prompt)
        if self._budget.used + self._reserved + most > self._budget.limit:
            self._unaffordable += most
            raise Deferred
        # A batch's requests run side by side, so many would pay to write the cache and few would read it.
        line = self._api.line(key.hex(), self._provider.request(prompt, cache=False))
        self._lines[key], self._bytes, self._reserved = (
            (line, prompt.chars),
            self._bytes + len(line),
            self._reserved + most,
        )
        if len(self._lines) >= self._max_items or self._bytes >= min(_MAX_BYTES, self._api.max_bytes * 0.9):
            await self._submit()
        raise Deferred

    async def end_round(self) -> bool:
        """Submit what is queued, and say whether there is anything to wait for."""
        if self._unaffordable:
            needed = self._budget.used + self._reserved + self._unaffordable
            # What a round leaves of the budget buys a smaller round, and so on for days.
            if self._was_short or not self._reserved:
                message = (
                    f"a batch must set aside the most that it could cost, which passes {self._budget.name}"
                )
                raise OverBudget(message, needed)
            self._was_short = True
            log.warning(
                "The budget has room for only part of this round. %s would cover it all", dollars(needed)
            )
        await self._submit()
        return self._state.store.has_open_batches()

    async def _submit(self) -> None:
        keys = list(self._lines)
        while keys and self._submitted < self._most_batches:
            sent, rest = keys[: self._max_items], keys[self._max_items :]
            try:
                await self._create(sent)
                keys, self._submitted = rest, self._submitted + 1
            except CallFailed as refusal:
                # The size that an endpoint takes can be less than the provider's own.
                if len(sent) == 1 or not isinstance(refusal, BatchTooLarge):
                    raise JobStopped(f"a batch was refused: {refusal}") from None
                self._max_items = len(sent) // 2
        self._lines, self._bytes = {}, 0

    async def collect(self, *, cancel: bool, on_wait: Callable[[int, int], None]) -> None:
        """Wait for every open batch, and keep its replies."""
        self._cancelled = cancel
        query = "SELECT token, ids, items, submitted_at, state FROM batches WHERE state != 'collected'"
        await self._discard_files()
        if not (rows := self._db.execute(query).fetchall()):
            return
        unfinished = [await self._identified(*row) for row in rows]
        for batch in unfinished if cancel else ():
            await self._cancel(batch)
        sent = self._provider.request(PROBE, cache=False)
        settled, refused = 0, []
        for number, batch in enumerate(unfinished):
            on_wait(len(unfinished) - number, sum(later.items for later in unfinished[number:]))
            try:
                for batch_id in batch.ids:
                    ended = await self._wait(batch_id)
                    for path in ended.result_paths:
                        settled += await self._retried(partial(self._keep_all, path, batch.token, sent))
                    if ended.queue_full:
                        refused.append(batch.items)
                    elif ended.failure:
                        self._stop = JobStopped(f"a batch failed: {self._provider.redact(ended.failure)}")
            except NotFound as error:
                if not cancel:
                    raise JobStopped(f"a batch is gone ({error}). --cancel-batches gives it up") from None
            ids = orjson.dumps(batch.ids if batch.is_certain else [])
            self._db.execute("UPDATE batches SET ids = ? WHERE token = ?", (ids, batch.token))
            self._forget(batch.token, "UPDATE batches SET state = 'kept' WHERE token = ?")
            await self._discard_files()
        self._reserved = self._unaffordable = self._submitted = 0
        await self._learn_from_round(settled, len(unfinished), refused)

    async def _discard_files(self) -> None:
        """Users' text does not stay on the account, once its replies are safe on our disk."""
        for token, ids in self._db.execute("SELECT token, ids FROM batches WHERE state = 'kept'").fetchall():
            await asyncio.to_thread(self._state.sync)
            for batch_id in orjson.loads(ids):
                try:
                    await self._retried(partial(self._api.discard, batch_id))
                except JobStopped as error:
                    log.warning("The files of batch %s could not be deleted: %s", batch_id, error)
            self._forget(token, "UPDATE batches SET state = 'collected' WHERE token = ?")

    async def _learn_from_round(self, settled: int, batches: int, refused: list[int]) -> None:
        """The provider's queue has a size that it does not state, and other jobs may be filling it."""
        if self._stop:
            raise self._stop
        self._most_batches = max(1, batches - len(refused)) if refused else 2 * self._most_batches
        self._fruitless = 0 if settled else self._fruitless + 1
        if self._fruitless >= _FRUITLESS_ROUNDS[bool(refused)]:
            raise JobStopped(f"{self._fruitless} rounds of batches in a row ended with no reply")
        if refused and not settled:
            self._max_items = max(1, min(refused) // 2)
            await asyncio.sleep(min(0.05 * 2**self._fruitless, 600))

    async def _identified(self, token: str, ids: bytes, items: int, submitted_at: float, state: str) -> _Open:
        if state != "unconfirmed":
            return _Open(token, orjson.loads(ids), items, state == "submitted")
        found = await self._retried(partial(self._find, token, items, submitted_at))
        return _Open(token, found, items, self._api.finds_for_certain)

    async def _cancel(self, batch: _Open) -> None:
        for batch_id in batch.ids:
            if not batch.is_certain:
                log.warning("Batch %s is left to finish, since it may not be this job's", batch_id)
                continue
            with suppress(JobStopped):  # It may have ended already.
                await self._retried(partial(self._api.cancel, batch_id))

    async def _create(self, keys: list[bytes]) -> None:
        token, submitted_at = secrets.token_hex(12), time.time()
        row = (token, len(keys), submitted_at)
        self._db.execute("INSERT INTO batches VALUES (?, '[]', ?, ?, 'unconfirmed')", row)
        self._db.executemany(
            "INSERT INTO queued VALUES (?, ?, ?)", ((key, token, self._lines[key][1]) for key in keys)
        )
        self._state.commit()
        await asyncio.to_thread(self._state.sync)
        attempts = 0

        async def create_once() -> tuple[list[str], str]:
            nonlocal attempts
            attempts += 1
            if attempts > 1 and (ids := await self._find(token, len(keys), submitted_at)):
                return ids, "submitted" if self._api.finds_for_certain else "guessed"
            return [await self._api.create([self._lines[key][0] for key in keys], token)], "submitted"

        try:
            created: tuple[list[str], str] = await self._retrying.copy()(create_once)
        except (TryAgain, LookupError, TypeError, ValueError) as fault:
            raise JobStopped(f"the Batch API failed: {fault}") from None
        except CallFailed, JobStopped:
            if attempts == 1:  # The refusal is then certain.
                self._forget(token, "DELETE FROM batches WHERE token = ?")
            raise
        ids, state = created
        self._db.execute(
            "UPDATE batches SET ids = ?, state = ? WHERE token = ?", (orjson.dumps(ids), state, token)
        )
        self._state.commit()
        log.info("Submitted a batch of %s requests", f"{len(keys):,}")

    async def _find(self, token: str, items: int, submitted_at: float) -> list[str]:
        rows = self._db.execute("SELECT ids FROM batches WHERE state != 'guessed'")
        known = {batch_id for (ids,) in rows for batch_id in orjson.loads(ids)}
        return [found for found in await self._api.find(token, items, submitted_at) if found not in known]

    async def _wait(self, batch_id: str) -> Ended:
        pause = 0.1
        while not (ended := await self._retried(partial(self._api.ended, batch_id))):
            await asyncio.sleep(pause := min(pause * 1.3, 60))
        return ended

    async def _keep_all(self, path: str, token: str, sent: Json) -> int:
        settled = 0
        async for outcome in self._api.outcomes(path):
            with suppress(ValueError):  # Not one of our ids, in a batch that only looked like ours.
                key = bytes.fromhex(outcome.custom_id)
                query = "DELETE FROM queued WHERE key = ? AND token = ? RETURNING chars"
                for (chars,) in self._db.execute(query, (key, token)).fetchall():
                    settled += self._keep(key, chars, outcome, sent)
                    self._state.commit_soon()
        return settled

    def _keep(self, key: bytes, chars: int, outcome: Outcome, sent: Json) -> bool:
        try:
            reply = interpret(self._provider, outcome.status, outcome.body, {}, sent)
        except Declined as refusal:
            reply = refusal.as_reply()
        except TryAgain as fault:
            return fault.cause is not Cause.PARAMETER and self._count_attempt(key, str(fault))
        except CallFailed as error:
            self._errors[key] = error
            return True
        except JobStopped as error:
            self._stop = error
            return True
        self._thinking.learn(reply)
        self._budget.charge(reply.usage, chars, reply.model)
        if why := why_no_answer(reply):
            return self._count_attempt(key, why)
        self._state.store.add_reply(key, reply)
        return True

    def _count_attempt(self, key: bytes, why: str) -> bool:
        self._attempts[key] += 1
        if self._attempts[key] == ATTEMPTS:
            self._errors[key] = CallFailed(f"{why}, {ATTEMPTS} times")
        return key in self._errors

    def _forget(self, token: str, statement: str) -> None:
        self._db.execute("DELETE FROM queued WHERE token = ?", (token,))
        self._db.execute(statement, (token,))
        self._state.commit()

    async def _retried[T](self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            result: T = await self._retrying.copy()(request)
        except (TryAgain, CallFailed, LookupError, TypeError, ValueError) as fault:
            raise JobStopped(f"the Batch API failed: {fault}") from None
        return result
