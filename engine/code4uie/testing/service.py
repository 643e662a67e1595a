"""The provider behind every wire: it admits a call, queues it, answers it and bills it."""

import asyncio
from bisect import bisect_right
from collections import deque
from inspect import isawaitable
from math import ceil
from random import Random
from time import monotonic

from code4uie.testing.cache import PrefixCache
from code4uie.testing.exchange import Call, Ending, Fault, Json, Request
from code4uie.testing.quota import Quota
from code4uie.testing.settings import Settings, Stats
from code4uie.testing.wires import ANTHROPIC, Wire, require


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stats = Stats()
        self.requests: list[Request] = []
        self.crash: Exception | None = None
        """The first error that the test's own `answer` raised."""
        self._random = Random(settings.seed)
        self._cache = PrefixCache()
        self._quotas = {"requests": Quota(), "tokens": Quota(), "output-tokens": Quota()}
        self._serving = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    def prepare(self, wire: Wire, request: Request) -> Call:
        settings = self.settings
        if settings.record:
            self.requests.append(request)
        try:
            call = wire.check(request, settings)
            cap = 1 if call.cap is None else call.cap
            require(isinstance(cap, int) and cap >= 1, "The token cap must be a whole number above 0.")
            require(all(isinstance(stop, str) for stop in call.stops), "Stop sequences must be strings.")
        except (AttributeError, TypeError) as error:
            raise Fault(400, message=f"A parameter has the wrong type: {error}") from None
        call.input = self.tokens(request)
        wire.fit(call, settings)
        if (minimum := settings.cache_min_tokens) is not None and call.input >= minimum:
            self._cache.look_up(call, settings.count_tokens, minimum=minimum, look_back=wire.look_back)
        return call

    def tokens(self, request: Request) -> int:
        count = self.settings.count_tokens
        return sum([count(block.text) for block in request.blocks])

    async def serve(self, wire: Wire, call: Call) -> Json:
        """Answer an online call, which unlike a batch's item meets the quota and takes time."""
        self._admit(wire, call)
        stats = self.stats
        stats.peak_in_flight = max(stats.peak_in_flight, self._serving + len(self._queue) + 1)
        self._fill_slots()  # Their number may have been raised.
        if self._full():
            self._queue.append(turn := asyncio.get_running_loop().create_future())
            await turn
        else:
            self._serving += 1
        try:
            if self.settings.latency:
                await asyncio.sleep(self.settings.latency)
            reply = await self.complete(wire, call)
        finally:
            self._serving -= 1
            self._fill_slots()
        if quota := self.quotas(wire).get("output-tokens"):
            quota.used += call.output
        return reply

    async def complete(self, wire: Wire, call: Call) -> Json:
        stats = self.stats
        try:
            self._generate(wire, call, await self._ask(call.request))
        except Fault:
            stats.failed += 1
            raise
        self._cache.store(call)
        stats.answered += 1
        stats.input_tokens += call.input
        stats.output_tokens += call.output
        stats.cache_read_tokens += call.cache_read
        stats.cache_write_tokens += call.cache_write
        return wire.reply(call)

    def forget_calls(self) -> None:
        """After a stop, nothing is in flight."""
        self._serving = 0
        self._queue.clear()

    def quotas(self, wire: Wire) -> dict[str, Quota]:
        settings, current = self.settings, {}
        limits = settings.rpm, settings.tpm, settings.output_tpm if wire is ANTHROPIC else None
        if not any(limits):
            return {}
        for (unit, quota), limit in zip(self._quotas.items(), limits, strict=True):
            if limit:
                quota.advance(monotonic(), limit, stepwise=settings.fixed_window)
                current[unit] = quota
        return current

    def _admit(self, wire: Wire, call: Call) -> None:
        tokens, stats = wire.charge(call), self.stats
        costs = {"requests": 1, "tokens": tokens, "output-tokens": 0}
        quotas = self.quotas(wire)
        if refusal := self._refusal(quotas, costs):
            stats.refused += 1
            raise refusal
        for unit, quota in quotas.items():
            quota.used += costs[unit]
        stats.accepted += 1
        stats.quota_tokens += tokens
        stats.last_accepted = call.request.time
        stats.first_accepted = stats.first_accepted or call.request.time

    def _refusal(self, quotas: dict[str, Quota], costs: dict[str, int]) -> Fault | None:
        settings = self.settings
        if settings.max_queue is not None and self._full() and len(self._queue) >= settings.max_queue:
            return Fault(503, message="server busy, please try again. maximum pending requests exceeded")
        if settings.tpm and costs["tokens"] > settings.tpm:
            sizes = f"Limit {settings.tpm}, Requested {costs['tokens']}"
            return Fault(429, message=f"Request too large on tokens per min (TPM): {sizes}.")
        waits = [(wait, unit) for unit, quota in quotas.items() if (wait := quota.wait(costs[unit]))]
        if not waits:
            return None
        wait, unit = max(waits)
        message = f"Rate limit reached on {unit} per min. Please try again in {wait:.3f}s."
        return Fault(429, message=message, headers={"Retry-After": str(ceil(wait))})

    def _full(self) -> bool:
        return self.settings.slots is not None and self._serving >= self.settings.slots

    def _fill_slots(self) -> None:
        while self._queue and not self._full():
            if not (turn := self._queue.popleft()).done():
                self._serving += 1
                turn.set_result(None)

    async def _ask(self, request: Request) -> str | Ending:
        if self.settings.fail_rate and self._random.random() < self.settings.fail_rate:
            raise Fault(self._random.choice((500, 503)), message="The server had an error.")
        try:
            answer = self.settings.answer(request)
            if not isinstance(answer, str) and isawaitable(answer):
                answer = await answer
            if isinstance(answer, str | Ending):
                return answer
            raise answer if isinstance(answer, Fault) else TypeError(f"answer returned {answer!r}")
        except Fault:
            raise
        except Exception as error:
            self.crash = self.crash or error
            raise Fault(500, message=f"The simulator's answer raised {error!r}") from error

    def _generate(self, wire: Wire, call: Call, answer: str | Ending) -> None:
        """Fill in as much of the answer as the stops, the cap and the context allow."""
        text = answer if isinstance(answer, str) else answer.text
        count, end = self.settings.count_tokens, wire.endings.finished
        for stop in call.stops:
            if stop and stop in text:
                text, end, call.stop = text[: text.index(stop)], wire.endings.stop, stop
        reasoning = self.settings.reasoning_tokens if call.thinks else 0
        output = reasoning + count(text)
        room = min([bound for bound in (output, call.cap, call.room) if bound is not None])
        if output > room:
            output, reasoning = room, min(reasoning, room)
            fits = bisect_right(range(1, len(text)), room - reasoning, key=lambda size: count(text[:size]))
            text, call.stop = text[:fits], None
            end = wire.endings.cap if room == call.cap else wire.endings.context
        call.text, call.output, call.reasoning = text, output, reasoning
        call.end = end if isinstance(answer, str) else answer.reason
