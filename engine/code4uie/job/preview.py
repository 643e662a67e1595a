"""Looking at a job without calling its model: what it will cost, and what lies behind a result."""

import logging
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from random import Random
from statistics import fmean
from time import perf_counter

from code4uie.call.cost import DEFAULT_BUDGET, Ledger, dollars
from code4uie.call.model import Reply, Usage
from code4uie.errors import CallFailed, InputError, PromptTooLong
from code4uie.job.feed import Item, Load, loads, retrieve
from code4uie.job.plan import Plan
from code4uie.job.replies import key_of
from code4uie.job.run import Job
from code4uie.job.solve import Solver
from code4uie.job.store import existing_store
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import estimate_tokens
from code4uie.records import Record
from code4uie.retrieve.index import Search

log = logging.getLogger("code4uie")

_SAMPLE = 400
_PILOT_CALLS = 10
_ASSUMED_CALLS_A_MINUTE = 500
_ASSUMED_LOCAL_TOKENS_A_SECOND = 150


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """What is left of a job. Documents that it has finished are not counted."""

    documents: int
    bad_rows: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    """US dollars with no help from a cache, or None where the price is unknown."""
    seconds: float
    time_basis: str
    disk_bytes: int
    sample: Prompt | None


@dataclass(frozen=True)
class Exchange:
    prompt: Prompt
    reply: str
    cut_off: bool


def forecast(job: Job, search: Search | None, *, seconds: float = float("inf")) -> Forecast:
    """Counts the input, and writes the prompts of an even sample. After `seconds`, the rest is inferred."""
    deadline, random = perf_counter() + seconds, Random(0)
    sample: list[Item] = []
    documents = bad_rows = pieces = text_bytes = 0
    scale = 1.0
    store = existing_store(job.output)
    for load in loads(job.inputs.rows(), job.plan, store, job.limit):
        documents, bad_rows = documents + len(load.documents), bad_rows + len(load.bad_rows)
        text_bytes += sum(len(document.record.to_line()) for document in load.documents)
        for item in load.items:
            pieces += 1
            if len(sample) < _SAMPLE:
                sample.append(item)
            elif (place := random.randrange(pieces)) < _SAMPLE:
                sample[place] = item
        if perf_counter() > deadline and (share := job.inputs.share_read()):
            scale = min(1 / share, job.limit / max(documents, 1) if job.limit else 1 / share)
            break
    count: Callable[[Prompt], int] = job.target.count_tokens
    if store:
        with closing(store):
            ledger = Ledger(**store.fact("ledger") or {})
        if ledger.calls >= _PILOT_CALLS and ledger.measured_chars:
            count = ledger.tokens_in
    sample = [
        item for item in sample[: 50 if seconds < 10 else None] if not job.plan.unknown_event(item.piece)
    ]
    retrieve(Load(items=sample), job.plan, search)
    expected = [_expected(job.plan, item, count) for item in sample] or [(0, 0, 0)]
    calls, given, written = (round(fmean(column) * pieces * scale) for column in zip(*expected, strict=True))
    prices = job.target.prices(job.limits, batch_api=job.batch_api)
    average = Usage(given // (calls or 1), written // (calls or 1))
    duration, basis = _duration(job, calls, given + written)
    return Forecast(
        documents=round(documents * scale),
        bad_rows=bad_rows,
        calls=calls,
        input_tokens=given,
        output_tokens=written,
        cost=prices.cost(average) * calls if prices else None,
        seconds=duration,
        time_basis=basis,
        disk_bytes=round((text_bytes + 50 * documents) * scale + 40 * calls + 14 * written),
        sample=job.plan.first_prompt(sample[0].piece, sample[0].picks) if sample else None,
    )


def warn_if_dear(job: Job, search: Search | None) -> None:
    """Tell a user who is about to go to bed that the job will stop at the default budget."""
    if job.limits.budget is None and job.inputs.can_repeat and job.target.prices(job.limits):
        cost = forecast(job, search, seconds=0.3).cost or 0
        if cost > DEFAULT_BUDGET:
            log.warning(
                "This job should cost about %s, but with no --budget it stops at %s",
                dollars(cost),
                dollars(DEFAULT_BUDGET),
            )


async def explain(job: Job, search: Search | None, document_id: str) -> list[Exchange]:
    """Write the document's prompts again, and find the reply that was kept for each."""
    if not (store := existing_store(job.output)):
        raise InputError("explaining a result needs the output file of a job that has run")
    exchanges = []

    async def replay(prompt: Prompt, *, urgent: bool) -> Reply:
        if not (reply := store.reply(key_of(job.target.identity, prompt))):
            raise PromptTooLong  # As it may have been, in which case a shorter one follows.
        exchanges.append(Exchange(prompt, reply.text, reply.cut_off))
        return reply

    rows = (row for row in job.inputs.rows() if isinstance(row, Record) and row.id == document_id)
    found = list(loads(rows, job.plan, None, 1))
    if not any(load.documents for load in found):
        raise InputError(f"the input has no document with the id {document_id!r}")
    with closing(store):
        for load in found:
            retrieve(load, job.plan, search)
            for item in load.items:
                with suppress(CallFailed):
                    await Solver(job.plan, replay).solve(item.piece, item.picks)
    if not exchanges:
        raise InputError(f"the job holds no reply for document {document_id!r} with these settings")
    return exchanges


def _expected(plan: Plan, item: Item, count: Callable[[Prompt], int]) -> tuple[float, float, float]:
    """Calls, tokens in and tokens out for a piece, whose answer is taken to be like its examples'."""
    recipe, text = plan.recipe, item.piece.text
    prompt = plan.first_prompt(item.piece, item.picks)
    examples = [recipe.example(pick) for pick in item.picks]
    answers = [estimate_tokens(recipe.answer(example)) for example in examples]
    written = (
        sum(answers) * len(text) / sum(len(e.text) for e in examples) if examples else estimate_tokens(text)
    )
    calls, given = 1.0, float(count(prompt))
    if plan.stages == 2:
        guesses = [tuple(dict.fromkeys(cls for cls, _ in recipe.items(e))) for e in examples[:2]]
        for classes in (guesses := guesses or [recipe.classes[-2:]]):
            if classes:
                calls += 1 / len(guesses)
                given += count(recipe.second_stage(text, item.picks, classes)) / len(guesses)
        written += 8
    return calls, given, written


def _duration(job: Job, calls: int, tokens: int) -> tuple[float, str]:
    limits = job.limits
    if job.batch_api:
        return 24 * 3600 * job.plan.stages, "at most: a batch may take a day"
    bounds = [
        (60 * used / most, f"at {most:,g} {unit} a minute")
        for used, most, unit in ((calls, limits.rpm, "calls"), (tokens, limits.tpm, "tokens"))
        if most
    ]
    if job.target.service == "local":
        rate = _ASSUMED_LOCAL_TOKENS_A_SECOND
        bounds.append((tokens / rate, f"at {rate} tokens a second, as on a small CPU"))
    rate = _ASSUMED_CALLS_A_MINUTE
    return max(
        bounds, default=(60 * calls / rate, f"if the endpoint allows {rate} calls a minute; --rpm sets that")
    )
