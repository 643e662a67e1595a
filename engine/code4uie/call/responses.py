"""What a response means. Servers word the same few things in many ways, whichever wire they speak."""

import re
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, NamedTuple

from code4uie.call.faults import Cause, Declined, TryAgain
from code4uie.call.model import Reply, Usage
from code4uie.errors import CallFailed, JobStopped, PromptTooLong
from code4uie.prompt.tokens import TOKENS_A_MESSAGE, estimate_tokens
from code4uie.records import Json

NORMAL_ENDINGS = {"stop", "stop_sequence", "end_turn", "end", "eos", "eos_token", "complete", "finished"}
_OUT_OF_ROOM = re.compile(r"length|max_\w*tokens|context_window|token_limit")
_FILTERED = re.compile(r"content_filter|refusal|safety|prohibited|blocklist|spii|sensitive|guardrail")

_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|funds)|credit.balance|credits are depleted|key limit exceeded"
    r"|billing.(hard.limit|not.active|error)|spend(ing)?.(limit|cap)|usage_limit_(exceeded|reached)"
    r"|API usage limits",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"api.key.(is )?(invalid|not valid|expired|was reported)|(valid|incorrect|expired|missing).(x-)?api.key"
    r"|authentication_error|unauthenticated",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.length|prompt is too long|exceed_context_size|input token count|request.too.large"
    r"|max_(completion_)?tokens.{0,20}(too large|>)",
    re.IGNORECASE,
)
_TEXT_REFUSED = re.compile(
    r"content_filter|content.(management.|filtering.)?policy|invalid_prompt|prompt was flagged|moderation"
    r"|prohibited_content|content exists risk|data_?inspection_?failed",
    re.IGNORECASE,
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


class RateLimit(NamedTuple):
    """One limit as a response's headers state it."""

    unit: str
    per_minute: float
    taken: float | None
    """How much of it is now used."""


class BadRequest(CallFailed):
    """A 400 with no known cause, which may be one of the request's fields."""


def reply_of(text: str, usage: Usage, ending: str | None, model: str | None) -> Reply:
    reason = str(ending).lower()
    if reason in NORMAL_ENDINGS:
        return Reply(text, usage, model=model)
    # Gemini stops a reply that quotes at length, and may well finish it when asked again.
    if _FILTERED.search(reason) and "recitation" not in reason:
        raise Declined(f"the model declined: {ending}", usage)
    cut_off = bool(_OUT_OF_ROOM.search(reason))
    return Reply(text, usage, cut_off=cut_off, interrupted=not cut_off, model=model)


def error_of(status: int, body: Any, headers: Mapping[str, str], redact: Callable[[str], str]) -> Exception:
    """Sort a failure into: try again, fail this item, or stop the job."""
    complaint = complaint_in(body)
    message = f"HTTP {status}: {redact(_message(body))[:300]}"
    after = _retry_after(headers, body)
    if _NO_CREDIT.search(complaint) or (status == 402 and after is None):
        return JobStopped(f"the account is out of credit ({message})")
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(complaint)):
        return JobStopped(f"the endpoint refused the key ({message})")
    if status == 413 or (status in (400, 422, 429) and _TOO_LONG.search(complaint)):
        return PromptTooLong(message)
    if status in (400, 403, 422) and _TEXT_REFUSED.search(complaint):
        return Declined(f"the provider declined the text ({message})", Usage())
    if status in (403, 404):
        return TryAgain(Cause.REJECTED, message)
    if status in (405, 407) or 300 <= status < 400:
        return JobStopped(f"the endpoint does not take calls at this URL ({message})")
    retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    if retry or (retry is None and (status in (402, 408, 409, 429) or status >= 500)):
        return TryAgain(Cause.QUOTA if status in (402, 429) else Cause.SERVER, message, after)
    return (BadRequest if status in (400, 422) else CallFailed)(message)


def ran_out_of_room(status: int, body: Any) -> bool:
    """OpenAI answers with a 400, not a cut-off reply, when reasoning has used the whole cap."""
    return status == 400 and "could not finish the message" in complaint_in(body).lower()


def cut_off_body(sent: Json) -> Json:
    """The response that a request would have had if its cap, all spent on reasoning, were not an error."""
    contents = [message["content"] for message in sent["messages"]]
    texts = [content if isinstance(content, str) else content[0]["text"] for content in contents]
    usage = {
        "prompt_tokens": sum(estimate_tokens(text) + TOKENS_A_MESSAGE for text in texts),
        "completion_tokens": sent.get("max_completion_tokens") or sent.get("max_tokens"),
    }
    return {"choices": [{"message": {}, "finish_reason": "length"}], "usage": usage}


def complaint_in(body: Any) -> str:
    """What an error says of itself, without any input that it echoes. A web page says nothing."""
    if isinstance(body, list):
        return " ".join(map(complaint_in, body))
    if not isinstance(body, dict):
        return "" if str(body).lstrip().startswith("<") else str(body)
    names = "error type code param message details error_code reason detail loc msg metadata error_type raw"
    return " ".join(complaint_in(body[name]) for name in names.split() if body.get(name))


def number(text: str | None) -> float | None:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else None


def duration(text: str) -> float:
    """The seconds in `120ms`, `2m59.5s` or `7`."""
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+\.?\d*)(ms|[smh]?)", text))


def _message(body: Any) -> str:
    if isinstance(body, list) and body:  # Gemini wraps its error in a list.
        return _message(body[0])
    for name in ("error", "message"):
        if isinstance(body, dict) and body.get(name):
            return _message(body[name])
    return " ".join(str(body).split())


def _retry_after(headers: Mapping[str, str], body: Any) -> float | None:
    if milliseconds := number(headers.get("retry-after-ms")):
        return milliseconds / 1000
    if not (given := headers.get("retry-after")):
        delay = re.search(r"retryDelay\W{1,9}([\d.]+s)", str(body))  # Google's way.
        return duration(delay[1]) if delay else milliseconds
    try:
        return max(0.0, parsedate_to_datetime(given).timestamp() - time())
    except ValueError:
        return number(given)
