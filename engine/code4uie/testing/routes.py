"""HTTP: which path is which call."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict

import orjson
from aiohttp import web

from code4uie.testing.batches import AnthropicBatches, OpenAIBatches
from code4uie.testing.exchange import DROPPED, Fault, Json
from code4uie.testing.service import Service
from code4uie.testing.wires import ANTHROPIC, OLLAMA, OPENAI, Wire

_OPENAI_PATHS = {f"{base}/chat/completions": OPENAI for base in ("/v1", "/openai/v1", "/v1beta/openai")}
CHAT_PATHS: dict[str, Wire] = {**_OPENAI_PATHS, "/v1/messages": ANTHROPIC, "/api/chat": OLLAMA}


class Routes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._openai, self._anthropic = OpenAIBatches(service), AnthropicBatches(service)

    def attach(self) -> web.Server:
        """A server for the running loop. Batches, files and quotas outlive it."""
        self._service.forget_calls()
        self._openai.lock, self._anthropic.lock = asyncio.Lock(), asyncio.Lock()
        return web.Server(self._handle, access_log=None)

    async def _handle(self, http: web.BaseRequest) -> web.Response:
        chat = CHAT_PATHS.get(http.raw_path) or CHAT_PATHS.get(http.path)
        wire = chat or (ANTHROPIC if http.path.startswith("/v1/messages") else OPENAI)
        status, headers = 200, {}
        try:
            body = await (self._chat if chat and http.method == "POST" else self._other)(wire, http)
        except Fault as fault:
            if fault.status == DROPPED and http.transport:
                http.transport.abort()
            status, headers, body = fault.status or 500, dict(fault.headers), wire.body_of(fault)
        except ConnectionError:  # The client left before it had sent the whole request.
            return web.Response(status=400)
        if chat and self._service.settings.limit_headers and (quotas := self._service.quotas(wire)):
            headers = wire.limit_headers(quotas) | headers
        if isinstance(body, bytes):
            content, kind = body, "application/x-ndjson"
        elif isinstance(body, str):
            content, kind = body.encode(), "text/html"
        else:
            content, kind = orjson.dumps(body), "application/json"
        return web.Response(body=content, status=status, headers={"Content-Type": kind} | headers)

    async def _chat(self, wire: Wire, http: web.BaseRequest) -> Json | bytes:
        content = await http.content.read()
        try:
            self._check_key(wire, http.headers)
            call = self._service.prepare(wire, wire.read(content, http.headers))
        except Fault:
            self._service.stats.invalid += 1
            raise
        reply = await self._service.serve(wire, call)
        if wire is OLLAMA and call.request.body.get("stream") is not False:
            chunk = {name: reply[name] for name in ("model", "created_at", "message")} | {"done": False}
            last = reply | {"message": {"role": "assistant", "content": ""}}
            return b"%b\n%b\n" % (orjson.dumps(chunk), orjson.dumps(last))
        return reply

    async def _other(self, wire: Wire, http: web.BaseRequest) -> Json | bytes:
        if http.path == "/stats":
            return asdict(self._service.stats)
        self._check_key(wire, http.headers)
        try:
            return await self._batch_api(wire, http)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Fault(400, message=f"The request is not valid: {error!r}") from None

    async def _batch_api(self, wire: Wire, http: web.BaseRequest) -> Json | bytes:
        openai, api = self._openai, self._anthropic if wire is ANTHROPIC else self._openai
        match http.method, *http.path.removeprefix("/openai").replace("/messages/", "/").split("/")[1:]:
            case "POST", "v1", "files":
                form = await http.clone(client_max_size=1 << 30).post()
                if not isinstance(file := form["file"], web.FileField):
                    raise Fault(400, message="file must be an upload with a file name.")
                with file.file:
                    return openai.upload(file.file.read(), file.filename, str(form["purpose"]))
            case "GET", "v1", "files", file_id, "content":
                return openai.content(file_id)
            case "DELETE", "v1", "files", file_id:
                return openai.delete(file_id)
            case "POST", "v1", "batches":
                return await api.create(await http.content.read(), http.headers)
            case "GET", "v1", "batches":
                return await api.page(http.query)
            case "GET", "v1", "batches", batch_id:
                return await api.get(batch_id)
            case "POST", "v1", "batches", batch_id, "cancel":
                return await api.cancel(batch_id)
            case "GET", "v1", "batches", batch_id, "results" if wire is ANTHROPIC:
                return self._anthropic.results(batch_id)
        raise Fault(404, message=f"Invalid URL ({http.method} {http.path})")

    def _check_key(self, wire: Wire, headers: Mapping[str, str]) -> None:
        if (key := self._service.settings.api_key) is None:
            return
        expected = {name: f"Bearer {key}" if name == "Authorization" else key for name in wire.key_headers}
        if not any(headers.get(name) == value for name, value in expected.items()):
            raise Fault(401, message="Incorrect API key provided.")
