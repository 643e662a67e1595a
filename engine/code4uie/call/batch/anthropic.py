"""Anthropic's Message Batches."""

from datetime import datetime
from io import BytesIO

import orjson

from code4uie.call.batch.base import BatchApi, Ended, Outcome
from code4uie.records import Json

_CLOCK_SKEW = 3600
_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class AnthropicBatches(BatchApi):
    max_items = 100_000
    max_bytes = 256_000_000
    path = "messages/batches"
    finds_for_certain = False

    def line(self, custom_id: str, request: Json) -> bytes:
        return orjson.dumps({"custom_id": custom_id, "params": request})

    async def create(self, lines: list[bytes], token: str) -> str:
        body = b'{"requests":[%b]}' % b",".join(lines)
        batch = await self._json("POST", self.path, data=lambda: self._connection.as_json(BytesIO(body)))
        return str(batch["id"])

    async def find(self, token: str, items: int, submitted_at: float) -> list[str]:
        """These batches carry no metadata, so only their size and time tell which may be ours."""
        found = []
        async for batch in self._listed("after_id"):
            lag = datetime.fromisoformat(batch["created_at"]).timestamp() - submitted_at
            if lag < -_CLOCK_SKEW:
                break
            if lag < _CLOCK_SKEW and sum(batch["request_counts"].values()) == items:
                found.append(batch["id"])
        return found

    async def ended(self, batch_id: str) -> Ended | None:
        batch = await self._json("GET", f"{self.path}/{batch_id}")
        # Not `results_url`: the key goes only to the host that the user named.
        return Ended([f"{self.path}/{batch_id}/results"]) if batch["processing_status"] == "ended" else None

    def _outcome(self, line: Json) -> Outcome | None:
        result = line["result"]
        if result["type"] == "succeeded":
            return Outcome(line["custom_id"], 200, result["message"])
        if result["type"] == "errored":
            error = result["error"]["error"]
            return Outcome(line["custom_id"], _STATUS_OF_ERROR.get(error["type"], 500), error)
        return None
