"""Looking at a job without calling its model: what it will cost, and what lies behind a result."""

from contextlib import closing, suppress
from dataclasses import dataclass
from random import Random
from time import perf_counter

from code4uie.call.model import Reply
from code4uie.call.prices import BATCH_DISCOUNT
from code4uie.errors import CallFailed, InputError, PromptTooLong
from code4uie.job.feed import Item, Load, loads, retrieve
from code4uie.job.inputs import Inputs
from code4uie.job.plan import Plan
from code4uie.job.replies import key_of
from code4uie.job.run import Job
from code4uie.job.solve import Solver
from code4uie.job.state import JobState
from code4uie.job.store import Store, existing_store, has_state
from code4uie.parse import parse_imports
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import estimate_tokens
from code4uie.records import Record
from code4uie.retrieve.index import Search

_SAMPLE = 400
_PILOT_CALLS = 10
_ASSUMED_REASONING_TOKENS = 300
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
    """US dollars with no help from a cache, or None where the model is free."""
    price_basis: str
    budget_needed: float
    """With what is spent. A Batch API needs more than the cost, as it sets aside the most for all at once."""
    seconds: float
    time_basis: str
    disk_bytes: int
    sample: Prompt | None


@dataclass(frozen=True)
class Exchange:
    prompt: Prompt
    reply: str
    cut_off: bool


def forecast(job: Job, search: Search | None) -> Forecast:
    with job.opened(preview=True) as (job, state):
        return forecast_from(job, state, state.store, search)


def expected_cost(search: Search | None, job: Job, state: JobState, seconds: float) -> float | None:
    """For a running job, from another thread."""
    with closing(existing_store(job.output) or Store(None)) as store:
        store.migrate()
        store.endpoints = state.store.endpoints
        return forecast_from(job, state, store, search, seconds).cost


def forecast_from(
    job: Job, state: JobState, store: Store, search: Search | None, seconds: float = float("inf")
) -> Forecast:
    """Counts the input, and writes the prompts of an even sample. After `seconds`, the rest is inferred."""
    deadline, random = perf_counter() + seconds, Random(0)
    sample: list[Item] = []
    documents = bad_rows = pieces = text_bytes = 0
    scale = 1.0
    for load in loads(job.inputs, job.plan, store, job.limit, prune=job.prune):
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
    ledger = state.ledger
    has_pilot = ledger.calls >= _PILOT_CALLS and ledger.measured_chars
    count = ledger.tokens_in if has_pilot else job.target.count_tokens
    sample = [
        item for item in sample[: 50 if seconds < 1 else None] if not job.plan.unknown_event(item.piece)
    ]
    retrieve(Load(items=sample), job.plan, search)
    prices, thinking = job.target.prices, job.target.thinking
    if job.target.reasons:
        thinking.expect()
    unpaid: list[tuple[float, Prompt]] = []
    seen: set[bytes] = set()
    written = 0.0
    for item in sample:
        calls_of_item = _calls(job, item, store, seen)
        unpaid += calls_of_item
        written += _answer_tokens(job.plan, item) * bool(calls_of_item)
    scale_of_sample = pieces * scale / (len(sample) or 1)
    calls = round(scale_of_sample * sum(share for share, _ in unpaid))
    given = round(scale_of_sample * sum(share * count(prompt) for share, prompt in unpaid))
    most = scale_of_sample * sum(share * prices.most(thinking.with_room(prompt)) for share, prompt in unpaid)
    if has_pilot:
        written = round(calls * ledger.output_tokens / ledger.calls)
    else:
        written = round(scale_of_sample * written) + calls * _ASSUMED_REASONING_TOKENS * bool(thinking.room)
    cost = prices.total((given, written, 0, 0), given // (calls or 1)) * (
        BATCH_DISCOUNT if job.batch_api else 1
    )
    duration, basis = _duration(job, calls, given + written)
    return Forecast(
        documents=round(documents * scale),
        bad_rows=bad_rows,
        calls=calls,
        input_tokens=given,
        output_tokens=written,
        cost=None if prices.is_free else cost,
        price_basis=prices.basis,
        budget_needed=ledger.cost + ledger.unconfirmed + (most * BATCH_DISCOUNT if job.batch_api else cost),
        seconds=duration,
        time_basis=basis,
        disk_bytes=round((text_bytes + 50 * documents) * scale + 40 * calls + 14 * written),
        sample=job.plan.first_prompt(sample[0].piece, sample[0].picks) if sample else None,
    )


class _Replay:
    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model
        self.exchanges: list[Exchange] = []

    async def ask(self, prompt: Prompt, *, urgent: bool) -> Reply:
        if not (reply := self._store.reply(key_of(self._model, prompt))):
            raise PromptTooLong  # As it may have been, in which case a shorter one follows.
        self.exchanges.append(Exchange(prompt, reply.text, reply.cut_off))
        return reply

    def ask_again_next_run(self, prompt: Prompt) -> None:
        """Nothing is noted, as no run is under way."""


async def explain(job: Job, search: Search | None, document_id: str) -> list[Exchange]:
    """Write the document's prompts again, and find the reply that was kept for each."""
    if not (job.output and has_state(job.output)):
        raise InputError("explaining a result needs the output file of a job that has run")
    found = next(
        (row for row in job.inputs.rows() if isinstance(row, Record) and row.id == document_id), None
    )
    if not found:
        raise InputError(f"the input has no document with the id {document_id!r}")
    with job.opened(preview=True) as (job, state):
        replay = _Replay(state.store, job.target.identity)
        for load in loads(Inputs([found], labels=True, output=None), job.plan, None, 1):
            retrieve(load, job.plan, search)
            for item in load.items:
                with suppress(CallFailed):
                    await Solver(job.plan, replay).solve(item.piece, item.picks)
    if not replay.exchanges:
        raise InputError(f"the job holds no reply for document {document_id!r} with these settings")
    return replay.exchanges


def _calls(job: Job, item: Item, store: Store, seen: set[bytes]) -> list[tuple[float, Prompt]]:
    """The prompts that a piece has still to pay for, each with the chance that it is sent."""
    plan, text = job.plan, item.piece.text
    first = plan.first_prompt(item.piece, item.picks)
    if (key := key_of(job.target.identity, first)) in seen:
        return []
    seen.add(key)
    reply = store.reply(key)
    calls = [] if reply else [(1.0, first)]
    if plan.stages == 2:
        examples = map(plan.recipe.example, item.picks[:2])
        guesses = [tuple(dict.fromkeys(cls for cls, _ in plan.recipe.items(e))) for e in examples]
        if reply:
            guesses = [parse_imports(reply.text, text, plan.schema, plan.task)[0]]
        for classes in filter(None, guesses := guesses or [plan.recipe.classes[-2:]]):
            second = plan.recipe.second_stage(text, item.picks, classes)
            calls += [(1 / len(guesses), second)] * (not store.reply(key_of(job.target.identity, second)))
    return calls


def _answer_tokens(plan: Plan, item: Item) -> float:
    """A piece's answer is taken to be like its examples'."""
    examples = [plan.recipe.example(pick) for pick in item.picks]
    if not examples:
        return estimate_tokens(item.piece.text)
    answers = sum(estimate_tokens(plan.recipe.answer(example)) for example in examples)
    return answers * len(item.piece.text) / sum(len(e.text) for e in examples) + 8 * (plan.stages - 1)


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
