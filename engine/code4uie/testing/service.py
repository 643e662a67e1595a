"""The provider behind every wire: it admits a call, queues it, answers it and bills it."""

import asyncio
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from inspect import isawaitable
from math import ceil
from random import Random
from time import monotonic

from code4uie.testing.cache import UNCACHED, Lookup, PrefixCache
from code4uie.testing.exchange import Completion, Ending, Fault, Json, Limits, Request
from code4uie.testing.quota import Quota
from code4uie.testing.settings import Settings, Stats
from code4uie.testing.wires import ANTHROPIC, Wire, require


@dataclass(slots=True)
class Call:
    """A request that has been checked and measured."""

    wire: Wire
    request: Request
    limits: Limits
    room: int | None
    lookup: Lookup
    completion: Completion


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
        self._in_flight = self._serving = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    def prepare(self, wire: Wire, request: Request) -> Call:
        settings = self.settings
        if settings.record:
            self.requests.append(request)
        try:
            limits = wire.limits(request, settings)
            cap = 1 if limits.cap is None else limits.cap
            require(isinstance(cap, int) and cap >= 1, "The token cap must be a whole number above 0.")
            require(all(isinstance(stop, str) for stop in limits.stops), "Stop sequences must be strings.")
        except (AttributeError, TypeError) as error:
            raise Fault(400, message=f"A parameter has the wrong type: {error}") from None
        tokens = self.tokens(request)
        room = wire.fit(request, limits, tokens, settings)
        if wire.name == "ollama":  # It may have cut the prompt.
            tokens = self.tokens(request)
        lookup = UNCACHED
        if (minimum := settings.cache_min_tokens) is not None and tokens >= minimum:
            count = settings.count_tokens
            lookup = self._cache.look_up(request, count, minimum=minimum, look_back=wire.look_back)
        return Call(wire, request, limits, room, lookup, Completion(tokens, lookup.read, lookup.written))

    def tokens(self, request: Request) -> int:
        count = self.settings.count_tokens
        return sum([count(block.text) for block in request.blocks])

    async def serve(self, call: Call) -> Json:
        """Answer an online call, which unlike a batch's item meets the quota and takes time."""
        self._admit(call)
        self._in_flight += 1
        self.stats.peak_in_flight = max(self.stats.peak_in_flight, self._in_flight)
        try:
            await self._take_slot()
            if self.settings.latency:
                await asyncio.sleep(self.settings.latency)
            reply = await self.complete(call)
        finally:
            self._in_flight -= 1
            self._serving -= 1
            self._fill_slots()
        if quota := self._current_quotas(call.wire).get("output-tokens"):
            quota.charge(call.completion.output)
        return reply

    async def complete(self, call: Call) -> Json:
        completion, stats = call.completion, self.stats
        try:
            self._generate(call, await self._ask(call.request))
        except Fault:
            stats.failed += 1
            raise
        self._cache.store(call.lookup)
        stats.answered += 1
        stats.input_tokens += completion.input
        stats.output_tokens += completion.output
        stats.cache_read_tokens += completion.cache_read
        stats.cache_write_tokens += completion.cache_write
        return call.wire.reply(call.request, completion)

    def limit_headers(self, wire: Wire) -> dict[str, str]:
        quotas = self._current_quotas(wire) if self.settings.limit_headers else {}
        return wire.limit_headers({unit: quota.reading() for unit, quota in quotas.items()}) if quotas else {}

    def forget_calls(self) -> None:
        """After a stop, nothing is in flight."""
        self._in_flight = self._serving = 0
        self._queue.clear()

    def _current_quotas(self, wire: Wire) -> dict[str, Quota]:
        settings, current = self.settings, {}
        limits = settings.rpm, settings.tpm, settings.output_tpm if wire is ANTHROPIC else None
        if not any(limits):
            return {}
        for (unit, quota), limit in zip(self._quotas.items(), limits, strict=True):
            if limit:
                quota.advance(monotonic(), limit, stepwise=settings.fixed_window)
                current[unit] = quota
        return current

    def _admit(self, call: Call) -> None:
        tokens, stats = call.wire.charge(call.completion, call.limits), self.stats
        costs = {"requests": 1, "tokens": tokens, "output-tokens": 0}
        quotas = self._current_quotas(call.wire)
        if refusal := self._refusal(quotas, costs):
            stats.refused += 1
            raise refusal
        for unit, quota in quotas.items():
            quota.charge(costs[unit])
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

    async def _take_slot(self) -> None:
        self._fill_slots()
        if self._full():
            turn = asyncio.get_running_loop().create_future()
            self._queue.append(turn)
            await turn
        else:
            self._serving += 1

    def _fill_slots(self) -> None:
        while self._queue and not self._full():
            self._serving += 1
            if not (turn := self._queue.popleft()).done():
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

    def _generate(self, call: Call, answer: str | Ending) -> None:
        """Fill in the completion with as much of `text` as the stops, the cap and the context allow."""
        completion, limits, count = call.completion, call.limits, self.settings.count_tokens
        text, completion.chosen = (answer, None) if isinstance(answer, str) else (answer.text, answer)
        for stop in limits.stops:
            if stop and stop in text:
                text, completion.end, completion.stop = text[: text.index(stop)], "stop", stop
        reasoning = self.settings.reasoning_tokens if limits.thinks else 0
        output = reasoning + count(text)
        room = min([bound for bound in (output, limits.cap, call.room) if bound is not None])
        if output > room:
            output, reasoning = room, min(reasoning, room)
            fits = bisect_right(range(1, len(text)), room - reasoning, key=lambda end: count(text[:end]))
            text, completion.stop = text[:fits], None
            completion.end = "cap" if room == limits.cap else "context"
        completion.text, completion.output, completion.reasoning = text, output, reasoning
