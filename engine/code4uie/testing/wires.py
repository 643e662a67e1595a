"""Each provider's way of asking, answering, refusing and charging."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from itertools import count
from math import ceil
from time import time
from typing import Any, NamedTuple

import orjson

from code4uie.testing.exchange import Block, Call, Fault, Json, Raw, Request
from code4uie.testing.quota import Quota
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


class Endings(NamedTuple):
    finished: str = "stop"
    stop: str = "stop"
    cap: str = "length"
    context: str = "length"


class Wire(ABC):
    name: str
    key_headers: tuple[str, ...] = ("Authorization",)
    roles: Collection[str]
    marker = ""
    """The field of a content part that makes it a cache breakpoint."""
    look_back = 1
    endings = Endings()

    def read(self, body: Any, headers: Mapping[str, str], *, batched: bool = False) -> Request:
        try:
            body = orjson.loads(body) if isinstance(body, bytes) else body
            require(isinstance(body["model"], str), "model must be a string.", param="model")
            require(body["messages"], "At least one message is required.", param="messages")
            blocks = self.blocks(body)
            if len(blocks) > MAX_BREAKPOINTS and sum(block.breakpoint for block in blocks) > MAX_BREAKPOINTS:
                raise Fault(400, message=f"At most {MAX_BREAKPOINTS} cache breakpoints are allowed.")
            return Request(self.name, body, headers, blocks, batched)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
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
    def check(self, request: Request, settings: Settings) -> Call:
        """Check the request's parameters, and read those that shape the reply."""

    @abstractmethod
    def fit(self, call: Call, settings: Settings) -> None:
        """Note how much context is left for the reply, or react to an overflow."""

    @abstractmethod
    def reply(self, call: Call) -> Json: ...

    @abstractmethod
    def error(self, fault: Fault) -> Json: ...

    def body_of(self, fault: Fault) -> Any:
        return fault.body if isinstance(fault, Raw) else self.error(fault)

    def charge(self, call: Call) -> int:
        """What a call takes from the token quota, up front."""
        return max(call.input, call.cap or 0)

    def limit_headers(self, quotas: Mapping[str, Quota]) -> dict[str, str]:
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

    def check(self, request: Request, settings: Settings) -> Call:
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
        return Call(request, body.get("max_completion_tokens", body.get("max_tokens")), stops, thinks)

    def fit(self, call: Call, settings: Settings) -> None:
        if (context := settings.context_tokens) is not None:
            wanted, call.room = call.input + (call.cap or 0), context - call.input
            message = f"This model's maximum context length is {context} tokens. You requested {wanted}."
            require(wanted <= context, message, param="messages", code="context_length_exceeded")

    def reply(self, call: Call) -> Json:
        message = {"role": "assistant", "content": call.text, "refusal": None}
        cached = {"cached_tokens": call.cache_read, "cache_write_tokens": call.cache_write}
        usage = {
            "prompt_tokens": call.input,
            "completion_tokens": call.output,
            "total_tokens": call.input + call.output,
            "prompt_tokens_details": cached,
            "completion_tokens_details": {"reasoning_tokens": call.reasoning},
        }
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time()),
            "model": call.request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": call.end, "logprobs": None}],
            "usage": usage,
        }

    def error(self, fault: Fault) -> Json:
        otherwise = "server_error" if fault.status >= 500 else "invalid_request_error"
        kind = fault.type or ("rate_limit_error" if fault.status == 429 else otherwise)
        usual_code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(fault.status)
        code = fault.code or (None if fault.type else usual_code)
        return {"error": {"message": fault.message, "type": kind, "param": fault.param, "code": code}}

    def limit_headers(self, quotas: Mapping[str, Quota]) -> dict[str, str]:
        headers: dict[str, str] = {}
        for unit, quota in quotas.items():
            limit, remaining, reset = quota.reading()
            parts = {"limit": limit, "remaining": remaining, "reset": _duration(reset)}
            headers |= {f"x-ratelimit-{part}-{unit}": str(value) for part, value in parts.items()}
        return headers


