"""Each provider's way of asking, answering, refusing and charging."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from itertools import count
from math import ceil
from time import time
from typing import Any

from code4uie.testing.exchange import Block, Completion, Fault, Json, Limits, Raw, Request, WireName
from code4uie.testing.quota import Reading
from code4uie.testing.settings import Settings

MAX_BREAKPOINTS = 4
THOUGHT = "Let me think."
_serial = count(1)


def new_id(prefix: str) -> str:
    return f"{prefix}{next(_serial):012d}"


def rfc3339(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def require(condition: object, message: str, *, param: str | None = None, code: str | None = None) -> None:
    if not condition:
        raise Fault(400, code=code, message=message, param=param)


class Wire(ABC):
    name: WireName
    key_headers: tuple[str, ...] = ("Authorization",)
    roles: Collection[str]
    marker = ""
    """The field of a content part that makes it a cache breakpoint."""
    look_back = 1

    def read(self, body: Any, headers: Mapping[str, str], *, batched: bool = False) -> Request:
        try:
            require(isinstance(body["model"], str), "model must be a string.", param="model")
            require(body["messages"], "At least one message is required.", param="messages")
            return Request(self.name, body, headers, self.blocks(body), batched)
        except (AttributeError, LookupError, TypeError) as error:
            raise Fault(400, message=f"The body is not a valid chat request: {error!r}") from None

    def blocks(self, body: Json) -> list[Block]:
        blocks = []
        for number, message in enumerate(body["messages"]):
            role, content = message["role"], message["content"]
            if role not in self.roles:
                raise Fault(400, message=f"Unexpected role {role!r}.", param="messages")
            if isinstance(content, str):
                blocks.append(Block(role, content, False, number))
            else:
                blocks += self._parts(role, content, number)
        return blocks

    def _parts(self, role: str, parts: list[Json], number: int) -> list[Block]:
        all_text = all(part["type"] == "text" and isinstance(part["text"], str) for part in parts)
        require(parts and all_text, "Content must be a string or a list of text parts.", param="messages")
        return [Block(role, part["text"], bool(part.get(self.marker)), number) for part in parts]

    @abstractmethod
    def limits(self, request: Request, settings: Settings) -> Limits:
        """Check the request's parameters, and read those that shape the reply."""

    @abstractmethod
    def fit(self, request: Request, limits: Limits, tokens: int, settings: Settings) -> int | None:
        """The tokens of context left for the reply, or the wire's reaction to an overflow."""

    @abstractmethod
    def reply(self, request: Request, completion: Completion) -> Json: ...

    @abstractmethod
    def error(self, fault: Fault) -> Json: ...

    def body_of(self, fault: Fault) -> Any:
        return fault.body if isinstance(fault, Raw) else self.error(fault)

    def charge(self, completion: Completion, limits: Limits) -> int:
        """What a call takes from the token quota, up front."""
        return max(completion.input, limits.cap or 0)

    def limit_headers(self, readings: Mapping[str, Reading]) -> dict[str, str]:
        return {}


