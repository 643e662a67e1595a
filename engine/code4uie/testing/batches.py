"""Both Batch APIs. A batch's items are answered when it is first looked at after its time is up."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import time
from typing import Any

import orjson

from code4uie.testing.exchange import Fault, Json, Raw
from code4uie.testing.service import Service
from code4uie.testing.wires import ANTHROPIC, OPENAI, Wire, new_id, require, rfc3339

DAY = 24 * 3600


@dataclass
class Batch:
    id: str
    items: dict[str, Any]
    headers: Mapping[str, str]
    fields: Json = field(default_factory=dict)
    """What OpenAI shows of it besides its status."""
    tokens: int = 0
    created: float = field(default_factory=time)
    cancelled: float | None = None
    ended: float | None = None
    outcomes: dict[str, Json | Fault] = field(default_factory=dict)


class Batches(ABC):
    """The life of a batch, which is the same at both providers."""

    wire: Wire
    max_items: int
    max_bytes: int
    cursor: str
    max_page: int

    def __init__(self, service: Service) -> None:
        self.service, self.settings = service, service.settings
        self.batches: dict[str, Batch] = {}
        self.lock = asyncio.Lock()

    @abstractmethod
    def show(self, batch: Batch) -> Json: ...

    async def get(self, batch_id: str) -> Json:
        return self.show(await self._advance(_find(self.batches, batch_id)))

    async def cancel(self, batch_id: str) -> Json:
        batch = await self._advance(_find(self.batches, batch_id))
        if batch.ended:
            raise Fault(409 if self.wire is OPENAI else 400, message="The batch has already ended.")
        batch.cancelled = batch.cancelled or time()
        return self.show(batch)

    async def page(self, query: Mapping[str, str]) -> Json:
        after, limit = query.get(self.cursor), int(query.get("limit", 20))
        require(1 <= limit <= self.max_page, f"limit must be from 1 to {self.max_page}.")
        newest_first = list(reversed(self.batches))
        start = newest_first.index(_find(self.batches, after).id) + 1 if after else 0
        ids = newest_first[start : start + limit]
        return {
            "object": "list",
            "data": [await self.get(batch_id) for batch_id in ids],
            "first_id": ids[0] if ids else None,
            "last_id": ids[-1] if ids else None,
            "has_more": start + limit < len(newest_first),
        }

    def _add(self, batch: Batch) -> None:
        self.batches[batch.id] = batch
        self.service.stats.batches += 1
        if not batch.ended:
            self.service.stats.batch_items += len(batch.items)
        if self.settings.batch_replies_lost:
            self.settings.batch_replies_lost -= 1
            raise Fault.dropped()

    async def _advance(self, batch: Batch) -> Batch:
        async with self.lock:
            due = batch.cancelled or time() - batch.created >= self.settings.batch_seconds
            if due and not batch.ended:
                done = (self.settings.batch_partial or 0) if batch.cancelled else self.settings.batch_partial
                for custom_id in list(batch.items)[len(batch.outcomes) : done]:
                    batch.outcomes[custom_id] = await self._run(batch.items[custom_id], batch.headers)
                batch.ended, batch.tokens = time(), 0
                self._publish(batch)
        return batch

    async def _run(self, body: Any, headers: Mapping[str, str]) -> Json | Fault:
        try:
            call = self.service.prepare(self.wire, self.wire.read(body, headers, batched=True))
            return await self.service.complete(self.wire, call)
        except Fault as fault:
            if isinstance(fault, Raw) and fault.status == 200 and isinstance(fault.body, dict):
                return fault.body
            return fault if fault.status else Fault(500)

    def _publish(self, batch: Batch) -> None:  # noqa: B027
        """Make the results of a batch that has ended ready to fetch."""


class OpenAIBatches(Batches):
    wire = OPENAI
    max_items, max_bytes = 50_000, 200_000_000
    cursor, max_page = "after", 100

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._files: dict[str, bytes] = {}

    def upload(self, content: bytes, filename: str, purpose: str) -> Json:
        require(purpose == "batch", "The simulator takes only files whose purpose is 'batch'.")
        require(filename.endswith(".jsonl"), "Invalid file format for Batch API. Must be .jsonl")
        if len(content) > (self.settings.batch_max_bytes or self.max_bytes):
            raise Fault(413, message="The file is larger than the maximum size of a batch.")
        return {
            "id": self._save(content),
            "object": "file",
            "bytes": len(content),
            "created_at": int(time()),
            "filename": filename,
            "purpose": purpose,
            "status": "processed",
        }

    def content(self, file_id: str) -> bytes:
        return _find(self._files, file_id)

    def delete(self, file_id: str) -> Json:
        self.content(file_id)
        del self._files[file_id]
        self.service.stats.files -= 1
        return {"id": file_id, "object": "file", "deleted": True}

    async def create(self, content: bytes, headers: Mapping[str, str]) -> Json:
        body = orjson.loads(content)
        require(body["completion_window"] == "24h", "completion_window must be '24h'.")
        require(body["endpoint"].endswith("/chat/completions"), "The simulator batches only chat calls.")
        metadata = body.get("metadata") or {}
        fits = all(len(k) <= 64 and isinstance(v, str) and len(v) <= 512 for k, v in metadata.items())
        require(fits and len(metadata) <= 16, "metadata holds up to 16 short strings.", param="metadata")
        lines = self.content(body["input_file_id"])
        names = "input_file_id", "endpoint", "completion_window", "metadata"
        batch = Batch(new_id("batch_"), {}, headers, {name: body.get(name) for name in names})
        # A bad batch is created like any other, and shows as failed only afterwards.
        created = self.show(batch) | {"status": "validating", "in_progress_at": None}
        queued = sum([(await self._advance(other)).tokens for other in list(self.batches.values())])
        try:
            self._validate(batch, lines, queued)
        except Fault as fault:
            error = {"code": fault.code or "invalid_request", "message": fault.message}
            batch.fields["errors"] = {"object": "list", "data": [error]}
            batch.ended, batch.tokens, batch.items = time(), 0, {}
        self._add(batch)
        return created

    def _validate(self, batch: Batch, content: bytes, queued: int) -> None:
        for line in content.splitlines():
            try:
                item = orjson.loads(line)
                custom_id, route, body = item["custom_id"], (item["method"], item["url"]), item["body"]
                require(custom_id not in batch.items, "A custom_id is repeated.", code="duplicate_custom_id")
            except ValueError, LookupError, TypeError:
                raise Fault(400, code="invalid_json_line", message="A line is not a valid item.") from None
            require(route == ("POST", batch.fields["endpoint"]), "Wrong method or URL.", code="invalid_url")
            batch.items[custom_id] = body
            batch.tokens += self.service.tokens(OPENAI.read(body, batch.headers))
        require(batch.items, "The input file is empty.", code="empty_file")
        models = {body["model"] for body in batch.items.values()}
        require(len(models) == 1, "A batch may use only one model.", code="mismatched_model")
        most = self.settings.batch_max_items or self.max_items
        require(len(batch.items) <= most, f"A batch holds at most {most} requests.", code="too_many_tasks")
        if (limit := self.settings.batch_queue_tokens) is not None:
            message = f"Enqueued token limit reached. Limit: {limit} enqueued tokens."
            require(queued + batch.tokens <= limit, message, code="token_limit_exceeded")

    def show(self, batch: Batch) -> Json:
        whole = "completed" if len(batch.outcomes) == len(batch.items) else "expired"
        under_way, ended = ("cancelling", "cancelled") if batch.cancelled else ("in_progress", whole)
        status = "failed" if "errors" in batch.fields else ended if batch.ended else under_way
        completed = sum(isinstance(outcome, dict) for outcome in batch.outcomes.values())
        failed = len(batch.items) - completed if batch.ended else 0
        return {
            "id": batch.id,
            "object": "batch",
            "status": status,
            "created_at": int(batch.created),
            "expires_at": int(batch.created) + DAY,
            f"{status}_at": int(batch.ended or batch.cancelled or batch.created),
            "request_counts": {"total": len(batch.items), "completed": completed, "failed": failed},
            **dict.fromkeys(("output_file_id", "error_file_id", "errors")),
            **batch.fields,
        }

    def _publish(self, batch: Batch) -> None:
        files: dict[str, list[Json]] = {}
        for custom_id in reversed(batch.items):
            outcome = batch.outcomes.get(custom_id)
            line: Json = {"id": new_id("batch_req_"), "custom_id": custom_id, "response": None, "error": None}
            if outcome is None:
                code = "batch_cancelled" if batch.cancelled else "batch_expired"
                line["error"] = {"code": code, "message": "The batch ended before this request ran."}
            elif isinstance(outcome, Fault):
                line["response"] = {"status_code": outcome.status, "body": OPENAI.body_of(outcome)}
            else:
                line["response"] = {"status_code": 200, "body": outcome}
            name = "output_file_id" if isinstance(outcome, dict) else "error_file_id"
            files.setdefault(name, []).append(line)
        batch.fields |= {name: self._save(_jsonl(lines)) for name, lines in files.items()}

    def _save(self, content: bytes) -> str:
        self._files[file_id := new_id("file-")] = content
        self.service.stats.files += 1
        return file_id


class AnthropicBatches(Batches):
    wire = ANTHROPIC
    max_items, max_bytes = 100_000, 256_000_000
    cursor, max_page = "after_id", 1_000

    async def create(self, content: bytes, headers: Mapping[str, str]) -> Json:
        if len(content) > (self.settings.batch_max_bytes or self.max_bytes):
            raise Fault(413, message="The request is larger than the maximum size of a batch.")
        body = orjson.loads(content)
        require(set(body) == {"requests"}, "The body holds requests, and nothing else.")
        items = {item["custom_id"]: item["params"] for item in body["requests"]}
        require(len(items) == len(body["requests"]), "requests: each custom_id must be unique")
        pattern = "[A-Za-z0-9_-]{1,64}"
        require(all(re.fullmatch(pattern, name) for name in items), f"custom_id: must match {pattern}")
        most = self.settings.batch_max_items or self.max_items
        require(1 <= len(items) <= most, f"requests: a batch holds at least 1 and at most {most}")
        self._add(batch := Batch(new_id("msgbatch_"), items, headers))
        return self.show(batch)

    def show(self, batch: Batch) -> Json:
        counts = Counter(dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0))
        counts.update(_result_type(batch, name) if batch.ended else "processing" for name in batch.items)
        under_way = "canceling" if batch.cancelled else "in_progress"
        results = f"http://{batch.headers['Host']}/v1/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if batch.ended else under_way,
            "request_counts": dict(counts),
            "created_at": rfc3339(batch.created),
            "expires_at": rfc3339(batch.created + DAY),
            "ended_at": batch.ended and rfc3339(batch.ended),
            "cancel_initiated_at": batch.cancelled and rfc3339(batch.cancelled),
            "archived_at": None,
            "results_url": results if batch.ended else None,
        }

    def results(self, batch_id: str) -> bytes:
        batch = _find(self.batches, batch_id)
        require(batch.ended, "The batch has not ended.")
        lines = []
        for custom_id in reversed(batch.items):
            result: Json = {"type": _result_type(batch, custom_id)}
            if isinstance(outcome := batch.outcomes.get(custom_id), Fault):
                result["error"] = ANTHROPIC.body_of(outcome)
            elif outcome:
                result["message"] = outcome
            lines.append({"custom_id": custom_id, "result": result})
        return _jsonl(lines)


def _result_type(batch: Batch, custom_id: str) -> str:
    if custom_id not in batch.outcomes:
        return "canceled" if batch.cancelled else "expired"
    return "errored" if isinstance(batch.outcomes[custom_id], Fault) else "succeeded"


def _find[T](things: Mapping[str, T], name: str) -> T:
    if name not in things:
        raise Fault(404, message=f"No such object: {name}")
    return things[name]


def _jsonl(lines: list[Json]) -> bytes:
    return b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)