class Anthropic(Wire):
    name = "anthropic"
    key_headers = ("x-api-key", "Authorization")
    roles = frozenset({"user", "assistant"})
    marker = "cache_control"
    look_back = 20
    endings = Endings("end_turn", "stop_sequence", "max_tokens", "model_context_window_exceeded")

    def blocks(self, body: Json) -> list[Block]:
        system = body.get("system") or []
        if isinstance(system, str):
            system = [{"type": "text", "text": system}]
        blocks = (self._parts("system", system, -1) if system else []) + super().blocks(body)
        require(all(block.text for block in blocks), "messages: text content blocks must be non-empty")
        if body.get("cache_control"):
            blocks[-1].breakpoint = True
        return blocks

    def check(self, request: Request, settings: Settings) -> Call:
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
        thinking = (body.get("thinking") or {}).get("type")
        return Call(request, body["max_tokens"], stops, thinking not in ("disabled", "between_tools"))

    def fit(self, call: Call, settings: Settings) -> None:
        if (context := settings.context_tokens) is not None:
            require(call.input <= context, f"prompt is too long: {call.input} tokens > {context} maximum")
            call.room = context - call.input

    def reply(self, call: Call) -> Json:
        thought = {"type": "thinking", "thinking": THOUGHT, "signature": "simulated"}
        content = [thought] if call.reasoning else []
        if call.text:
            content.append({"type": "text", "text": call.text})
        usage = {
            "input_tokens": call.input - call.cache_read - call.cache_write,
            "cache_read_input_tokens": call.cache_read,
            "cache_creation_input_tokens": call.cache_write,
            "output_tokens": call.output,
            "service_tier": "batch" if call.request.batched else "standard",
        }
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": call.request.body["model"],
            "content": content,
            "stop_reason": call.end,
            "stop_sequence": call.stop,
            "usage": usage,
        }

    def error(self, fault: Fault) -> Json:
        otherwise = "api_error" if fault.status >= 500 else "invalid_request_error"
        kind = fault.type or _ERROR_TYPES.get(fault.status, otherwise)
        details = {"details": {"error_code": fault.code}} if fault.code else {}
        error = {"type": kind, "message": fault.message, **details}
        return {"type": "error", "error": error, "request_id": new_id("req_")}

    def charge(self, call: Call) -> int:
        return call.input - call.cache_read

    def limit_headers(self, quotas: Mapping[str, Quota]) -> dict[str, str]:
        units = {("input-tokens" if unit == "tokens" else unit): q.reading() for unit, q in quotas.items()}
        if tokens := [reading for unit, reading in units.items() if unit != "requests"]:
            units["tokens"] = min(tokens, key=lambda reading: reading[1])
        headers: dict[str, str] = {}
        for unit, (limit, remaining, reset) in units.items():
            shown = remaining if unit == "requests" else round(remaining, -3)
            parts = {"limit": limit, "remaining": shown, "reset": rfc3339(time() + reset)}
            headers |= {f"anthropic-ratelimit-{unit}-{part}": str(value) for part, value in parts.items()}
        return headers


class Ollama(Wire):
    name = "ollama"
    roles = frozenset({"system", "user", "assistant"})

    def _parts(self, role: str, parts: list[Json], number: int) -> list[Block]:
        raise Fault(400, message="json: cannot unmarshal messages.content into a value of type string")

    def check(self, request: Request, settings: Settings) -> Call:
        options = request.body.get("options") or {}
        cap = options.get("num_predict", -1)
        thinks = request.body.get("think") is not False
        return Call(request, cap if cap > 0 else None, options.get("stop") or [], thinks)

    def fit(self, call: Call, settings: Settings) -> None:
        body = call.request.body
        if (context := (body.get("options") or {}).get("num_ctx", settings.context_tokens)) is not None:
            if call.input > context:
                require(body.get("truncate") is not False, "the input length exceeds the context length")
                _truncate(call, context, settings.count_tokens)
            call.room = context - call.input if body.get("shift") is False else None

    def reply(self, call: Call) -> Json:
        thinking = {"thinking": THOUGHT} if call.reasoning else {}
        return {
            "model": call.request.body["model"],
            "created_at": rfc3339(time()),
            "message": {"role": "assistant", "content": call.text, **thinking},
            "done": call.end is not None,
            "done_reason": call.end,
            "prompt_eval_count": call.input,
            "eval_count": call.output,
        }

    def error(self, fault: Fault) -> Json:
        return {"error": fault.message}


OPENAI, ANTHROPIC, OLLAMA = OpenAI(), Anthropic(), Ollama()

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def _duration(seconds: float) -> str:
    """As Go prints one: 120ms, 1.5s, 6m0s."""
    minutes, milliseconds = divmod(ceil(seconds * 1000), 60_000)
    if minutes:
        return f"{minutes}m{milliseconds / 1000:g}s"
    return f"{milliseconds}ms" if 0 < milliseconds < 1000 else f"{milliseconds / 1000:g}s"


def _truncate(call: Call, context: int, count: Callable[[str], int]) -> None:
    """Silently drop the oldest messages that are not the system's, then cut the last one."""
    blocks = call.request.blocks
    for block in blocks[:-1]:
        if call.input > context and block.role != "system":
            blocks.remove(block)
            call.input -= count(block.text)
    if call.input > context:
        del blocks[:-1]
        last = blocks[0].text
        blocks[0].text = last[len(last) - len(last) * (context // 2) // call.input :]
        call.input = count(blocks[0].text)
