"""What the LLM will cost for some pieces, worked out from their prompts without sending any."""

from collections.abc import Sequence

from code4uie.answer.base import Estimate
from code4uie.answer.llm.plan import Plan
from code4uie.answer.llm.replies import ReplyCache
from code4uie.call.caller import Caller
from code4uie.call.ledger import Ledger
from code4uie.call.prices import BATCH_DISCOUNT
from code4uie.parse import parse_imports
from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import estimate_tokens
from code4uie.records import Record
from code4uie.split import Passage

_PILOT_CALLS = 10
_ASSUMED_REASONING_TOKENS = 300
_ASSUMED_CALLS_A_MINUTE = 500


def estimate(
    plan: Plan,
    caller: Caller,
    replies: ReplyCache,
    ledger: Ledger,
    sample: Sequence[tuple[Record, list[int]]],
    scale: float,
    *,
    batch_api: bool,
) -> Estimate:
    backend, prices = caller.backend, caller.backend.prices
    has_pilot = ledger.calls >= _PILOT_CALLS and ledger.measured_chars
    firsts = {plan.first_prompt(piece, picks): (piece, picks) for piece, picks in sample}
    calls = given = written = most = 0.0
    for first, (piece, picks) in firsts.items():
        unpaid = [
            (scale * chance, p)
            for chance, p in _prompts(plan, replies, first, piece, picks)
            if not replies.kept(p)
        ]
        written += scale * _answer_tokens(plan, piece, picks) * bool(unpaid)
        for weight, prompt in unpaid:
            calls += weight
            given += weight * (ledger.tokens_in(prompt.chars) if has_pilot else backend.count_tokens(prompt))
            most += weight * prices.most(backend.thinking.with_room(prompt))
    if has_pilot:
        written = calls * ledger.output_tokens / ledger.calls
    elif backend.thinking.room:
        written += calls * _ASSUMED_REASONING_TOKENS
    cost = prices.total((given, written, 0, 0), int(given / (calls or 1))) * (
        BATCH_DISCOUNT if batch_api else 1
    )
    seconds, basis = _duration(caller, calls, given + written)
    return Estimate(
        calls=round(calls),
        input_tokens=round(given),
        output_tokens=round(written),
        cost=None if prices.is_free else cost,
        price_basis=prices.basis,
        budget_needed=caller.budget.spent(ledger) + (most * BATCH_DISCOUNT if batch_api else cost),
        seconds=24 * 3600 * plan.stages if batch_api else seconds,
        time_basis="at most: a batch may take a day" if batch_api else basis,
        sample=next(iter(firsts), None),
    )


def _prompts(
    plan: Plan, replies: ReplyCache, first: Prompt, piece: Record, picks: list[int]
) -> list[tuple[float, Prompt]]:
    """A piece's prompts, each with the chance that it is sent. A second stage is guessed from examples."""
    if plan.stages_for(piece) == 1:
        return [(1, first)]
    recipe = plan.recipe
    # A passage holds as many classes as all its examples do, and a sentence as many as one.
    groups = [picks] if picks and isinstance(piece, Passage) else [[pick] for pick in picks[:2]]
    guesses = [recipe.classes_in(group) for group in groups]
    if reply := replies.kept(first):
        guesses = [parse_imports(reply.text, piece.text, plan.schema, plan.task)[0]]
    guesses = guesses or [recipe.classes[-2:]]
    return [(1, first), *((1 / len(guesses), recipe.second_stage(piece, picks, g)) for g in guesses if g)]


def _answer_tokens(plan: Plan, piece: Record, picks: list[int]) -> float:
    """A sentence's answer is taken to be like its examples', and a passage's like the whole pool's.

    A passage's own examples match its most telling words, so they are denser in labels than it is.
    """
    if not picks:
        return estimate_tokens(piece.text)
    if isinstance(piece, Passage) and not piece.events:
        tokens = len(piece.text) * plan.recipe.answer_density
    else:
        examples = [plan.recipe.example(pick) for pick in picks]
        answers = sum(estimate_tokens(plan.recipe.answer(example)) for example in examples)
        tokens = answers * len(piece.text) / sum(len(example.text) for example in examples)
    return tokens + 8 * (plan.stages_for(piece) - 1)


def _duration(caller: Caller, calls: float, tokens: float) -> tuple[float, str]:
    bounds = [
        (60 * used / most, f"at {most:,g} {unit} a minute")
        for used, most, unit in ((calls, caller.limits.rpm, "calls"), (tokens, caller.limits.tpm, "tokens"))
        if most
    ]
    if rate := caller.backend.tokens_a_second:
        bounds.append((tokens / rate, f"at {rate} tokens a second, as on a small CPU"))
    basis = f"if the endpoint allows {_ASSUMED_CALLS_A_MINUTE} calls a minute; --rpm sets that"
    return max(bounds, default=(60 * calls / _ASSUMED_CALLS_A_MINUTE, basis))
