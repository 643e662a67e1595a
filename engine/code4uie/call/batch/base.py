"""What the Batch APIs have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import orjson

from code4uie.call.faults import NotFound
from code4uie.call.responses import error_of
from code4uie.errors import CallFailed, JobStopped
from code4uie.records import Json

if TYPE_CHECKING:  # Each provider names its Batch API, and aiohttp is slow to import.
    from aiohttp import ClientResponse

    from code4uie.call.connection import Connection

_SIZE_LIMIT = re.compile(
    r"too.(many|large|big)|(token|request|size).limit|enqueued|at most|exceeds the (maximum|limit)"
    r"|maximum.(\w+.)?(size|number|requests|of)",
    re.IGNORECASE,
)


class BatchTooLarge(CallFailed):
    """The batch has more requests or bytes than the endpoint takes."""


class Outcome(NamedTuple):
    """How one item of a batch ended, as the response that it would have had online."""

    custom_id: str
    status: int
    body: Any


class Ended(NamedTuple):
    result_paths: list[str]
    """Items that are in none of these expired or were cancelled, unbilled."""
    failure: str | None = None
    queue_full: bool = False
    """Whether the failure is a limit on size, which smaller or later batches may pass."""


class BatchApi(ABC):
    max_items: ClassVar[int]
    max_bytes: ClassVar[int]
    path: ClassVar[str]
    finds_for_certain: ClassVar[bool]
    """Whether `find` can only ever return our own batch."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @abstractmethod
    def line(self, custom_id: str, request: Json) -> bytes: ...

    @abstractmethod
    async def create(self, lines: list[bytes], token: str) -> str:
        """Submit a batch, and return its id."""

    @abstractmethod
    async def find(self, token: str, items: int, submitted_at: float) -> list[str]:
        """The ids that a batch may have, when the response to its creation was lost."""

    @abstractmethod
    async def ended(self, batch_id: str) -> Ended | None: ...

    @abstractmethod
    def _outcome(self, line: Json) -> Outcome | None: ...

    async def discard(self, batch_id: str) -> None:  # noqa: B027 (not every API uses files)
        """Delete the files that an ended batch left on the account, if they are still there."""

    async def cancel(self, batch_id: str) -> None:
        await self._json("POST", f"{self.path}/{batch_id}/cancel")

    async def outcomes(self, path: str) -> AsyncIterator[Outcome]:
        async for line in self._lines(path):
            if outcome := self._outcome(line):
                yield outcome

    async def _lines(self, path: str) -> AsyncIterator[Json]:
        async with self._request("GET", path) as response:
            # aiohttp's own line reader refuses long lines.
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    yield orjson.loads(line)
            if rest.strip():
                yield orjson.loads(rest)

    def _error(self, status: int, body: Any, headers: Mapping[str, str]) -> Exception:
        """These requests hold no one document, so a 403 or 404 is about the account or the URL."""
        error = error_of(status, body, headers, self._connection.endpoint.redact)
        if status in (403, 404) and not isinstance(error, JobStopped):
            return (NotFound if status == 404 else JobStopped)(f"the Batch API answered {error}")
        if isinstance(error, CallFailed) and (status == 413 or _SIZE_LIMIT.search(str(error))):
            return BatchTooLarge(str(error))
        return error

    async def _listed(self, cursor: str) -> AsyncIterator[Json]:
        """Every batch of the account, newest first."""
        query: Json = {"limit": 100}
        while True:
            page = await self._json("GET", self.path, params=query)
            for batch in page["data"]:
                yield batch
            if not (page["data"] and page.get("has_more")):
                return
            query[cursor] = page["data"][-1]["id"]

    async def _json(self, method: str, path: str, **options: Any) -> Any:
        async with self._request(method, path, **options) as response:
            return await self._connection.read(response)

    @asynccontextmanager
    async def _request(self, method: str, path: str, **options: Any) -> AsyncIterator[ClientResponse]:
        connection, url = self._connection, self._connection.endpoint.url_of(path)
        async with connection.request(method, url, timeout=connection.FOR_FILES, **options) as response:
            if response.status != 200:
                raise self._error(response.status, await self._connection.read(response), response.headers)
            yield response
