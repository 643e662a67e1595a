"""OpenAI's Batch API: a file of requests in, and files of results and errors out."""

from collections.abc import AsyncIterator
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING

import orjson

from code4uie.call.batch.base import BatchApi, BatchTooLarge, Ended, Outcome
from code4uie.call.faults import Cause, NotFound, TryAgain
from code4uie.call.responses import cut_off_body, ran_out_of_room
from code4uie.errors import Code4UIEError
from code4uie.records import Json

if TYPE_CHECKING:
    from code4uie.call.connection import Connection

_ENDPOINT = "/v1/chat/completions"
_CLOCK_SKEW = 24 * 3600


class OpenAIBatches(BatchApi):
    max_items = 50_000
    max_bytes = 200_000_000
    path = "batches"
    finds_for_certain = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._uploads: dict[str, str] = {}
        """By token, the files of batches that may or may not have been created."""
        self._input_paths: dict[str, str] = {}
        """By the path of a batch's results, the path of its requests."""

    def line(self, custom_id: str, request: Json) -> bytes:
        return orjson.dumps({"custom_id": custom_id, "method": "POST", "url": _ENDPOINT, "body": request})

    async def create(self, lines: list[bytes], token: str) -> str:
        if token not in self._uploads:
            upload = await self._json("POST", "files", data=lambda: _form(lines, f"{token}.jsonl"))
            self._uploads[token] = upload["id"]
        batch = {
            "input_file_id": self._uploads[token],
            "endpoint": _ENDPOINT,
            "completion_window": "24h",
            "metadata": {"code4uie": token},
        }
        try:
            return str((await self._json("POST", self.path, json=batch))["id"])
        except (Code4UIEError, TryAgain) as error:
            # After a 500 or a lost response the batch may exist, and need its file.
            if not isinstance(error, TryAgain) or error.cause is Cause.QUOTA:
                with suppress(Code4UIEError, TryAgain):
                    await self._json("DELETE", f"files/{self._uploads.pop(token)}")
            raise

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
        paths = [f"files/{file_id}/content" for file_id in _file_ids(batch, "output", "error")]
        self._input_paths |= dict.fromkeys(paths, f"files/{batch.get('input_file_id')}/content")
        if batch["status"] != "failed":
            return Ended(paths)
        error = ((batch.get("errors") or {}).get("data") or [{}])[0]
        failure = self._connection.endpoint.redact(f"{error.get('code')}: {error.get('message')}")
        return Ended(paths, failure, queue_full=isinstance(self._error(400, failure, {}), BatchTooLarge))

    async def outcomes(self, path: str) -> AsyncIterator[Outcome]:
        out_of_room = {}
        async for outcome in super().outcomes(path):
            if ran_out_of_room(outcome.status, outcome.body):
                out_of_room[outcome.custom_id] = outcome
            else:
                yield outcome
        if out_of_room:  # Such an error states no usage, so that is estimated from the request.
            with suppress(NotFound):
                async for line in self._lines(self._input_paths[path]):
                    if out_of_room.pop(line["custom_id"], None):
                        yield Outcome(line["custom_id"], 200, cut_off_body(line["body"]))
        for outcome in out_of_room.values():
            yield outcome

    async def discard(self, batch_id: str) -> None:
        with suppress(NotFound):
            batch = await self._json("GET", f"{self.path}/{batch_id}")
            for file_id in _file_ids(batch, "input", "output", "error"):
                with suppress(NotFound):
                    await self._json("DELETE", f"files/{file_id}")

    def _outcome(self, line: Json) -> Outcome | None:
        if response := line.get("response"):
            return Outcome(line["custom_id"], response["status_code"], response["body"])
        if line["error"]["code"] in ("batch_expired", "batch_cancelled"):
            return None
        return Outcome(line["custom_id"], 500, line["error"])


def _file_ids(batch: Json, *kinds: str) -> list[str]:
    return [file_id for kind in kinds if (file_id := batch.get(f"{kind}_file_id"))]


def _form(lines: list[bytes], filename: str) -> Json:
    file = BytesIO(b"\n".join(lines))
    file.name = filename
    return {"purpose": "batch", "file": file}