class OpenAI(Wire):
    name = "openai"
    key_headers = ("Authorization", "api-key")
    roles = frozenset({"system", "developer", "user", "assistant"})
    marker = "prompt_cache_breakpoint"

    def blocks(self, body: Json) -> list[Block]:
        blocks = super().blocks(body)
        if (body.get("prompt_cache_options") or {}).get("mode") != "explicit":
            blocks[-1].breakpoint = True
        return blocks

    def limits(self, request: Request, settings: Settings) -> Limits:
        body = request.body
        thinks = body.get("reasoning_effort") != "none"
        rejected = settings.rejected
        if rejected is None and settings.reasoning_tokens:
            rejected = ["max_tokens", "stop", "n", *(["temperature"] if thinks else [])]
        for name in rejected or ():
            hint = " Use 'max_completion_tokens' instead." if name == "max_tokens" else ""
            message = f"Unsupported parameter: '{name}' is not supported with this model.{hint}"
            require(name not in body, message, param=name, code="unsupported_parameter")
        stops = body.get("stop") or []
        stops = [stops] if isinstance(stops, str) else stops
        require(len(stops) <= 4, "At most 4 stop sequences are allowed.", param="stop")
        require(not body.get("stream"), "The simulator does not stream.", param="stream")
        _check_breakpoints(request)
        return Limits(body.get("max_completion_tokens", body.get("max_tokens")), stops, thinks)

    def fit(self, request: Request, limits: Limits, tokens: int, settings: Settings) -> int | None:
        if (context := settings.context_tokens) is None:
            return None
        cap = limits.cap or 0
        message = (
            f"This model's maximum context length is {context} tokens. However, you requested "
            f"{tokens + cap} tokens ({tokens} in the messages, {cap} in the completion)."
        )
        require(tokens + cap <= context, message, param="messages", code="context_length_exceeded")
        return context - tokens

    def reply(self, request: Request, completion: Completion) -> Json:
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": completion.text, "refusal": None},
            "finish_reason": _stop_or_length(completion),
            "logprobs": None,
        }
        usage = {
            "prompt_tokens": completion.input,
            "completion_tokens": completion.output,
            "total_tokens": completion.input + completion.output,
            "prompt_tokens_details": {
                "cached_tokens": completion.cache_read,
                "cache_write_tokens": completion.cache_write,
            },
            "completion_tokens_details": {"reasoning_tokens": completion.reasoning},
        }
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time()),
            "model": request.body["model"],
            "choices": [choice],
            "usage": usage,
        }

    def error(self, fault: Fault) -> Json:
        otherwise = "server_error" if fault.status >= 500 else "invalid_request_error"
        kind = fault.type or ("rate_limit_error" if fault.status == 429 else otherwise)
        usual_code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(fault.status)
        code = fault.code or (None if fault.type else usual_code)
        return {"error": {"message": fault.message, "type": kind, "param": fault.param, "code": code}}

    def limit_headers(self, readings: Mapping[str, Reading]) -> dict[str, str]:
        headers = {}
        for unit, (limit, remaining, reset) in readings.items():
            headers[f"x-ratelimit-limit-{unit}"] = str(limit)
            headers[f"x-ratelimit-remaining-{unit}"] = str(remaining)
            headers[f"x-ratelimit-reset-{unit}"] = _duration(reset)
        return headers


class Anthropic(Wire):
    name = "anthropic"
    key_headers = ("x-api-key", "Authorization")
    roles = frozenset({"user", "assistant"})
    marker = "cache_control"
    look_back = 20

    def blocks(self, body: Json) -> list[Block]:
        system = body.get("system") or []
        if isinstance(system, str):
            system = [{"type": "text", "text": system}]
        blocks = (self._parts("system", system, -1) if system else []) + super().blocks(body)
        require(all(block.text for block in blocks), "messages: text content blocks must be non-empty")
        if body.get("cache_control"):
            blocks[-1].breakpoint = True
        return blocks

    def limits(self, request: Request, settings: Settings) -> Limits:
        body, version = request.body, request.headers.get("anthropic-version")
        require(version in ("2023-06-01", "2026-10-21"), "anthropic-version: a known version is required")
        require(body.get("max_tokens") is not None, "max_tokens: Field required")
        no_sampling = version == "2026-10-21" or (settings.reasoning_tokens and settings.rejected is None)
        sampling = ("temperature", "top_p", "top_k") if no_sampling else ()
        for name in (*sampling, *(settings.rejected or ())):
            require(name not in body or name == "max_tokens", f"{name}: not supported for this model")
        if settings.reasoning_tokens:
            require(request.blocks[-1].role == "user", "This model does not support assistant prefill.")
        stops = body.get("stop_sequences") or []
        require(all(stop.strip() for stop in stops), "stop_sequences: each must contain non-whitespace")
        require(not body.get("stream"), "The simulator does not stream.")
        _check_breakpoints(request)
        thinking = (body.get("thinking") or {}).get("type")
        return Limits(body["max_tokens"], stops, thinking not in ("disabled", "between_tools"))

    def fit(self, request: Request, limits: Limits, tokens: int, settings: Settings) -> int | None:
        if (context := settings.context_tokens) is None:
            return None
        require(tokens <= context, f"prompt is too long: {tokens} tokens > {context} maximum")
        return context - tokens

    def reply(self, request: Request, completion: Completion) -> Json:
        content = []
        if completion.reasoning:
            content.append({"type": "thinking", "thinking": THOUGHT, "signature": "simulated"})
        if completion.text:
            content.append({"type": "text", "text": completion.text})
        usage = {
            "input_tokens": completion.input - completion.cache_read - completion.cache_write,
            "cache_read_input_tokens": completion.cache_read,
            "cache_creation_input_tokens": completion.cache_write,
            "output_tokens": completion.output,
            "service_tier": "batch" if request.batched else "standard",
        }
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": completion.chosen.reason if completion.chosen else _STOP_REASONS[completion.end],
            "stop_sequence": completion.stop,
            "usage": usage,
        }

    def error(self, fault: Fault) -> Json:
        otherwise = "api_error" if fault.status >= 500 else "invalid_request_error"
        kind = fault.type or _ERROR_TYPES.get(fault.status, otherwise)
        details = {"details": {"error_code": fault.code}} if fault.code else {}
        error = {"type": kind, "message": fault.message, **details}
        return {"type": "error", "error": error, "request_id": new_id("req_")}

    def charge(self, completion: Completion, limits: Limits) -> int:
        return completion.input - completion.cache_read

    def limit_headers(self, readings: Mapping[str, Reading]) -> dict[str, str]:
        units = {("input-tokens" if unit == "tokens" else unit): value for unit, value in readings.items()}
        if tokens := [reading for unit, reading in units.items() if unit != "requests"]:
            units["tokens"] = min(tokens, key=lambda reading: reading.remaining)
        headers = {}
        for unit, (limit, remaining, reset) in units.items():
            shown = remaining if unit == "requests" else round(remaining, -3)
            headers[f"anthropic-ratelimit-{unit}-limit"] = str(limit)
            headers[f"anthropic-ratelimit-{unit}-remaining"] = str(shown)
            headers[f"anthropic-ratelimit-{unit}-reset"] = rfc3339(time() + reset)
        return headers


