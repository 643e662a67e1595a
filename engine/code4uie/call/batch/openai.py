"""OpenAI's Batch API: a file of requests in, and files of results and errors out."""

from io import BytesIO

import aiohttp
import orjson

from code4uie.call.batch.base import BatchApi, Ended, Outcome
from code4uie.records import Json

_ENDPOINT = "/v1/chat/completions"
_CLOCK_SKEW = 24 * 3600


class OpenAIBatches(BatchApi):
    max_items = 50_000
    max_bytes = 200_000_000
    path = "batches"
    finds_for_certain = True

    def line(self, custom_id: str, request: Json) -> bytes:
        return orjson.dumps({"custom_id": custom_id, "method": "POST", "url": _ENDPOINT, "body": request})

    async def create(self, lines: list[bytes], token: str) -> str:
        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", BytesIO(b"\n".join(lines)), filename=f"{token}.jsonl")
        batch = {
            "input_file_id": (await self._json("POST", "files", data=form))["id"],
            "endpoint": _ENDPOINT,
            "completion_window": "24h",
            "metadata": {"code4uie": token},
        }
        return str((await self._json("POST", self.path, json=batch))["id"])

    async def find(self, token: str, items: int, submitted_at: float) -> list[str]:
        async for batch in self._listed("after"):
            if (batch.get("metadata") or {}).get("code4uie") == token:
                return [batch["id"]]
            if batch["created_at"] < submitted_at - _CLOCK_SKEW:
                break
        return []

    async def ended(self, batch_id: str) -> Ended | None:
        batch = await self._json("GET", f"{self.path}/{batch_id}")
        if batch["status"] not in ("completed", "failed", "expired", "cancelled"):
            return None
        paths = [
            f"files/{batch[name]}/content" for name in ("output_file_id", "error_file_id") if batch.get(name)
        ]
        if batch["status"] != "failed":
            return Ended(paths)
        error = ((batch.get("errors") or {}).get("data") or [{}])[0]
        return Ended(paths, f"{error.get('code')}: {error.get('message')}")

    def _outcome(self, line: Json) -> Outcome | None:
        if response := line.get("response"):
            return Outcome(line["custom_id"], response["status_code"], response["body"])
        if line["error"]["code"] in ("batch_expired", "batch_cancelled"):
            return None
        return Outcome(line["custom_id"], 500, line["error"])
