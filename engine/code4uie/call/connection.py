"""HTTP requests to one provider, with its key, and with network errors put in our own terms."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from io import BytesIO
from time import monotonic
from typing import Any

import aiohttp
import orjson
from yarl import URL

from code4uie.call.endpoint import Endpoint
from code4uie.call.faults import Cause, TryAgain
from code4uie.errors import CallFailed, InputError, JobStopped

MAX_RESPONSE_BYTES = 16_000_000
KEY_SECONDS = 30.0
"""How long a key that expires is used before its source is asked again. Such sources renew minutes early."""
_KEY_TIMEOUT = 60


class Connection:
    FOR_FILES = aiohttp.ClientTimeout(sock_connect=30, sock_read=600)
    """A transfer that may be large has no limit on its whole time."""

    def __init__(
        self, endpoint: Endpoint, session: aiohttp.ClientSession, headers: Callable[[str], Mapping[str, str]]
    ) -> None:
        self.endpoint = endpoint
        self._session, self._headers_for = session, headers
        self._key_headers: Mapping[str, str] | None = None
        self._fetched_at = -math.inf
        self._fetching = asyncio.Lock()

    @asynccontextmanager
    async def request(
        self, method: str, url: URL, data: Callable[[], Any] | None = None, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`data` makes the body, as a request is sent again if its key turns out to have expired."""
        refused = None
        try:
            while True:
                headers = await self._fresh_key(refused) if self.endpoint.key.expires else None
                async with self._session.request(
                    method, url, data=data and data(), headers=headers, allow_redirects=False, **options
                ) as response:
                    if response.status != 401 or not headers or refused:
                        yield response
                        return
                refused = headers
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._network_fault(error) from None

    @staticmethod
    def as_json(content: bytes | BytesIO) -> aiohttp.Payload:
        if isinstance(content, bytes):
            return aiohttp.BytesPayload(content, content_type="application/json")
        return aiohttp.BytesIOPayload(content, content_type="application/json", disposition=None)

    @staticmethod
    async def read(response: aiohttp.ClientResponse) -> Any:
        """The JSON, or else the text, as a proxy's error page is."""
        raw = await response.content.readany()
        if not response.content.at_eof():
            buffer = bytearray(raw)
            async for chunk in response.content.iter_any():
                buffer += chunk
                if len(buffer) > MAX_RESPONSE_BYTES:
                    raise CallFailed(f"the response is larger than the limit of {MAX_RESPONSE_BYTES:,} bytes")
            raw = bytes(buffer)
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            return raw.decode(errors="replace")

    async def _fresh_key(self, refused: Mapping[str, str] | None) -> Mapping[str, str] | None:
        """One call fetches for all. Meanwhile the others go on with the old key, unless it was refused."""
        held = self._key_headers
        if held is refused or (monotonic() - self._fetched_at > KEY_SECONDS and not self._fetching.locked()):
            async with self._fetching:
                if self._key_headers is held:
                    self._key_headers, self._fetched_at = self._headers_for(await self._fetch()), monotonic()
        return self._key_headers

    async def _fetch(self) -> str:
        try:
            return await asyncio.wait_for(self.endpoint.key.fetch(), _KEY_TIMEOUT)
        except InputError:
            raise
        except Exception as error:  # A token service has outages too.
            raise TryAgain(Cause.UNREACHABLE, f"api_key raised {self.endpoint.redact(repr(error))}") from None

    def _network_fault(self, error: Exception) -> Exception:
        host = self.endpoint.url.host_port_subcomponent
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return JobStopped(f"{host} has a certificate that cannot be trusted: {error.certificate_error}")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return TryAgain(Cause.UNREACHABLE, f"the proxy answered {error.status} for {host}")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            reason = getattr(error, "strerror", None) or "timed out"
            return TryAgain(Cause.UNREACHABLE, f"cannot connect to {host} ({reason})")
        if isinstance(error, TimeoutError):
            return TryAgain(Cause.TIMEOUT, f"{host} did not answer in time")
        return TryAgain(Cause.DROPPED, f"the connection to {host} broke ({type(error).__name__})")