class Ollama(Wire):
    name = "ollama"
    roles = frozenset({"system", "user", "assistant"})

    def _parts(self, role: str, parts: list[Json], number: int) -> list[Block]:
        raise Fault(400, message="json: cannot unmarshal messages.content into a value of type string")

    def limits(self, request: Request, settings: Settings) -> Limits:
        options = request.body.get("options") or {}
        cap = options.get("num_predict", -1)
        thinks = request.body.get("think") is not False
        return Limits(cap if cap > 0 else None, options.get("stop") or [], thinks)

    def fit(self, request: Request, limits: Limits, tokens: int, settings: Settings) -> int | None:
        context: int | None = (request.body.get("options") or {}).get("num_ctx", settings.context_tokens)
        if context is None:
            return None
        if tokens > context:
            require(request.body.get("truncate") is not False, "the input length exceeds the context length")
            tokens = _truncate(request.blocks, tokens, context, settings)
        return context - tokens if request.body.get("shift") is False else None

    def reply(self, request: Request, completion: Completion) -> Json:
        thinking = {"thinking": THOUGHT} if completion.reasoning else {}
        return {
            "model": request.body["model"],
            "created_at": rfc3339(time()),
            "message": {"role": "assistant", "content": completion.text, **thinking},
            "done": _stop_or_length(completion) is not None,
            "done_reason": _stop_or_length(completion),
            "prompt_eval_count": completion.input,
            "eval_count": completion.output,
        }

    def error(self, fault: Fault) -> Json:
        return {"error": fault.message}


OPENAI, ANTHROPIC, OLLAMA = OpenAI(), Anthropic(), Ollama()

_STOP_REASONS = {
    "finished": "end_turn",
    "stop": "stop_sequence",
    "cap": "max_tokens",
    "context": "model_context_window_exceeded",
}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def _stop_or_length(completion: Completion) -> str | None:
    if completion.chosen:
        return completion.chosen.reason
    return "length" if completion.end in ("cap", "context") else "stop"


def _check_breakpoints(request: Request) -> None:
    if len(request.blocks) > MAX_BREAKPOINTS:
        marked = sum([block.breakpoint for block in request.blocks])
        require(marked <= MAX_BREAKPOINTS, f"At most {MAX_BREAKPOINTS} cache breakpoints are allowed.")


def _duration(seconds: float) -> str:
    """As Go prints one: 120ms, 1.5s, 6m0s."""
    minutes, milliseconds = divmod(ceil(seconds * 1000), 60_000)
    if minutes:
        return f"{minutes}m{milliseconds / 1000:g}s"
    return f"{milliseconds}ms" if 0 < milliseconds < 1000 else f"{milliseconds / 1000:g}s"


def _truncate(blocks: list[Block], tokens: int, context: int, settings: Settings) -> int:
    """Silently drop the oldest messages that are not the system's, then cut the last one."""
    for block in blocks[:-1]:
        if tokens > context and block.role != "system":
            blocks.remove(block)
            tokens -= settings.count_tokens(block.text)
    if tokens > context:
        last = blocks[-1].text
        kept = len(last) * (context // 2) // tokens
        del blocks[:-1]
        blocks[0].text = last[len(last) - kept :]
        return settings.count_tokens(blocks[0].text)
    return tokens
