"""The simulator as a test holds it: a server on a thread and an event loop of its own."""

import asyncio
import socket
import sys
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread
from typing import Self

from code4uie.testing.routes import Routes
from code4uie.testing.service import Service
from code4uie.testing.settings import Settings

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

HOST = "127.0.0.1"
BACKLOG = 4096


@dataclass(kw_only=True, eq=False)
class Simulator(Settings):
    """An OpenAI, Azure, Anthropic and Ollama endpoint. Settings are attributes, and may change as it runs."""

    def __post_init__(self) -> None:
        self._service = Service(self)
        self._routes = Routes(self._service)
        self._running: tuple[Thread, Future[None]] | None = None
        self.requests = self._service.requests
        self.stats = self._service.stats

    @property
    def origin(self) -> str:
        """The URL without `/v1`, as the Anthropic and Ollama clients want it."""
        return f"http://{HOST}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    def start(self) -> None:
        """Listen. After `stop`, the port is the same, and so are the batches, requests and stats."""
        listener = socket.create_server((HOST, self.port), backlog=BACKLOG)
        self.port = listener.getsockname()[1]
        stopped: Future[None] = Future()
        thread = Thread(target=run, args=[self._serve(listener, stopped)], name="simulator", daemon=True)
        self._running = thread, stopped
        thread.start()

    def stop(self) -> None:
        """Go down at once, dropping every connection, as in an outage."""
        if self._running:
            (thread, stopped), self._running = self._running, None
            stopped.set_result(None)
            thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._service.crash:  # A failed assertion inside `answer` must fail its test.
            raise self._service.crash

    async def _serve(self, listener: socket.socket, stopped: Future[None]) -> None:
        http = self._routes.attach()
        server = await asyncio.get_running_loop().create_server(http, sock=listener, backlog=BACKLOG)
        await asyncio.wrap_future(stopped)
        server.close()
        await asyncio.sleep(0)  # Connections accepted a moment ago are not yet listed.
        for connection in http.connections:
            if connection.transport:
                connection.transport.abort()
